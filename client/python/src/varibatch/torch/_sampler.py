"""The batch sampler."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from varibatch._client import Client
from varibatch._errors import (
    InvalidArgumentError,
    NotFoundError,
    PlanChangedError,
    UnavailableError,
)
from varibatch._feedback import Feedback
from varibatch._results import Plan
from varibatch._spec import SamplerOptions
from varibatch._stream import Batch, BatchStream
from varibatch.torch._checks import check_dataset, check_weighed, is_in_order
from varibatch.torch._cursor import Cursor, Pass
from varibatch.torch._fork import blame_fork
from varibatch.torch._gradients import off_device, watch_gradient
from varibatch.torch._inference import Inference, find_loader
from varibatch.torch._ranks import find_rank, shared_job_name
from varibatch.torch._steering import Rounds, Steering
from varibatch.torch._told import Followed, Item, ToldCursor, ToldPass

if TYPE_CHECKING:
    from typing_extensions import Unpack

_STATE_VERSION = 1
_SIGNAL_KINDS = {"herded_epochs": "gradient", "neighbors": "embedding"}


class BatchSampler:
    """This rank's share of each batch, for `DataLoader(dataset, batch_sampler=sampler)`.

    Each pass over it is the next epoch. With micro-batches it yields each part of a step in turn.

    Args:
        client: A Client, or a server's address.
        dataset: The dataset's name on the server. Its row i describes the loader's item i.
        global_batch_size: The rows of a step over all ranks. A job that gives this can resume at
            another world size.
        rank_batch_size: The rows of a step on each rank, like DataLoader's batch_size. Give one
            of the two.
        rank, world_size: Default: from torch.distributed, or else the launcher's variables, when
            a pass begins.
        allow_plan_change: Go on, and do not raise, if the data or the options differ from those
            of a loaded state or of the steps so far.
        job: For feedback, a name that this run's ranks share and no earlier run has used. Default:
            a random one, which rank 0 broadcasts when feedback begins.
        options: `method`, `seed`, `rows`, `micro_batches`...: see varibatch.SamplerOptions.
    """

    _plan_ranks = 1  # The world size that the plan's micro-batches are counted for.
    _inference: Inference | None = None  # From the first pass on, unless the sampler is told.
    _trainer_place: tuple[int, int] | None = None
    _steering: Steering | None = None  # From the first report on.
    _last_reported: Batch | None = None

    def __init__(
        self,
        client: Client | str,
        dataset: str,
        *,
        global_batch_size: int | None = None,
        rank_batch_size: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        allow_plan_change: bool = False,
        job: str | None = None,
        **options: Unpack[SamplerOptions],
    ) -> None:
        if (global_batch_size is None) == (rank_batch_size is None) or "batch_size" in options:
            raise InvalidArgumentError(
                "give either global_batch_size (over all ranks) or rank_batch_size (on each rank)"
            )
        if (rank is None) != (world_size is None):
            raise InvalidArgumentError("rank and world_size go together; give both or neither")
        self._client = Client(client) if isinstance(client, str) else client
        self._dataset = dataset
        self._global_size, self._rank_size = global_batch_size, rank_batch_size or 0
        self._place = None if rank is None or world_size is None else (rank, world_size)
        self._allow_plan_change = allow_plan_change
        self._options = options
        self._job = job
        self._plan: Plan | None = None
        self._cursor = Cursor()
        # One stream runs on through the epochs, so that their turn causes no wait.
        self._stream: BatchStream | None = None
        self._stream_at: object = None

    @property
    def plan(self) -> Plan:
        """The resolved specification. The first use waits until the server has prepared it."""
        if self._plan is None or self._plan.options["batch_size"] != self._find_size():
            return self._ask_for_plan(None)
        if self._plan_ranks != self._ranks_of_parts():
            return self._ask_for_plan(self._plan.plan_id)
        return self._plan

    @property
    def step(self) -> int:
        """The optimiser steps that the loop has finished or wholly received, over all epochs."""
        if self._inference is not None:
            self._inference.settle()
        return self._cursor.step

    @property
    def epoch(self) -> int:
        """The epoch of `step`: where a resumed loop over epochs starts."""
        self._cursor.said_epoch = epoch = self.step // self._steps
        return epoch

    def __len__(self) -> int:
        """The steps of an epoch times the parts of a step, equal on all ranks."""
        return self._steps * self._parts

    def __iter__(self) -> Pass:
        place = self._find_place()
        if self._focuses and (loader := find_loader()) is not None:
            check_dataset(loader, self.plan)
        fetch = functools.partial(self._fetch, place=place)
        if isinstance(self._cursor, ToldCursor):
            return ToldPass(self._cursor, self._steps, fetch)
        self._inference = self._inference or Inference(self._cursor)
        return self._inference.begin_pass(self.plan, place[1], fetch)

    def follow(self, batches: Iterable[Item]) -> Followed[Item]:
        """Tells the sampler of each batch as the loop receives it, behind any look-ahead.

        `batches` is the outermost iterable: the loader, or whatever wraps it. It must give one item
        for each of the sampler's lists, in order. Loop over the result, once for each epoch.
        """
        if isinstance(batches, DataLoader):
            check_dataset(batches, self.plan)
            if not is_in_order(batches):
                raise InvalidArgumentError("follow() needs the batches in order; set in_order=True")
        return Followed(batches, self._told())

    def set_step(self, step: int) -> None:
        """Tells the sampler that `step` optimiser steps are finished, counted over all epochs.

        From then on only this, `follow` and a loaded state move the cursor, and each pass runs from
        `self.step` to the end of that epoch.
        """
        if step < 0:
            raise InvalidArgumentError(f"step is {step}; it must be 0 or more")
        self._told().set_step(int(step))

    def set_part(self, part: int = 0) -> None:
        """Tells `watch` and `report` which list of step `self.step` the loop now trains on."""
        self._told().set_part(part)

    def set_epoch(self, epoch: int) -> None:
        """Optional. Makes the next pass this epoch, or its rest if a loaded state is within it.

        It has no effect on a sampler that is told its step: loaders call it with counts of their
        own, which a resume has reset.
        """
        if epoch < 0:
            raise InvalidArgumentError(f"epoch is {epoch}; it must be 0 or more")
        if not isinstance(self._cursor, ToldCursor):
            self._inference = self._inference or Inference(self._cursor)
            self._inference.set_epoch(int(epoch), self._steps)

    def watch(self, outputs: torch.Tensor) -> None:
        """Feeds back the gradient that backward() gives the model's outputs for the last batch.

        From the next epoch on, batches then balance gradients and not only features, and with
        `focus=True` favour the large ones. The loss must be a weighted mean over the rows, divided
        by the number of micro-batches. A GradScaler may scale it. Call it on every rank.
        """
        if not outputs.requires_grad:
            return
        if self._signal_kind() != "gradient":
            raise InvalidArgumentError(
                "neighbors follows embeddings, and watch sends gradients; call report(embeddings)"
            )
        self._watch(outputs, len(self._received().weights) * self._parts)

    def _watch(self, outputs: torch.Tensor, divisor: float) -> None:
        """For a loss that is sum(weights * loss_per_row) / divisor."""
        batch = self._received()
        self._begin_feedback()
        # A signal is then the same in any batch and at any world size.
        weights = batch.weights.astype(np.float64)
        factors = divisor / np.where(weights == 0, np.inf, weights)
        report = functools.partial(self._report, batch)
        watch_gradient(outputs, factors, report, narrows=self._revision() > 1)

    def report(self, signals: Any) -> None:
        """Feeds back a signal for each row of the last batch. Call it on every rank.

        For neighbors that is the row's embedding. Otherwise it is what `watch` would send, such as
        `softmax(outputs) - onehot(y)`.
        """
        self._begin_feedback()
        self._report(self._received(), off_device(signals))

    def state_dict(self) -> dict[str, Any]:
        """The cursor after the last batch that the loop received. It is equal on all ranks.

        With feedback, call it on every rank: it waits until this rank's signals are on the server.
        """
        self._flush()
        return self._state()

    def _flush(self) -> None:
        if self._steering is not None:
            self._steering.flush()

    def _state(self) -> dict[str, Any]:
        state = {"version": _STATE_VERSION, "plan_id": self.plan.plan_id, "step": self.step}
        if self._inference is not None:
            self._inference.check_state()
        if self._steering is not None:
            state["feedback"] = self._steering.state(self.step)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass the rest of the saved epoch. Any world size can load a state."""
        if state.get("version") != _STATE_VERSION or not {"plan_id", "step"} <= state.keys():
            raise InvalidArgumentError(
                f"this is not a BatchSampler's state of version {_STATE_VERSION} (its version is "
                f"{state.get('version')!r}); pass what state_dict() returned, or upgrade varibatch"
            )
        try:
            # The server gives the saved plan its own revision.
            self._ask_for_plan(state["plan_id"])
        except PlanChangedError:
            raise PlanChangedError(
                "the state was saved with other data, other options or another global batch size; "
                "restore those, or pass allow_plan_change=True to go on with different batches",
                "PLAN_CHANGED",
            ) from None
        self.close()
        if self._inference is not None:
            self._inference.forget_pass()
        self._cursor.resume(int(state["step"]), self._steps)
        self._steering = None
        if saved := state.get("feedback"):
            feedback = Feedback(self._client, self._dataset, kind=self._signal_kind())
            feedback.load_state_dict(saved)
            self._steering = Steering(feedback, Rounds(self.plan), saved["epoch"])

    def close(self) -> None:
        """Ends the stream, as dropping the sampler does. A later pass opens another."""
        if self._stream is not None:
            self._stream.close()
        self._stream = self._stream_at = None

    def __getstate__(self) -> dict[str, Any]:
        if self._inference is not None:
            self._inference.settle()
        return vars(self) | {"_stream": None, "_stream_at": None, "_inference": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # As version 0.1.0 pickled it.
        if (feedback := vars(self).pop("_feedback", None)) is not None:
            self._steering = Steering(feedback, Rounds(state["_plan"]), state["_feedback_epoch"])

    @property
    def _focuses(self) -> bool:
        return bool(self._options.get("focus"))

    @property
    def _steps(self) -> int:
        return self.plan.steps_per_epoch

    @property
    def _parts(self) -> int:
        return self.plan.micro_batches or 1

    def _told(self) -> ToldCursor:
        if not isinstance(self._cursor, ToldCursor):
            if self._inference is not None:
                self._inference.forget_pass()
            self._cursor, self._inference = ToldCursor(self._cursor.start), None
        return self._cursor

    def _join(self, place: tuple[int, int], accumulation: int | None, setting: str) -> None:
        """Takes a trainer's rank, and cuts each step into the parts that it accumulates."""
        self._told()
        self._trainer_place = place
        if accumulation is None:
            return
        if accumulation > 1 and self._options.get("micro_batches") is None:
            self._options["micro_batches"] = accumulation
            self.close()
            self._ask_for_plan(self._plan.plan_id if self._plan else None)
        self._check_accumulation(accumulation, setting)

    def _check_accumulation(self, accumulation: int, setting: str) -> None:
        if accumulation != self._parts:
            raise InvalidArgumentError(
                f"{setting} is {accumulation}, but the sampler cuts each optimiser step into "
                f"{self._parts}; set {setting}={self._parts}"
            )

    def _ask_for_plan(self, plan_id: str | None) -> Plan:
        ranks = self._ranks_of_parts()
        try:
            stream = self._client.batches(
                self._dataset,
                self._find_size(),
                count=0,
                world_size=ranks,
                plan_id=plan_id,
                allow_plan_change=self._allow_plan_change,
                **self._options,
            )
        except UnavailableError as error:
            blame_fork(error, self._client)
            raise
        stream.close()
        self._plan, self._plan_ranks = stream.plan, ranks
        return stream.plan

    def _ranks_of_parts(self) -> int:
        # Only micro-batches need the world size, which may be unknown until a pass begins.
        uncut = self._options.get("micro_batches") is self._options.get("max_tokens") is None
        return 1 if uncut else self._find_place()[1]

    def _revision(self) -> int:
        # A sampler that was pickled before there were revisions has none.
        return int(self.plan.options.get("revision", 1))

    def _find_size(self) -> int:
        if self._global_size is not None:
            return self._global_size
        return self._rank_size * self._find_place()[1]

    def _find_place(self) -> tuple[int, int]:
        return self._place or self._trainer_place or find_rank()

    def _fetch(self, step: int, place: tuple[int, int]) -> Batch:
        try:
            return self._fetch_with_signals(step, place)
        except UnavailableError as error:
            blame_fork(error, self._client)
            raise
        except NotFoundError as error:
            lost_signals = self._steering is not None and error.reason == "SIGNALS_NOT_FOUND"
            if not (lost_signals and self._allow_plan_change):
                raise
            warnings.warn(f"feedback begins again from step {step}: {error}", stacklevel=2)
            self._steering = None
            return self._fetch_with_signals(step, place)

    def _fetch_with_signals(self, step: int, place: tuple[int, int]) -> Batch:
        steering, signals = self._steering, None
        if steering is not None:
            signals = steering.signals_at(step, self._cursor.step, place)
        elif self._focuses and step == self._steps and not self._options.get("signals"):
            warnings.warn(
                "focus has had no signals in a whole epoch, so it changes nothing; call "
                "sampler.watch(outputs) at each step",
                stacklevel=2,
            )
        if self._stream is None or self._stream_at != (step, place, signals):
            self.close()
            ready = steering.take_stream(step, place) if steering else None
            self._stream = ready or self._open(step, signals, place)
        batch = next(self._stream)
        # A stream of signals ends with its round, even if the next one has the same signals.
        has_ended = steering and signals and steering.rounds.of(step + 1) > steering.rounds.of(step)
        self._stream_at = None if has_ended else (step + 1, place, signals)
        return batch

    def _open(self, step: int, signals: str | None, place: tuple[int, int]) -> BatchStream:
        client = self._client if signals is None else self._client._first_replica()
        rounds = Rounds(self.plan)
        options: SamplerOptions = {**self._options, "revision": self._revision()}
        if signals:
            options["signals"] = signals
        stream = client.batches(
            self._dataset,
            self.plan.options["batch_size"],
            start=step,
            count=rounds.end(rounds.of(step)) - step if signals else None,
            rank=place[0],
            world_size=place[1],
            plan_id=None if signals else self.plan.plan_id,
            allow_plan_change=self._allow_plan_change,
            **options,
        )
        if stream.plan.content_id != self.plan.content_id and not self._allow_plan_change:
            raise PlanChangedError(
                "the dataset was replaced; restore it, or pass allow_plan_change=True",
                "PLAN_CHANGED",
            )
        if signals is None:
            self._plan = stream.plan
        return stream

    def _received(self) -> Batch:
        if self._inference is not None:
            self._inference.settle()
            self._inference.check_signals()
        if self._cursor.received is None:
            raise InvalidArgumentError(
                "feed signals back inside the loop, after a batch has come; a loop that calls "
                "set_step must call set_part too"
            )
        return self._cursor.received

    def _signal_kind(self) -> str:
        if (method := self.plan.options["method"]) not in _SIGNAL_KINDS:
            raise InvalidArgumentError(
                f"{method} does not use signals; use herded_epochs or neighbors"
            )
        return _SIGNAL_KINDS[method]

    def _begin_feedback(self) -> None:
        if self._steering is not None:
            return
        kind, step, rounds = self._signal_kind(), self._received().step, Rounds(self.plan)
        job = self._job or shared_job_name(self._find_place()[1])
        signals = self._options.get("signals")
        feedback = Feedback(self._client, self._dataset, job=job, signals=signals, kind=kind)
        feedback._run.revision = self._revision()
        self._steering = Steering(feedback, rounds, rounds.of(step))

    def _report(self, batch: Batch, signals: Any) -> None:
        if self._focuses and self._last_reported is not batch:
            last, self._last_reported = self._last_reported, batch
            check_weighed(last)
        if self._steering is not None:
            place = self._find_place()
            opener = functools.partial(self._open, place=place)
            self._steering.report(batch.step, batch.indices, signals, place, opener)
