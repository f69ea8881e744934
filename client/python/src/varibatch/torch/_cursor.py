"""Where a sampler stands: the step that was trained on, and the steps of each pass."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import Callable

from varibatch._stream import Batch
from varibatch.torch._weighted import Indices


class Cursor:
    """Steps count from the start of training, so that no sequence of resumes can drift."""

    def __init__(self) -> None:
        self.step = 0  # The first that the training loop has not wholly received.
        self.received: Batch | None = None  # The last batch, or part of one, that it has.
        # The next pass runs from `start` to the end of `epoch`. That may be no steps at all.
        self.start = self.epoch = 0
        self.resuming = False

    def resume(self, step: int, steps_per_epoch: int) -> None:
        self.step = self.start = step
        self.epoch = step // steps_per_epoch
        self.received = None
        self.resuming = True

    def set_epoch(self, epoch: int, steps_per_epoch: int) -> None:
        first = epoch * steps_per_epoch
        if not (self.resuming and first <= self.step <= first + steps_per_epoch):
            self.step, self.resuming = first, False
        self.start, self.epoch = self.step, epoch


class Pass:
    """One pass over a sampler. Merely making one changes nothing, for loaders make spare ones."""

    def __init__(
        self, cursor: Cursor, steps_per_epoch: int, fetch: Callable[[int], Batch], read_ahead: int
    ) -> None:
        self._cursor = cursor
        self._steps_per_epoch = steps_per_epoch
        self._fetch = fetch
        self._read_ahead = read_ahead
        # Each part that was handed out, with the cursor's step once the loop has it.
        self._in_flight: deque[tuple[Batch, int]] = deque()
        self._begin(cursor.start, cursor.epoch)

    def _begin(self, step: int, epoch: int) -> None:
        self._epoch, self._end = epoch, (epoch + 1) * self._steps_per_epoch
        self._step = step
        self._parts: deque[Batch] = deque()  # What is left of that step.
        self._requests = 0

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Indices:
        batch = None
        if self._step < self._end:
            self._parts = self._parts or deque(self._fetch(self._step).parts)
            batch = self._parts.popleft()
            if not self._parts:
                self._step += 1
            self._in_flight.append((batch, self._step))
        elif self._requests == 0:
            self._move_on(self._end)
        # Past its read-ahead, each request of a loader marks a delivery, even after the last batch.
        self._requests += 1
        if self._requests > self._read_ahead and self._in_flight:
            self._cursor.received, step = self._in_flight.popleft()
            self._move_on(step)
        if batch is None:
            raise StopIteration
        return Indices(batch)

    def _move_on(self, step: int) -> None:
        cursor = self._cursor
        cursor.step = step
        # A resumed epoch is finished even if its pass is cut short, as Lightning's first can be.
        cursor.resuming &= step < self._end
        cursor.start = step if cursor.resuming else self._end
        cursor.epoch = cursor.start // self._steps_per_epoch

    # StatefulDataLoader saves this with each batch that it asks for, and restores the right one.
    def state_dict(self) -> dict[str, int]:
        return {"step": self._step, "epoch": self._epoch}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._begin(state["step"], state["epoch"])
        self._cursor.resume(state["step"], self._steps_per_epoch)
