"""Puts a BatchSampler in charge of a Trainer's steps."""

from __future__ import annotations

import contextlib
import functools
import inspect
import warnings
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError
from varibatch._spec import SamplerOptions
from varibatch.torch import BatchSampler
from varibatch.transformers import _checkpoints as checkpoints
from varibatch.transformers import _refusals as refusals
from varibatch.transformers._data import TrainingData
from varibatch.transformers._embeddings import EmbeddingReporter
from varibatch.transformers._focus import FocusLoss
from varibatch.transformers._loader import Loader, Part, take_step
from varibatch.transformers._logs import BatchLogs
from varibatch.transformers._loss import StepLoss
from varibatch.transformers._ranks import failing_together, gather
from varibatch.transformers._server import local_client

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Trainer does not push names that begin so to a hub.
_STATE_FOLDER = "_varibatch"


def attach(
    trainer: Any,
    features: Any = None,
    client: Client | str | None = None,
    *,
    allow_plan_change: bool = False,
    keep_missing: bool = False,
    **options: Unpack[SamplerOptions],
) -> None:
    """Makes `trainer.train()` take its batches from Varibatch. Call it on every rank.

    A batch is one optimiser step, over all ranks and all accumulation. Its size and its seed come
    from the trainer's arguments. Evaluation is left as it is. The trainer's logs gain the time
    spent waiting for batches, the padding and the filled rows.

    Args:
        trainer: A transformers.Trainer, or a subclass such as SentenceTransformerTrainer.
        features: An array with a row for each item of `trainer.train_dataset`, a column's name,
            or None.
        client: A Client, or a server's address. Default: a local server that ends with the job.
        allow_plan_change: Resume, and do not raise, from a checkpoint of other batches.
        keep_missing: Keep labels and attributes that look missing, such as "NA", as values.
        options: See varibatch.SamplerOptions. Attributes are the dataset's columns, by name.
            `length` defaults to the lengths of "input_ids"; `length=None` turns that off.
    """
    refusals.check_trainer(trainer)
    refusals.check_options(trainer, options)
    if any(isinstance(each, VaribatchCallback) for each in trainer.callback_handler.callbacks):
        raise InvalidArgumentError("this trainer is attached already; make a new trainer")
    with failing_together():
        data = TrainingData(trainer, features, options, keep_missing)
    if client is None:
        # A resume needs the signals that the run has reported.
        folder = Path(trainer.args.output_dir, _STATE_FOLDER) if data.has_feedback else None
        client = local_client(data, folder)
    elif isinstance(client, str):
        client = Client(client)
    _Attachment(trainer, data, client, allow_plan_change).take_over()


class _Attachment:
    """Stands in for some of a trainer's methods, and tells the sampler each step."""

    def __init__(
        self, trainer: Any, data: TrainingData, client: Client, allow_plan_change: bool
    ) -> None:
        self._trainer = trainer
        self._data = data
        self._client = client
        self._allow_plan_change = allow_plan_change
        self._train = trainer.train
        self._get_train_dataloader = trainer.get_train_dataloader
        self._get_batch_samples = trainer.get_batch_samples
        self._logs = BatchLogs(trainer)
        self._callback = VaribatchCallback()
        self._callback.one_epoch_warning = data.one_epoch_warning
        self._parts_to_train: deque[tuple[int, Part]] = deque()
        self._sampler = self._make_sampler()
        # Sentence Transformers' parts are equal, and its losses are means over rows.
        is_uneven = "length" in data.options and not refusals.is_sentence_trainer(trainer)
        self._focus = FocusLoss(trainer) if data.options.get("focus") else None
        self._loss = StepLoss(trainer) if is_uneven and self._focus is None else None

    def take_over(self) -> None:
        trainer = self._trainer
        trainer.add_callback(self._callback)
        trainer.train = functools.wraps(self._train)(functools.partial(self.train))
        trainer.get_train_dataloader = self.get_train_dataloader
        trainer.get_batch_samples = self.get_batch_samples
        trainer.log = self._logs.log
        if self._loss is not None:
            self._loss.take_over()
        if self._data.has_feedback:
            self._reporter = EmbeddingReporter(trainer)
            self._compute_loss, trainer.compute_loss = trainer.compute_loss, self.compute_loss

    def train(self, *arguments: Any, **keywords: Any) -> Any:
        trainer = self._trainer
        # The arguments may have changed since attach.
        refusals.check_trainer(trainer)
        given = inspect.signature(self._train).bind(*arguments, **keywords).arguments
        given = {**keywords, **given}
        if given.get("trial") is not None:
            raise InvalidArgumentError(
                "attach does not support hyperparameter_search; make a trainer for each trial"
            )
        self._parts_to_train.clear()
        self._logs.begin_run()
        self._sampler.close()
        self._sampler = self._callback.sampler = self._make_sampler()
        with failing_together():
            if folder := checkpoints.find(trainer, given.get("resume_from_checkpoint")):
                checkpoints.resume(self._sampler, folder, self._allow_plan_change)
        with contextlib.closing(self._sampler), _accumulating(trainer, self._parts, self._sampler):
            return self._train(*arguments, **keywords)

    def get_train_dataloader(self) -> Loader:
        retrying = functools.partial(self._data.retrying, self._client)
        own = self._get_train_dataloader()
        dataset = self._data.without_attributes(own.dataset)
        return Loader(dataset, own.collate_fn, self._sampler, self._trainer.args, retrying)

    def get_batch_samples(self, iterator: Any, count: int, *rest: Any, **named: Any) -> Any:
        with self._logs.waiting():
            parts = take_step(iterator, count, self._trainer.state.global_step, self._parts)
        self._logs.count_step(parts)
        self._callback.has_taken_step = bool(parts)
        if self._parts_to_train:
            raise InvalidArgumentError(
                "this trainer's training_step does not call compute_loss, where attach collects "
                "signals; call it, or choose options that need none"
            )
        if self._data.has_feedback:
            self._parts_to_train.extend(enumerate(parts))
        samples, items = self._get_batch_samples(
            (part.inputs for part in parts), count, *rest, **named
        )
        if (loss := self._loss or self._focus) is not None and parts:
            loss.begin_step(parts, items)
        return samples, items

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        compute = functools.partial(self._compute_loss, model, inputs, *arguments, **keywords)
        if not (model.training and self._parts_to_train):
            return compute()
        number, part = self._parts_to_train.popleft()
        self._sampler.set_part(number)
        if self._focus is not None:
            return self._focus.compute_loss(self._sampler, part, model, inputs)
        return self._reporter.compute_loss(self._sampler, inputs, compute)

    @property
    def _parts(self) -> int:
        return self._sampler.plan.micro_batches or 1

    def _make_sampler(self) -> BatchSampler:
        args, data = self._trainer.args, self._data
        if self._trainer.train_dataset is not data.dataset:
            raise InvalidArgumentError(
                "train_dataset was replaced after attach; make a new trainer for the new dataset"
            )
        options = {"seed": args.seed if args.data_seed is None else args.data_seed, **data.options}
        if not options.keys() & {"micro_batches", "max_tokens"}:
            options["micro_batches"] = args.gradient_accumulation_steps
        if options.get("method") == "neighbors":
            options.setdefault("group_size", _largest_group(args.train_batch_size))
        size = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        sampler = BatchSampler(
            self._client,
            data.name,
            global_batch_size=size,
            rank=args.process_index,
            world_size=args.world_size,
            allow_plan_change=self._allow_plan_change,
            **options,
        )
        sampler.set_step(0)
        # One rank goes first, so that the data is sent once.
        for has_turn in args.process_index == 0, args.process_index != 0:
            with failing_together():
                if has_turn:
                    data.retrying(self._client, lambda: sampler.plan)
        if len(set(gather(sampler.plan.plan_id))) > 1:
            raise InvalidArgumentError(
                "the ranks differ in their datasets, features, seeds or options; give every rank "
                "the whole dataset in the same order, and the same arguments"
            )
        refusals.check_plan(self._trainer, sampler.plan)
        return sampler


def _largest_group(part_rows: int) -> int:
    """The usual size, or else the nearest below it that fills a micro-batch."""
    return next((size for size in range(8, 1, -1) if part_rows % size == 0), min(part_rows, 256))


class VaribatchCallback(TrainerCallback):  # type: ignore[misc,unused-ignore]
    """Keeps the sampler at the trainer's step, and its state in the trainer's."""

    sampler: BatchSampler
    has_taken_step = False
    one_epoch_warning = ""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step != self.sampler.step:
            raise InvalidArgumentError(
                f"the trainer begins at step {state.global_step} but attach expected "
                f"{self.sampler.step}; resume by trainer.train(resume_from_checkpoint=...)"
            )
        if self.one_epoch_warning and state.max_steps <= self.sampler.plan.steps_per_epoch:
            warnings.warn(self.one_epoch_warning, stacklevel=2)
        checkpoints.record(self.sampler, state)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].tell_dataset(self.sampler.epoch)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self.has_taken_step:
            raise InvalidArgumentError(
                "the trainer did not call get_batch_samples, which attach relies on; use the "
                "loop of transformers.Trainer, or upgrade varibatch"
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.has_taken_step = False
        self.sampler.set_step(state.global_step)
        checkpoints.record(self.sampler, state)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].end_workers()


@contextlib.contextmanager
def _accumulating(trainer: Any, parts: int, sampler: BatchSampler) -> Iterator[None]:
    """Has the trainer take `parts` micro-batches a step. What it saves keeps the user's number."""
    args, save_model = trainer.args, trainer.save_model
    given, size = args.gradient_accumulation_steps, trainer.get_total_train_batch_size(args)

    def save_as_given(*arguments: Any, **keywords: Any) -> Any:
        sampler._flush()
        args.gradient_accumulation_steps = given
        try:
            return save_model(*arguments, **keywords)
        finally:
            args.gradient_accumulation_steps = parts

    args.gradient_accumulation_steps = parts
    trainer.save_model, trainer.get_total_train_batch_size = save_as_given, lambda _: size
    try:
        yield
    finally:
        args.gradient_accumulation_steps = given
        trainer.save_model = save_model
        del trainer.get_total_train_batch_size
