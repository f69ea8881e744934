"""Infers the step of a sampler that is not told it.

PyTorch tells a sampler nothing of its loader, yet only the loader's read-ahead separates the step
handed out from the step trained on. So the sampler looks for the loader among its callers. It knows
DataLoader, StatefulDataLoader and Accelerate's prepared loader, and no others: they must tell it.
"""

from __future__ import annotations

import inspect
import threading
import warnings
from collections import deque
from collections.abc import Mapping
from typing import Any, Callable

from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._results import Plan
from varibatch._stream import Batch
from varibatch.torch._checks import check_dataset, is_in_order
from varibatch.torch._cursor import Cursor, Pass

_MOST_FRAMES = 16
_METHODS = ("__init__", "__iter__", "_get_iterator", "_iter_with_no_split", "_iter_with_split")
_PREPARED = ("DataLoaderShard", "DataLoaderDispatcher")
# More in a row, and the loop presumably trains on them without torch.optim.
_MOST_PEEKS = 3
_REMEDY = "tell the sampler its step, with sampler.follow(loader) or the trainer's attach()"


def _callers(methods: tuple[str, ...] = _METHODS) -> dict[str, Any]:
    """The objects whose methods led to this call, innermost first, by the name of their type."""
    callers: dict[str, Any] = {}
    frame = inspect.currentframe()
    for _ in range(_MOST_FRAMES):
        if frame is None or (frame := frame.f_back) is None:
            break
        # Reading other frames' locals would keep a training loop's tensors alive.
        if frame.f_code.co_name in methods:
            caller = frame.f_locals.get("self")
            callers.setdefault(type(caller).__name__, caller)
    return callers


def find_loader() -> DataLoader[Any] | None:
    """The loader that is beginning a pass over the sampler, if one is."""
    return next((each for each in _callers().values() if isinstance(each, DataLoader)), None)


def _doubt(cause: str) -> None:
    warnings.warn(f"{cause}; {_REMEDY}", stacklevel=4)


class _Deliveries:
    """Which of a pass's lists have reached the loop, judged by the loader's requests."""

    def __init__(self, callers: Mapping[str, Any], plan: Plan, world_size: int) -> None:
        loader = next((each for each in callers.values() if isinstance(each, DataLoader)), None)
        prepared = next((callers[name] for name in _PREPARED if name in callers), None)
        if world_size > 1 and callers.keys() & {"BatchSamplerShard", "DataLoaderDispatcher"}:
            raise InvalidArgumentError(
                "Accelerate would split batches that are already split by rank; use "
                "varibatch.accelerate.attach, or leave the DataLoader out of accelerator.prepare()"
            )
        self.has_loader = loader is not None
        self.skipped = getattr(callers.get("SkipBatchSampler"), "skip_batches", 0)
        self.hidden_by = "Accelerate's sharding" if "BatchSamplerShard" in callers else ""
        # A loader asks for this many lists at first, and for one more with each that it delivers.
        self.read_ahead = 0
        if loader is not None:
            check_dataset(loader, plan)
            self.read_ahead = loader.num_workers * (loader.prefetch_factor or 0)
            if not is_in_order(loader):
                self.hidden_by = "in_order=False"
        self._has_workers = self.read_ahead > 0
        self._prepared: Mapping[str, Any] = {} if prepared is None else vars(prepared)
        self._iteration = self._prepared.get("iteration", 0)
        self.read_ahead += prepared is not None  # Accelerate holds one batch back.
        self.in_flight: deque[tuple[Batch, int]] = deque()  # Each with the step after it.
        self.count = self.end = 0
        self.thread = threading.get_ident()
        self.is_exhausted = self.has_signals = self.has_trained = False

    def has_run_out(self) -> bool:
        return self.is_exhausted or self._prepared.get("iteration", 0) > self._iteration

    def has_ended_unseen(self) -> bool:
        """With workers, no request marks the last delivery of a prepared loader."""
        has_ended = self._prepared.get("end_of_dataloader") or self.has_run_out()
        return self._has_workers and len(self.in_flight) == 1 and bool(has_ended)


class Inference:
    """Moves a cursor as the lists of the latest pass reach the loop."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.loads = 0
        self._latest: _Deliveries | None = None
        self._steps_per_epoch = 1
        self._before: dict[str, Any] = {}  # The cursor before that pass.
        self._peeks = 0
        self._hook: Any = None

    def begin_pass(self, plan: Plan, world_size: int, fetch: Callable[[int], Batch]) -> Pass:
        deliveries = _Deliveries(_callers(), plan, world_size)
        if self._end_pass() and self.cursor.resuming:
            _doubt(
                "a resumed pass was cut short, so the sampler goes on with its epoch, where an "
                "unbroken run would begin the next"
            )
        self._steps_per_epoch = plan.steps_per_epoch
        if deliveries.skipped and self.cursor.start % plan.steps_per_epoch:
            raise InvalidArgumentError(
                f"the sampler's state already resumes at step {self.cursor.start}, so "
                "skip_first_batches would skip batches twice; leave it out"
            )
        return _InferredPass(self, deliveries, plan.steps_per_epoch, fetch)

    def set_epoch(self, epoch: int, steps_per_epoch: int) -> None:
        self._end_pass()
        # A prepared loader passes on its own count of passes, which a resume has reset.
        if not (self.cursor.was_loaded and _callers(("__iter__",)).keys() & _PREPARED):
            self.cursor.set_epoch(epoch, steps_per_epoch)

    def forget_pass(self) -> None:
        """The cursor is about to be loaded or told."""
        self._end_pass()
        self.loads += 1

    def settle(self) -> None:
        if self._latest is not None and self._latest.has_ended_unseen():
            self._deliver(self._latest)

    def check_state(self) -> None:
        latest = self._latest
        if latest is None or self.cursor.step == latest.end:
            return
        # StatefulDataLoader takes a state with every batch, and corrects it by its own.
        if latest.hidden_by and not _callers(("_get_main_state", "state_dict")).keys() & {
            "_StatefulMultiProcessingDataLoaderIter",
            "_StatefulSingleProcessDataLoaderIter",
        }:
            raise InvalidArgumentError(
                f"{latest.hidden_by} hides which batches were trained on; do without it, or save "
                "the sampler's state at the end of an epoch"
            )
        if latest.thread != threading.get_ident():
            _doubt("another thread draws the sampler's batches, so the saved step may be ahead")

    def check_signals(self) -> None:
        if (latest := self._latest) is None:
            return
        if latest.hidden_by:
            raise InvalidArgumentError(
                f"{latest.hidden_by} hides which rows the signals belong to; do without it"
            )
        if not latest.has_signals and latest.count - latest.skipped > 1:
            _doubt(
                f"this pass's first signals come after {latest.count} batches. After a warm-up "
                "that is fine, but behind a look-ahead they are filed under the wrong rows"
            )
        latest.has_signals = True

    def note_request(self, deliveries: _Deliveries, number: int) -> None:
        if deliveries is not self._latest:
            self._unhook()
            self._latest, self._before = deliveries, dict(vars(self.cursor))
        deliveries.thread = threading.get_ident()
        if number == 1 and not deliveries.in_flight:
            self._move_on(deliveries.end, deliveries.end)
        # Past its read-ahead, each request marks a delivery, even after the last list.
        if number > deliveries.read_ahead and deliveries.in_flight:
            self._deliver(deliveries)
        elif not deliveries.in_flight and not deliveries.read_ahead:
            deliveries.is_exhausted = True

    def _deliver(self, deliveries: _Deliveries) -> None:
        self.cursor.received, step = deliveries.in_flight.popleft()
        self._move_on(step, deliveries.end)
        deliveries.count += 1
        self._unhook()
        # Only an optimiser's step tells a pass of one batch from next(iter(loader)).
        if deliveries.count == 1 and threading.current_thread() is threading.main_thread():
            self._hook = register_optimizer_step_post_hook(
                lambda *_: setattr(deliveries, "has_trained", True)
            )

    def _move_on(self, step: int, end: int) -> None:
        cursor = self.cursor
        cursor.step = step
        # A resumed epoch is finished even if its pass is cut short, as Lightning's first can be.
        cursor.resuming &= step < end
        cursor.start = step if cursor.resuming else end
        cursor.epoch = cursor.start // self._steps_per_epoch

    def _end_pass(self) -> bool:
        """Undoes the latest pass if it was a peek. Returns whether one has moved the cursor."""
        self.settle()
        latest, self._latest, was_watched = self._latest, None, self._hook is not None
        self._unhook()
        if latest is None or latest.count == 0:
            return False
        was_used = latest.has_trained or latest.has_signals or latest.has_run_out()
        if was_used or not was_watched or (self._before["resuming"] and not latest.has_loader):
            self._peeks = 0
            return True
        self._peeks += 1
        if self._peeks > _MOST_PEEKS or self.cursor.step == latest.end:
            _doubt("a pass gave one batch, which the sampler counts as trained on, not as a peek")
        else:
            vars(self.cursor).update(self._before)
        return False

    def _unhook(self) -> None:
        if self._hook is not None:
            self._hook.remove()
        self._hook = None


class _InferredPass(Pass):
    def __init__(
        self,
        inference: Inference,
        deliveries: _Deliveries,
        steps_per_epoch: int,
        fetch: Callable[[int], Batch],
    ) -> None:
        super().__init__(inference.cursor, steps_per_epoch, fetch)
        self._inference, self._deliveries, self._loads = inference, deliveries, inference.loads
        self._begin(inference.cursor.start, inference.cursor.epoch)

    def _hand_out(self, part: Batch | None) -> None:
        if self._loads != self._inference.loads:
            raise InvalidArgumentError(
                "the sampler was loaded or told a step after this pass began; begin a new pass. "
                "With use_stateful_dataloader, load the loader's state and not the sampler's"
            )
        self._deliveries.end = self._end
        if part is not None:
            self._deliveries.in_flight.append((part, self._step))
        self._inference.note_request(self._deliveries, self._requests)
