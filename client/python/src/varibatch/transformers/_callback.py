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
from varibatch.transformers import _checkpoints as checkpoints
from varibatch.transformers import _messages as messages
from varibatch.transformers import _refusals as refusals
from varibatch.transformers._accumulation import accumulating, with_accumulation
from varibatch.transformers._attention import attending_by_row
from varibatch.transformers._data.lengths import check_size
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._epochs import correct_state
from varibatch.transformers._job import agreed_run
from varibatch.transformers._loader import Loader, Needs, Part, take_step
from varibatch.transformers._logs import BatchLogs
from varibatch.transformers._loss.choice import choose_rule
from varibatch.transformers._loss.embeddings import EmbeddingReporter
from varibatch.transformers._loss.step import StepLoss
from varibatch.transformers._server import local_client
from varibatch.transformers._source_logs import SourceLogs


class VaribatchCallback(TrainerCallback):  # type: ignore[misc,unused-ignore]
    def __init__(
        self, trainer: Any, data: TrainingData, client: Client | None, allow_plan_change: bool
    ) -> None:
        self._trainer = trainer
        self._data = data
        self._one_epoch_warning = messages.one_epoch_warning(trainer, data)
        self._is_local = client is None
        self._client = client or local_client(self, keeps_state=data.has_feedback)
        self._allow_plan_change = allow_plan_change
        self._logs, self._needs = BatchLogs(), Needs()
        self._sources: SourceLogs | None = None
        self._given_accumulation: int | None = None  # While it trains.
        self._parts: Sequence[Part] = ()  # Of the step in hand.
        self._trained = 0  # How many of those have been trained on.
        self._loss: EmbeddingReporter | StepLoss | None = None
        self._unit: str | None = None  # What the loss was found to be a mean over.
        self._is_in_part = self._has_computed_loss = False
        self._for_this_run = contextlib.ExitStack()
        with messages.in_the_trainers_terms(data.texts, self._is_local):
            self.run = agreed_run(trainer.args, data.upload, self._client, allow_plan_change)

    @contextlib.contextmanager
    def training(self, arguments: Mapping[str, Any], own: Callable[[], Any]) -> Iterator[None]:
        """Around `train`. `own` makes the loader that the trainer would have used."""
        trainer, args = self._trainer, self._trainer.args
        # Anything may have changed since attach.
        refusals.check_trainer(trainer)
        refusals.check_run(trainer, arguments, self._data.dataset)
        data = self._data = self._data.brought_up_to_date(trainer, own())
        self._logs.begin_run()
        self.run.close()
        with messages.in_the_trainers_terms(data.texts, self._is_local):
            self.run = agreed_run(args, data.upload, self._client, self._allow_plan_change)
            notes = checkpoints.Notes()
            if folder := checkpoints.find(trainer, arguments.get("resume_from_checkpoint")):
                notes = checkpoints.resume(
                    self.run, folder, trainer, data, self._client, self._allow_plan_change
                )
            self._needs, self._unit = Needs(), notes.loss_unit
            if self.run.plan.sources:
                self._sources = SourceLogs(data, self.run, notes.passes)
            self._given_accumulation = args.gradient_accumulation_steps
            try:
                with (
                    self._for_this_run,
                    accumulating(trainer, self.run.parts),
                    data.upload.kept_alive(self._client),
                ):
                    yield
            finally:
                self._given_accumulation, self._parts, self._loss = None, (), None
                self.run.close()

    def accumulation_as_given(self) -> contextlib.AbstractContextManager[None]:
        """For what the trainer reports and saves."""
        args = self._trainer.args
        return with_accumulation(args, self._given_accumulation or args.gradient_accumulation_steps)

    def make_loader(self) -> Loader:
        retrying = functools.partial(self._data.upload.retrying, self._client)
        return Loader(self._data.collation, self.run, self._trainer.args, retrying, self._needs)

    def take_step(self, iterator: Any, count: int) -> list[Part]:
        with self._logs.waiting():
            parts = take_step(iterator, count, self._trainer.state.global_step, self.run.parts)
        if (limit := self._data.options.get("max_tokens")) is not None:
            for part in parts:
                check_size(self._data.ruler(part.collated), limit, part.batch.indices.tolist())
        self._logs.count_step(parts)
        if self._sources is not None:
            self._sources.count_step(parts)
        if parts and self._data.options.get("pack"):
            self._logs.count_packs(parts, self.run.plan.options, self._trainer.accelerator)
        return parts

    def begin_step(self, parts: Sequence[Part], samples: Sequence[Any]) -> None:
        """`samples` are the parts' inputs as the trainer will train on them."""
        self._trained = 0
        self._parts = [
            part._replace(collated=part.collated._replace(inputs=inputs))
            for part, inputs in zip(parts, samples)
        ]
        if self._loss is not None and parts:
            self._loss.begin_step(self._parts)

    @contextlib.contextmanager
    def training_on_part(self, items: Any) -> Iterator[Any]:
        """Around `training_step`, for which it yields `num_items_in_batch`."""
        number, self._trained = self._trained, self._trained + 1
        if self._loss is None or number >= len(self._parts):
            yield items
            return
        self.run.train_on(self._parts[number].batch)
        self._is_in_part, self._has_computed_loss = True, False
        try:
            with self._loss.training_on(number, items) as items:
                yield items
        finally:
            self._is_in_part = False
        if not self._has_computed_loss:
            raise InvalidArgumentError(
                "this trainer's training_step does not call compute_loss, where attach weighs "
                "micro-batches and collects signals; call it, or give attach length=None and "
                "options that need no signals"
            )

    def compute_loss(self, compute: Callable[..., Any], inputs: Any) -> Any:
        if self._loss is None or not self._is_in_part:
            return compute(inputs)
        self._has_computed_loss = True
        return self._loss.compute_loss(compute, inputs)

    def save_signals(self, folder: Any) -> None:
        if self._given_accumulation is not None and self._data.has_feedback:
            checkpoints.save_signals(self.run, self._trainer, folder)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer, data, run = self._trainer, self._data, self.run
        if state.global_step != run.step:
            raise InvalidArgumentError(
                f"the trainer begins at step {state.global_step} but attach expected "
                f"{run.step}; resume by trainer.train(resume_from_checkpoint=...)"
            )
        if self._one_epoch_warning and state.max_steps <= run.plan.steps_per_epoch:
            warnings.warn(self._one_epoch_warning, stacklevel=2)
        rule = choose_rule(trainer, data, run, self._needs, self._unit)
        self._unit = rule.unit if rule else None
        if rule is not None:
            given = self._given_accumulation or 1
            self._loss = StepLoss(trainer, run, rule, given, data.is_weighted)
            self._for_this_run.callback(self._loss.close)
        elif data.has_feedback:
            self._loss = EmbeddingReporter(trainer, run)
        if data.options.get("pack"):
            self._for_this_run.enter_context(attending_by_row(trainer))
            self._needs.pad_to = data.options.get("max_tokens") if args.torch_compile else None
        if state.is_world_process_zero:
            messages.say_what_it_does(data, run, rule, self._needs)
            if self._sources is not None:
                messages.say(self._sources.describe(state.max_steps))
        self._record(state)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].tell_dataset(self.run.plan.epoch_of(self.run.step))

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._parts:
            raise InvalidArgumentError(
                "the trainer did not call get_batch_samples, which attach relies on; use the "
                "loop of transformers.Trainer, or upgrade varibatch"
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._loss is not None and self._trained != len(self._parts):
            raise InvalidArgumentError(
                "training_step was replaced after attach, which has to weigh each micro-batch; "
                "replace it before attach"
            )
        self._parts = ()
        self._logs.end_step()
        self.run.set_step(state.global_step)
        if self._sources is not None:
            self._sources.end_step(state, self._trainer.accelerator)
        self._record(state)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        figures = self._logs.figures_for(logs)
        if self._sources is not None:
            figures |= self._sources.figures_for(logs, state.global_step)
        logs.update(figures)
        if figures:
            state.log_history[-1].update(figures)

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        given["train_dataloader"].end_workers()

    def _record(self, state: Any) -> None:
        correct_state(state, self.run.plan)
        passes = self._sources.passes(self.run.step) if self._sources else None
        checkpoints.record(self.run, state, checkpoints.Notes(self._unit, passes))
