"""A pass over a sampler that is told its step, and `follow`, which tells it."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Generic, TypeVar, cast

from varibatch._errors import InvalidArgumentError
from varibatch._streams.stream import Batch
from varibatch.torch._run import Run
from varibatch.torch._weighted import Indices

Item = TypeVar("Item")


class Loop:
    """How a run's lists are drawn: a pass at a time, each from the run's step."""

    def __init__(self, run: Run, epoch_said: int | None = None) -> None:
        self.run = run
        self.epoch_said = epoch_said  # The last answer of BatchSampler.epoch.
        # StatefulDataLoader has just taken a pass's state, and takes the sampler's next.
        self.is_being_saved = False

    def begin_pass(self) -> Pass:
        return Pass(self, self.run.step)


class Pass:
    """The lists from a step to the end of an epoch, by default that step's.

    Merely making one changes nothing, for loaders make spare ones.
    """

    def __init__(self, loop: Loop, step: int, epoch: int | None = None) -> None:
        self._loop, self._run = loop, loop.run
        loop.run.find_place()
        self._begin(step, loop.run.plan.epoch_of(step) if epoch is None else epoch)

    def _begin(self, step: int, epoch: int) -> None:
        self._epoch, self._end = epoch, self._run.plan.epoch_start(epoch + 1)
        self._start = self._step = step
        self._parts: deque[Batch] = deque()  # What is left of that step.
        self._requests = 0

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Indices:
        part = None
        if self._step < self._end:
            self._parts = self._parts or deque(self._run.fetch(self._step).parts)
            part = self._parts.popleft()
            if not self._parts:
                self._step += 1
        self._requests += 1
        self._loop.is_being_saved = False
        self._hand_out(part)
        if part is None:
            raise StopIteration
        return Indices(part)

    def _hand_out(self, part: Batch | None) -> None:
        """Notes a request, and its answer: None after the last list."""

    # StatefulDataLoader saves this with each batch that it asks for, and restores the right one.
    def state_dict(self) -> dict[str, int]:
        self._loop.is_being_saved = True
        return {"step": self._step, "epoch": self._epoch}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        epoch, said = self._run.plan.epoch_of(state["step"]), self._loop.epoch_said
        if said not in (None, epoch):
            warnings.warn(
                f"sampler.epoch said {said}, but the loader's state resumes in epoch {epoch}: a "
                "loader hands it over only when a pass begins. To count epochs from sampler.epoch, "
                "save and load the sampler's own state",
                stacklevel=2,
            )
        # After a change of plan, the saved epoch may no longer hold that step.
        is_at_end = self._run.plan.epoch_start(state["epoch"] + 1) == state["step"]
        self._begin(state["step"], state["epoch"] if is_at_end else epoch)
        self._run.set_step(state["step"])


class ToldLoop(Loop):
    """A loop of the user's that tells the run its step. This notices if it miscounts."""

    def __init__(self, run: Run, epoch_said: int | None) -> None:
        super().__init__(run, epoch_said)
        self.spent_from: int | None = None  # Where the last pass began, if it ran to its end.
        # While a Followed is iterated: each list on its way, with the step once it has arrived.
        self.on_the_way: deque[tuple[Batch, int]] | None = None
        self.has_pass = False  # Whether that iteration has drawn on a pass.

    def begin_pass(self) -> Pass:
        return _ToldPass(self, self.run.step)

    def note_move(self) -> None:
        """The run was loaded or told a step."""
        self.spent_from = None


class _ToldPass(Pass):
    _loop: ToldLoop
    _is_spent = False

    def _hand_out(self, part: Batch | None) -> None:
        loop = self._loop
        if part is None:
            if not self._is_spent and loop.spent_from == self._start == self._run.step:
                warnings.warn(
                    f"the sampler gave the steps from {self._start} twice, since it was not told "
                    "of any training on them; loop over what follow() returned, or call set_step",
                    stacklevel=3,
                )
            self._is_spent, loop.spent_from = True, self._start
        elif loop.on_the_way is not None:
            if self._requests == 1 and loop.has_pass:
                raise InvalidArgumentError(
                    "a second pass over the sampler began within follow(); give it an iterable "
                    "that makes one pass, and loop over epochs outside it"
                )
            if self._requests > 1 and not loop.has_pass:
                raise _miscounted("this pass over the sampler began before the loop did")
            loop.has_pass = True
            loop.on_the_way.append((part, self._step))


class Followed(Generic[Item]):
    """The items of an iterable. Each moves a run on by one list as it arrives."""

    def __init__(self, iterable: Iterable[Item], loop: ToldLoop) -> None:
        self.iterable = iterable
        self._loop = loop

    def __len__(self) -> int:
        return len(cast(Sized, self.iterable))

    def __iter__(self) -> Iterator[Item]:
        loop = self._loop
        on_the_way: deque[tuple[Batch, int]] = deque()
        loop.on_the_way, loop.has_pass, loop.spent_from = on_the_way, False, None
        try:
            for item in self.iterable:
                if not on_the_way:
                    raise _miscounted("an item came that the sampler had given no list for")
                part, step = on_the_way.popleft()
                loop.run.train_on(part)
                loop.run.set_step(step)
                yield item
                if loop.on_the_way is not on_the_way:
                    raise _miscounted("another loop over the sampler began within this one")
            if on_the_way:
                raise _miscounted(f"{len(on_the_way)} of the sampler's lists never came")
        finally:
            if loop.on_the_way is on_the_way:
                loop.on_the_way = None


def _miscounted(fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{fault}; follow() needs an iterable that begins a pass over the sampler when it is "
        "iterated, and gives one item for each list, in order. Skip, cut or group outside it"
    )
