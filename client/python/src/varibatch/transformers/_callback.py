"""Keeps a run at a Trainer's step, and its state in the trainer's."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Callable

from transformers import TrainerCallback

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError
from varibatch.torch import BatchSampler
from varibatch.torch._run import Run
from varibatch.transformers import _checkpoints as checkpoints
from varibatch.transformers import _refusals as refusals
from varibatch.transformers._data import TrainingData
from varibatch.transformers._embeddings import EmbeddingReporter
from varibatch.transformers._focus import FocusLoss
from varibatch.transformers._loader import Loader, Part, take_step
from varibatch.transformers._logs import BatchLogs
from varibatch.transformers._loss import StepLoss
from varibatch.transformers._ranks import failing_together, gather


class VaribatchCallback(TrainerCallback):  # type: ignore[misc,unused-ignore]
    def __init__(
        self, trainer: Any, data: TrainingData, client: Client, allow_plan_change: bool
    ) -> None:
        self._trainer = trainer
        self._data = data
        self._client = client
        self._allow_plan_change = allow_plan_change
        self._logs = BatchLogs()
        self._given_accumulation: int | None = None  # While it trains with another.
        self._parts: Sequence[Part] = ()  # Of the step in hand.
        self._part: int | None = None  # Of those, the one in training.
        self._has_computed_loss = False
        self.run = self._make_run()
        # Sentence Transformers' parts are equal, and its losses are means over rows.
        is_uneven = "length" in data.options and not refusals.is_sentence_trainer(trainer)
        self._loss: FocusLoss | EmbeddingReporter | StepLoss | None = None
        if data.options.get("focus"):
            self._loss = FocusLoss(trainer)
        elif data.has_feedback:
            self._loss = EmbeddingReporter(trainer)
        elif is_uneven:
            self._loss = StepLoss(trainer)

    @contextlib.contextmanager
    def training(self, arguments: Mapping[str, Any]) -> Iterator[None]:
        """Around `train`. The trainer takes as many micro-batches a step as the plan has parts."""
        trainer, args = self._trainer, self._trainer.args
        # The arguments may have changed since attach.
        refusals.check_trainer(trainer)
        if arguments.get("trial") is not None:
            raise InvalidArgumentError(
                "attach does not support hyperparameter_search; make a trainer for each trial"
            )
        self._logs.begin_run()
        self.run.close()
        self.run = self._make_run()
        with failing_together():
            if folder := checkpoints.find(trainer, arguments.get("resume_from_checkpoint")):
                checkpoints.resume(self.run, folder, self._allow_plan_change)
        self._given_accumulation = args.gradient_accumulation_steps
        args.gradient_accumulation_steps = self.run.parts
        try:
            yield
        finally:
            args.gradient_accumulation_steps = self._given_accumulation
            self._given_accumulation, self._parts, self._part = None, (), None
            self.run.close()

    @contextlib.contextmanager
    def accumulation_as_given(self) -> Iterator[None]:
        """For what the trainer reports and saves."""
        args = self._trainer.args
        in_use = args.gradient_accumulation_steps
        args.gradient_accumulation_steps = self._given_accumulation or in_use
        try:
            yield
        finally:
            args.gradient_accumulation_steps = in_use

    def loader_like(self, own: Any) -> Loader:
        retrying = functools.partial(self._data.retrying, self._client)
        dataset = self._data.without_attributes(own.dataset)
        return Loader(dataset, own.collate_fn, self.run, self._trainer.args, retrying)

    def take_step(self, iterator: Any, count: int) -> list[Part]:
        with self._logs.waiting():
            parts = take_step(iterator, count, self._trainer.state.global_step, self.run.parts)
        self._logs.count_step(parts)
        return parts

    def begin_step(self, parts: Sequence[Part], items: Any) -> None:
        self._parts = parts
        if self._loss is not None and parts:
            self._loss.begin_step(parts, items)

    def compute_loss(
        self, compute: Callable[..., Any], model: Any, inputs: Any, keywords: dict[str, Any]
    ) -> Any:
        if self._loss is None or self._part is None:
            return compute(**keywords)
        self._has_computed_loss = True
        return self._loss.compute_loss(self.run, self._part, compute, model, inputs, keywords)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step != self.run.step:
            raise InvalidArgumentError(
                f"the trainer begins at step {state.global_step} but attach expected "
                f"{self.run.step}; resume by trainer.train(resume_from_checkpoint=...)"
            )
        if self._data.one_epoch_warning and state.max_steps <= self.run.plan.steps_per_epoch:
            warnings.warn(self._data.one_epoch_warning, stacklevel=2)
        checkpoints.record(self.run, state)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].tell_dataset(self.run.step // self.run.plan.steps_per_epoch)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._parts:
            raise InvalidArgumentError(
                "the trainer did not call get_batch_samples, which attach relies on; use the "
                "loop of transformers.Trainer, or upgrade varibatch"
            )
        self._begin_part(0)

    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._begin_part(self._end_part() + 1)

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._end_part()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._parts = ()
        self.run.set_step(state.global_step)
        checkpoints.record(self.run, state)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._part = None  # A callback may have ended the epoch within a step.

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        figures = self._logs.figures_for(logs)
        logs.update(figures)
        if figures:
            state.log_history[-1].update(figures)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].end_workers()

    def _begin_part(self, number: int) -> None:
        self._part, self._has_computed_loss = number, False
        self.run.set_part(number)

    def _end_part(self) -> int:
        if self._loss is not None and self._loss.is_needed and not self._has_computed_loss:
            raise InvalidArgumentError(
                "this trainer's training_step does not call compute_loss, where attach weighs "
                "micro-batches and collects signals; call it, or give attach length=None and "
                "options that need no signals"
            )
        number, self._part = self._part or 0, None
        return number

    def _make_run(self) -> Run:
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
        run = BatchSampler(
            self._client,
            data.name,
            global_batch_size=size,
            rank=args.process_index,
            world_size=args.world_size,
            allow_plan_change=self._allow_plan_change,
            **options,
        ).take_run()
        # One rank goes first, so that the data is sent once.
        for has_turn in args.process_index == 0, args.process_index != 0:
            with failing_together():
                if has_turn:
                    data.retrying(self._client, lambda: run.plan)
        if len(set(gather(run.plan.plan_id))) > 1:
            raise InvalidArgumentError(
                "the ranks differ in their datasets, features, seeds or options; give every rank "
                "the whole dataset in the same order, and the same arguments"
            )
        refusals.check_plan(self._trainer, run.plan)
        return run


def _largest_group(part_rows: int) -> int:
    """The usual size, or else the nearest below it that fills a micro-batch."""
    return next((size for size in range(8, 1, -1) if part_rows % size == 0), min(part_rows, 256))
