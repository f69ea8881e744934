"""The one interface through which loops and integrations tell a sampler where training stands."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from varibatch._errors import InvalidArgumentError, NotFoundError, PlanChangedError
from varibatch._feedback.feedback import Feedback
from varibatch._feedback.steering import Place, Rounds, Steering
from varibatch._ranks import check_ranks_agree, is_whole_job, shared_job_name
from varibatch._results import Plan
from varibatch._streams.stream import Batch, BatchStream
from varibatch.torch._changes import describe_plan, what_changed
from varibatch.torch._checks import check_weighed
from varibatch.torch._fork import stop_grpc
from varibatch.torch._gradients import LossScale, Scalers, off_device, watch_gradient
from varibatch.torch._source import Source

# Version 1 does not say what its plan id stands for.
_STATE_VERSION = 2
_SIGNAL_KINDS = {"herded_epochs": "gradient", "neighbors": "embedding"}


class Run:
    """One rank's place in a sequence of steps, and the signals that steer what follows.

    It moves only when it is told to, so no look-ahead can mislead it. Steps count from the start of
    training, so that no sequence of resumes drifts.
    """

    step: int
    """The first optimiser step that is not finished."""
    part: Batch | None
    """The batch, or the part of one, that the loop trains on."""

    def __init__(self, source: Source, job: str | None) -> None:
        self.step, self.part = 0, None
        self._source = source
        self._job = job
        self._fetched: dict[int, Batch] = {}  # By step, until that step is finished.
        # One stream runs on through the epochs, so that their turn causes no wait.
        self._stream: BatchStream | None = None
        self._stream_at: object = None
        self._found_place: Place | None = None  # Too slow to find at every step.
        self._steering: Steering | None = None  # From the first report on.
        self._last_reported: Batch | None = None
        self._scale: LossScale | None = None  # Of `part`, once it is watched.
        self._scalers = Scalers()

    @property
    def plan(self) -> Plan:
        return self._source.plan

    @property
    def parts(self) -> int:
        """How many lists a step has."""
        return self.plan.micro_batches or 1

    @property
    def place(self) -> Place:
        return self._source.place

    @property
    def has_own_place(self) -> bool:
        """Whether it was given a rank, which `join` then leaves as it is."""
        return self._source.given_place is not None

    def join(self, place: Place, parts: int | None) -> None:
        """Takes a trainer's rank, and the number of micro-batches that it accumulates."""
        source = self._source
        source.trainer_place = place
        self.find_place()
        if parts is not None and parts > 1 and source.options.get("micro_batches") is None:
            source.options["micro_batches"] = parts
            self.close()

    def find_place(self) -> None:
        """For the steps that are fetched from now on."""
        self._found_place = self.place

    def stop_packing(self) -> None:
        """The steps keep their rows."""
        self._source.options["pack"] = self._source.options["attention_length"] = None
        self._source.ask_for_plan(self.plan.plan_id)
        self.close()

    def change_mix(self, mix: Any) -> None:
        """Before any step is fetched."""
        self._source.change_options({"mix": mix})

    def check_ranks_agree(self) -> None:
        # Groups that chose their own ranks may run different jobs.
        if self._source.trainer_place is not None or is_whole_job(self.place):
            check_ranks_agree(self._source.dataset, self.plan.plan_id, self.place.world_size)

    def fetch(self, step: int) -> Batch:
        """A step's batch. A loader may ask for it long before the loop trains on it."""
        try:
            batch = self._next_of_stream(step)
        except NotFoundError as error:
            lost_signals = self._steering is not None and error.reason == "SIGNALS_NOT_FOUND"
            if not (lost_signals and self._source.allow_plan_change):
                raise
            warnings.warn(f"feedback begins again from step {step}: {error}", stacklevel=2)
            self._steering = None
            batch = self._next_of_stream(step)
        self._fetched[step] = batch
        return batch

    def set_step(self, step: int) -> None:
        """So many optimiser steps are finished."""
        self.step = step
        self._fetched = {at: batch for at, batch in self._fetched.items() if at >= step}
        if self.part is not None and step - self.part.step not in (0, 1):
            self.part = None

    def set_part(self, number: int) -> None:
        """The loop now trains on this part of `step`."""
        if self.step not in self._fetched:
            raise InvalidArgumentError(
                f"the sampler has not handed out step {self.step}, so the loop cannot be training "
                "on it; call set_step before the pass begins, and again after each optimiser step"
            )
        parts = self._fetched[self.step].parts
        if not 0 <= number < len(parts):
            raise InvalidArgumentError(f"part is {number}; it must be from 0 to {len(parts) - 1}")
        self.train_on(parts[number])

    def train_on(self, part: Batch) -> None:
        self.part, self._scale = part, None

    def watch(self, outputs: torch.Tensor) -> None:
        """Reports each row's gradient at `outputs`, once the backward pass reaches them."""
        if self._signal_kind() != "gradient":
            raise InvalidArgumentError(
                "neighbors follows embeddings, and watch sends gradients; call report(embeddings)"
            )
        part = self._begin_feedback()
        self._scale = self._scale or LossScale(self.parts, self._scalers)
        # A signal is then the same in any batch and at any world size.
        weights = part.weights.astype(np.float64)
        factors = len(weights) / np.where(weights == 0, np.inf, weights)
        watch_gradient(outputs, factors, self._scale, functools.partial(self._report, part))

    def expect_backward(self, loss: torch.Tensor, times: Any = 1.0) -> None:
        """`loss` is `times` the weighted mean of the watched rows' losses. Whatever scales it from
        here on is measured, and undone in their signals."""
        if self._scale is not None:
            self._scale.measure(loss, times)

    def report(self, signals: Any) -> None:
        """A signal for each row of `part`."""
        self._report(self._begin_feedback(), off_device(signals))

    def flush(self) -> None:
        """Waits until the server has this rank's reports."""
        if self._steering is not None:
            self._steering.flush()

    def state(self, *, with_signals: bool = True) -> dict[str, Any]:
        """Without its signals it is made at once, and resumes only where the server has them."""
        state = {"version": _STATE_VERSION, "plan_id": self.plan.plan_id, "step": self.step}
        state |= {"plan": describe_plan(self.plan), "history": self._source.history}
        if self._steering is not None:
            state["feedback"] = self._steering.state(self.step, with_signals=with_signals)
        return state

    def load(self, state: Mapping[str, Any]) -> None:
        is_known = state.get("version") in range(1, _STATE_VERSION + 1)
        if not is_known or not {"plan_id", "step"} <= state.keys():
            raise InvalidArgumentError(
                f"this is not a BatchSampler's state of version 1 to {_STATE_VERSION} (its version "
                f"is {state.get('version')!r}); pass what state_dict() returned, or upgrade "
                "varibatch"
            )
        try:
            self._source.resume(
                state["plan_id"], int(state["step"]), state.get("history"), "feedback" in state
            )
        except PlanChangedError:
            raise PlanChangedError(
                f"the state was saved with {what_changed(state.get('plan'), self.plan)}; restore "
                "that, or pass allow_plan_change=True to go on with different batches",
                "PLAN_CHANGED",
            ) from None
        self.close()
        self.step, self.part, self._fetched, self._steering = int(state["step"]), None, {}, None
        if saved := state.get("feedback"):
            self._steering = Steering.resumed(self._new_feedback(None), Rounds(self.plan), saved)

    def close(self) -> None:
        """Ends the stream. A later fetch opens another."""
        if self._stream is not None:
            self._stream.close()
        self._stream = self._stream_at = None

    def prepare_to_fork(self) -> None:
        self.close()
        stop_grpc(self._source.client)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stream": None, "_stream_at": None, "_scale": None}

    def _next_of_stream(self, step: int) -> Batch:
        steering, place, signals = self._steering, self._found_place or self.place, None
        if steering is not None:
            signals = steering.signals_at(step, self.step, place)
        elif self._lacks_signals(step):
            warnings.warn(
                "focus has had no signals in a whole epoch, so it changes nothing; call "
                "sampler.watch(outputs) at each step",
                stacklevel=2,
            )
        if self._stream is None or self._stream_at != (step, place, signals):
            self.close()
            if steering is None or signals is None:
                self._stream = self._source.open(step, place)
            else:
                self._stream = steering.stream(step, signals, place, self._source.open_round)
        batch = next(self._stream)
        # A stream of signals ends with its round, even if the next one has the same signals.
        has_ended = steering and signals and steering.rounds.of(step + 1) > steering.rounds.of(step)
        self._stream_at = None if has_ended else (step + 1, place, signals)
        return batch

    def _lacks_signals(self, step: int) -> bool:
        options = self._source.options
        wants_signals = bool(options.get("focus")) and not options.get("signals")
        return wants_signals and step == self.plan.steps_per_epoch

    def _signal_kind(self) -> str:
        if (method := self.plan.options["method"]) not in _SIGNAL_KINDS:
            raise InvalidArgumentError(
                f"{method} does not use signals; use herded_epochs or neighbors"
            )
        return _SIGNAL_KINDS[method]

    def _new_feedback(self, job: str | None) -> Feedback:
        source, kind = self._source, self._signal_kind()
        signals = source.options.get("signals")
        return Feedback(source.client, source.dataset, job=job, signals=signals, kind=kind)

    def _begin_feedback(self) -> Batch:
        """Returns the part that signals are now for."""
        if self.part is None:
            raise InvalidArgumentError(
                "feed signals back inside the loop, after a batch has come; a loop that calls "
                "set_step must call set_part too"
            )
        if self._steering is None:
            job = self._job or shared_job_name(self.plan.plan_id, self.place.world_size)
            feedback = self._new_feedback(job)
            rounds = Rounds(self.plan)
            self._steering = Steering(feedback, rounds, rounds.of(self.part.step))
        return self.part

    def _report(self, part: Batch, signals: Any) -> None:
        if self._source.options.get("focus") and self._last_reported is not part:
            last, self._last_reported = self._last_reported, part
            check_weighed(last)
        if self._steering is not None:
            opener = self._source.open_round
            self._steering.report(part.step, part.indices, signals, self.place, opener)
