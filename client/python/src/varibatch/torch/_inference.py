"""Learns about the DataLoader that iterates a sampler.

PyTorch tells a sampler nothing of its loader, yet only the loader's read-ahead separates the step
handed out from the step trained on. So the sampler looks for the loader among its callers.
"""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Iterator
from typing import Any, Callable

from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._stream import Batch
from varibatch.torch._cursor import Cursor, Pass

_MOST_FRAMES = 12


def _callers() -> Iterator[Any]:
    frame = inspect.currentframe()
    for _ in range(_MOST_FRAMES):
        if frame is None or (frame := frame.f_back) is None:
            return
        # Reading other frames' locals would keep a training loop's tensors alive.
        if frame.f_code.co_name in ("__iter__", "_get_iterator", "_iter_with_no_split"):
            yield frame.f_locals.get("self")


def calling_loader(world_size: int) -> DataLoader[Any] | None:
    for caller in _callers():
        if type(caller).__name__ == "BatchSamplerShard" and world_size > 1:
            raise InvalidArgumentError(
                "Accelerate would split batches that are already split by rank; leave the "
                "DataLoader out of accelerator.prepare()"
            )
        if isinstance(caller, DataLoader):
            return caller
    return None


def read_ahead(loader: DataLoader[Any]) -> int:
    """A loader asks for this many batches at first, and for one more with each that it delivers."""
    return int(loader.num_workers * (loader.prefetch_factor or 0))


class InferredPass(Pass):
    def __init__(
        self, cursor: Cursor, steps_per_epoch: int, fetch: Callable[[int], Batch], read_ahead: int
    ) -> None:
        super().__init__(cursor, steps_per_epoch, fetch)
        self._read_ahead = read_ahead
        # Each part that was handed out, with the cursor's step once the loop has it.
        self._in_flight: deque[tuple[Batch, int]] = deque()
        self._begin(cursor.start, cursor.epoch)

    def _hand_out(self, part: Batch | None) -> None:
        if part is not None:
            self._in_flight.append((part, self._step))
        elif self._requests == 1:
            self._move_on(self._end)
        # Past its read-ahead, each request of a loader marks a delivery, even after the last batch.
        if self._requests > self._read_ahead and self._in_flight:
            self._cursor.received, step = self._in_flight.popleft()
            self._move_on(step)

    def _move_on(self, step: int) -> None:
        cursor = self._cursor
        cursor.step = step
        # A resumed epoch is finished even if its pass is cut short, as Lightning's first can be.
        cursor.resuming &= step < self._end
        cursor.start = step if cursor.resuming else self._end
        cursor.epoch = cursor.start // self._steps_per_epoch
