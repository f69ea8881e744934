"""Where a sampler stands, and the lists of one pass over it."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Mapping
from typing import Callable

from varibatch._stream import Batch
from varibatch.torch._weighted import Indices


class Cursor:
    """Optimiser steps count from the start of training, so that no sequence of resumes drifts."""

    # Defaults of the class, since older pickles lack them.
    was_loaded = False
    said_epoch: int | None = None  # The last answer of BatchSampler.epoch.

    def __init__(self) -> None:
        self.step = 0  # The first that the training loop has not finished.
        self.received: Batch | None = None  # The batch, or part of one, that it trains on.
        # The next pass runs from `start` to the end of `epoch`. That may be no steps at all.
        self.start = self.epoch = 0
        self.resuming = False

    def resume(self, step: int, steps_per_epoch: int) -> None:
        self.step = self.start = step
        self.epoch = step // steps_per_epoch
        self.received = None
        self.resuming = self.was_loaded = True

    def set_epoch(self, epoch: int, steps_per_epoch: int) -> None:
        first = epoch * steps_per_epoch
        if not (self.resuming and first <= self.step <= first + steps_per_epoch):
            self.step, self.resuming = first, False
        self.start, self.epoch = self.step, epoch


class Pass:
    """One pass over a sampler. Merely making one changes nothing, for loaders make spare ones."""

    def __init__(self, cursor: Cursor, steps_per_epoch: int, fetch: Callable[[int], Batch]) -> None:
        self._cursor = cursor
        self._steps_per_epoch = steps_per_epoch
        self._fetch = fetch

    def _begin(self, step: int, epoch: int) -> None:
        self._epoch, self._end = epoch, (epoch + 1) * self._steps_per_epoch
        self._start = self._step = step
        self._parts: deque[Batch] = deque()  # What is left of that step.
        self._requests = 0

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Indices:
        part = None
        if self._step < self._end:
            self._parts = self._parts or deque(self._fetch(self._step).parts)
            part = self._parts.popleft()
            if not self._parts:
                self._step += 1
        self._requests += 1
        self._hand_out(part)
        if part is None:
            raise StopIteration
        return Indices(part)

    def _hand_out(self, part: Batch | None) -> None:
        """Notes a request, and its answer: None after the last list."""
        raise NotImplementedError

    # StatefulDataLoader saves this with each batch that it asks for, and restores the right one.
    def state_dict(self) -> dict[str, int]:
        return {"step": self._step, "epoch": self._epoch}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        epoch, said = state["step"] // self._steps_per_epoch, self._cursor.said_epoch
        if said not in (None, epoch):
            warnings.warn(
                f"sampler.epoch said {said}, but the loader's state resumes in epoch {epoch}: a "
                "loader hands it over only when a pass begins. To count epochs from sampler.epoch, "
                "save and load the sampler's own state",
                stacklevel=2,
            )
        self._begin(state["step"], state["epoch"])
        self._cursor.resume(state["step"], self._steps_per_epoch)
