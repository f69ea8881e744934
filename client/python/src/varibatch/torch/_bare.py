"""A bare `for x in loader`, which does not tell the sampler its step.

Anything may read ahead between the sampler and such a loop, so only whole epochs are counted.
"""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping

from varibatch._errors import InvalidArgumentError
from varibatch._streams.stream import Batch
from varibatch.torch._loaders import Loaders
from varibatch.torch._passes import Loop, Pass
from varibatch.torch._run import Run

# More passes of one list in a row, and the loop would train on the same batch for ever.
_MOST_PEEKS = 3
_REMEDY = "loop over sampler.follow(loader), or use your trainer's attach"


def needs_follow(what: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{what} needs to know which batch the loop has reached, and loaders read ahead; {_REMEDY}"
    )


@dataclasses.dataclass
class _Progress:
    """Of the latest pass that was drawn on."""

    end: int
    is_resumed: bool  # It began within an epoch, from the sampler's own state.
    lists: int = 0
    has_run_out: bool = False
    requests_past_end: int = 0


class BareLoop(Loop):
    """Each pass is the next epoch. The run stays at a pass's start until its last list is out."""

    def __init__(self, run: Run, loaders: Loaders) -> None:
        super().__init__(run)
        self.moves = 0
        self._loaders = loaders
        self._latest: _Progress | None = None
        self._peeks = 0
        self._loaded_step: int | None = None
        self._ended_epoch: int | None = None  # Asked for, and with no step left.

    def begin_pass(self) -> Pass:
        latest = self._cut_short()
        start = self.run.step if latest is None or self._is_peek(latest) else latest.end
        self._loaders.refuse_what_drops_lists(
            self.run.place.world_size, self.run.plan.is_within_epoch(start)
        )
        return _BarePass(self, start, self._ended_epoch)

    def require_epoch_end(self, what: str) -> None:
        latest = self._latest
        # A loader's workers ask for one more list with each batch that they deliver.
        if latest is not None and not (
            latest.has_run_out and latest.requests_past_end >= self._loaders.least_read_ahead()
        ):
            raise needs_follow(f"within an epoch, {what}")

    def require_savable(self) -> None:
        """StatefulDataLoader saves the sampler's state beside the pass's, which has the step."""
        if not self.is_being_saved and not self._loaders.saves_without_workers():
            self.require_epoch_end("the sampler's state")

    def set_epoch(self, epoch: int) -> None:
        start, end = map(self.run.plan.epoch_start, (epoch, epoch + 1))
        self._latest = self._ended_epoch = None
        # A loader may pass on its own count of passes, which a resume has reset.
        if self._loaded_step is None or start > self.run.step:
            self.run.set_step(max(start, self.run.plan.first_step))
        elif end == self.run.step == self._loaded_step:
            # Unless the loop counts from sampler.epoch, it goes on with the epoch that it saved.
            self._ended_epoch = epoch if self.epoch_said != epoch + 1 else None

    def note_move(self) -> None:
        """The run was loaded, or is told its step from now on."""
        self.moves += 1
        self._latest = self._ended_epoch = None
        self._loaded_step = self.run.step

    def note_first_request(self, start: int, end: int, is_restored: bool) -> _Progress:
        if (latest := self._cut_short()) is not None:
            self._judge(latest)
        else:
            self._peeks = 0
        self.run.set_step(start)
        is_resumed = self.run.plan.is_within_epoch(start) and not is_restored
        self._latest, self._ended_epoch = _Progress(end, is_resumed), None
        return self._latest

    def _cut_short(self) -> _Progress | None:
        return None if self._latest is None or self._latest.has_run_out else self._latest

    def _is_peek(self, progress: _Progress) -> bool:
        return progress.lists == 1 and self._peeks < _MOST_PEEKS

    def _judge(self, cut_short: _Progress) -> None:
        if self._is_peek(cut_short):
            self._peeks += 1
        elif cut_short.is_resumed:
            raise needs_follow("going on with a resumed epoch after its pass was cut short")
        else:
            warnings.warn(
                "the last pass over the sampler stopped within its epoch, and this one is the next "
                f"epoch. If that is meant, call set_epoch; to go on within an epoch, {_REMEDY}",
                stacklevel=2,
            )


class _BarePass(Pass):
    _loop: BareLoop

    def __init__(self, loop: BareLoop, step: int, epoch: int | None) -> None:
        super().__init__(loop, step, epoch)
        self._moves = loop.moves
        self._progress: _Progress | None = None
        self._is_restored = False

    def _hand_out(self, part: Batch | None) -> None:
        if self._moves != self._loop.moves:
            raise InvalidArgumentError(
                "the sampler was loaded or told a step after this pass began; begin a new pass. "
                "With use_stateful_dataloader, load the loader's state and not the sampler's"
            )
        if self._progress is None:
            self._progress = self._loop.note_first_request(
                self._start, self._end, self._is_restored
            )
        progress = self._progress
        progress.lists += part is not None
        progress.requests_past_end += part is None
        if self._step == self._end and not progress.has_run_out:
            progress.has_run_out = True
            self._run.set_step(self._end)

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        super().load_state_dict(state)
        self._is_restored = True
