"""A cursor that moves only when it is told to, so that no look-ahead or peek can mislead it."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from typing import Callable, Generic, TypeVar, cast

from varibatch._errors import InvalidArgumentError
from varibatch._stream import Batch
from varibatch.torch._cursor import Cursor, Pass

Item = TypeVar("Item")


class ToldCursor(Cursor):
    def __init__(self, step: int) -> None:
        super().__init__()
        self.step = step
        self.handed_out: dict[int, Batch] = {}  # By step, until that step is finished.
        self.spent_from: int | None = None  # Where the last pass began, if it ran to its end.
        # While a Followed is iterated: each list on its way, with the step once it has arrived.
        self.on_the_way: deque[tuple[Batch, int]] | None = None
        self.has_pass = False  # Whether that iteration has drawn on a pass.

    def resume(self, step: int, steps_per_epoch: int) -> None:
        self.step, self.received, self.spent_from = step, None, None

    def set_step(self, step: int) -> None:
        self.step, self.spent_from = step, None
        self.handed_out = {at: batch for at, batch in self.handed_out.items() if at >= step}
        if self.received is not None and step - self.received.step not in (0, 1):
            self.received = None

    def set_part(self, part: int) -> None:
        if self.step not in self.handed_out:
            raise InvalidArgumentError(
                f"the sampler has not handed out step {self.step}, so the loop cannot be training "
                "on it; call set_step before the pass begins, and again after each optimiser step"
            )
        parts = self.handed_out[self.step].parts
        if not 0 <= part < len(parts):
            raise InvalidArgumentError(f"part is {part}; it must be from 0 to {len(parts) - 1}")
        self.received = parts[part]


class ToldPass(Pass):
    """Runs from the cursor's step to the end of that epoch."""

    _cursor: ToldCursor

    def __init__(
        self, cursor: ToldCursor, steps_per_epoch: int, fetch: Callable[[int], Batch]
    ) -> None:
        def fetch_and_keep(step: int) -> Batch:
            cursor.handed_out[step] = fetch(step)
            return cursor.handed_out[step]

        super().__init__(cursor, steps_per_epoch, fetch_and_keep)
        self._begin(cursor.step, cursor.step // steps_per_epoch)
        self._is_spent = False

    def _hand_out(self, part: Batch | None) -> None:
        cursor = self._cursor
        if part is None:
            if not self._is_spent and cursor.spent_from == self._start:
                warnings.warn(
                    f"the sampler gave the steps from {self._start} twice, since it was not told "
                    "of any training on them; loop over what follow() returned, or call set_step",
                    stacklevel=3,
                )
            self._is_spent, cursor.spent_from = True, self._start
        elif cursor.on_the_way is not None:
            if self._requests == 1 and cursor.has_pass:
                raise InvalidArgumentError(
                    "a second pass over the sampler began within follow(); give it an iterable "
                    "that makes one pass, and loop over epochs outside it"
                )
            if self._requests > 1 and not cursor.has_pass:
                raise _miscounted("this pass over the sampler began before the loop did")
            cursor.has_pass = True
            cursor.on_the_way.append((part, self._step))


class Followed(Generic[Item]):
    """The items of an iterable. Each moves a sampler's cursor by one list as it arrives."""

    def __init__(self, iterable: Iterable[Item], cursor: ToldCursor) -> None:
        self.iterable = iterable
        self._cursor = cursor

    def __len__(self) -> int:
        return len(cast(Sized, self.iterable))

    def __iter__(self) -> Iterator[Item]:
        cursor = self._cursor
        on_the_way: deque[tuple[Batch, int]] = deque()
        cursor.on_the_way, cursor.has_pass = on_the_way, False
        try:
            for item in self.iterable:
                if not on_the_way:
                    raise _miscounted("an item came that the sampler had given no list for")
                cursor.received, step = on_the_way.popleft()
                cursor.set_step(step)
                yield item
                if cursor.on_the_way is not on_the_way:
                    raise _miscounted("another loop over the sampler began within this one")
            if on_the_way:
                raise _miscounted(f"{len(on_the_way)} of the sampler's lists never came")
        finally:
            if cursor.on_the_way is on_the_way:
                cursor.on_the_way = None


def _miscounted(fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{fault}; follow() needs an iterable that begins a pass over the sampler when it is "
        "iterated, and gives one item for each list, in order. Skip, cut or group outside it"
    )
