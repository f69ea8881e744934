"""Turns a run's reports into the snapshot of each round, while the round before still trains."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Callable, NamedTuple

from varibatch._errors import Error
from varibatch._feedback.feedback import Feedback
from varibatch._results import Plan
from varibatch._streams.stream import BatchStream


class Place(NamedTuple):
    rank: int
    world_size: int


Opener = Callable[[range, str, Place], BatchStream]


class Rounds:
    """Which steps share a snapshot, and which steps' reports it has."""

    def __init__(self, plan: Plan) -> None:
        self.epoch_steps, self.step_rows = plan.steps_per_epoch, plan.options["batch_size"]
        self._steps, self._first = plan.steps_per_round, plan.first_round
        self._late_steps = plan.late_steps

    def of(self, step: int) -> int:
        return max(step // self._steps, self._first)

    def end(self, number: int) -> int:
        return (number + 1) * self._steps

    def rest(self, step: int) -> range:
        """From `step` to the end of its round."""
        return range(step, self.end(self.of(step)))

    def cutoff(self, number: int) -> int:
        return self.end(number) - self._late_steps


class Steering:
    """A sampler's feedback. Its state is that of a round's start, however far the seal has come.

    A resumed run seals the round again, and the server gives the outcome that it gave before.
    """

    def __init__(self, feedback: Feedback, rounds: Rounds, number: int) -> None:
        self.feedback, self.rounds = feedback, rounds
        self._open = number  # The round in which `feedback` gathers.
        self._states = {number: feedback._state()}
        self._last_reported: int | None = None
        self._sealing: Future[None] | None = None
        self._held_back: list[tuple[int, Any, Any]] = []  # Reports that wait for that seal.
        self._next_stream: tuple[object, Future[BatchStream | None]] | None = None

    @classmethod
    def resumed(cls, feedback: Feedback, rounds: Rounds, state: Mapping[str, Any]) -> Steering:
        feedback._restore(state)
        return cls(feedback, rounds, state["epoch"])

    def report(self, step: int, rows: Any, signals: Any, place: Place, opener: Opener) -> None:
        if (refusal := self.feedback._turned_away) is not None:
            raise refusal  # Otherwise the run would go on as one without signals.
        self._last_reported = step
        self._settle(wait=False)
        is_late = self.rounds.cutoff(self._open) <= step < self.rounds.end(self._open)
        if is_late and self._sealing is None:
            self._seal_ahead(place, opener)
        if self._sealing is not None:
            self._held_back.append(
                (step, rows, signals.copy() if hasattr(signals, "copy") else signals)
            )
            return
        self.feedback.report(step, rows, signals)
        if step + 1 == self.rounds.cutoff(self._open) == self.rounds.end(self._open):
            self.feedback.flush()  # The other ranks need not wait for whatever follows this epoch.

    def signals_at(self, step: int, trained: int, place: Place) -> str | None:
        """The snapshot for a step that is fetched when `trained` steps are finished."""
        number = self.rounds.of(step)
        if number not in self._states:
            self._settle(wait=True)
        if number not in self._states:
            self._warn_if_early(step)
            self.feedback.seal(*place)
            self._begin(number)
        first = self.rounds.of(trained - 1) if step % self.rounds.epoch_steps else number
        if len(self._states) > 1:
            kept = range(min(first, number), max(number, self._open) + 1)
            self._states = {at: state for at, state in self._states.items() if at in kept}
        signals: str | None = self._states[number]["signals"]
        return signals

    def stream(self, step: int, signals: str, place: Place, opener: Opener) -> BatchStream:
        """For the rest of the step's round: the one that was opened ahead, or else a new one."""
        ready = None
        if self._next_stream is not None and self._next_stream[0] == (step, place):
            (_, opening), self._next_stream = self._next_stream, None
            ready = opening.result()
        return ready or opener(self.rounds.rest(step), signals, place)

    def flush(self) -> None:
        self._settle(wait=True)
        self.feedback.flush()

    def state(self, trained: int, *, with_signals: bool) -> dict[str, Any]:
        number = max(min(self._states), min(self.rounds.of(trained - 1), max(self._states)))
        state = self._states[number] | {"epoch": number}
        if with_signals:
            self.flush()
            since = [each for at, each in sorted(self._states.items()) if at >= number]
            state["kept"] = self.feedback._read_back(since, self.rounds.step_rows)
        return state

    def __getstate__(self) -> dict[str, Any]:
        self.flush()
        return vars(self) | {"_next_stream": None}

    def _begin(self, number: int) -> None:
        if number != self._open + 1:
            self._states, self._next_stream = {}, None
        self._open, self._states[number] = number, self.feedback._state()
        held_back, self._held_back = self._held_back, []
        for report in held_back:
            self.feedback.report(*report)

    def _seal_ahead(self, place: Place, opener: Opener) -> None:
        sealing: Future[None] = Future()
        opening: Future[BatchStream | None] = Future()
        first = self.rounds.end(self._open)

        def seal_and_open() -> None:
            stream = None
            try:
                signals = self.feedback.seal(*place)
            except Exception as error:
                sealing.set_exception(error)
            else:
                sealing.set_result(None)
                # The fetch that needs the stream tries again, and raises.
                with contextlib.suppress(Error):
                    stream = opener(self.rounds.rest(first), signals, place) if signals else None
            finally:
                opening.set_result(stream)

        self._sealing, self._next_stream = sealing, ((first, place), opening)
        threading.Thread(target=seal_and_open, daemon=True).start()

    def _settle(self, *, wait: bool) -> None:
        if self._sealing is None or not (wait or self._sealing.done()):
            return
        failure, self._sealing = self._sealing.exception(), None
        if failure is not None:
            self._next_stream = None
            raise failure
        self._begin(self._open + 1)

    def _warn_if_early(self, step: int) -> None:
        is_early = self._last_reported is not None and self._last_reported + 1 < self.rounds.cutoff(
            self._open
        )
        if is_early and step % self.rounds.epoch_steps:
            warnings.warn(
                "a round began before the steps that it follows were reported, so the batches "
                "depend on the loader's read-ahead; keep num_workers times prefetch_factor at most "
                f"{self.rounds.end(self._open) - self.rounds.cutoff(self._open)} steps",
                stacklevel=2,
            )
