"""Reports a training run's signals in the background, and turns them into snapshots."""

from __future__ import annotations

import itertools
import logging
import math
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from varibatch._arrays import CHUNK_BYTES, invalid_data, to_numbers, to_rows
from varibatch._client import Client
from varibatch._errors import Error, InvalidArgumentError, LimitError
from varibatch._feedback import kept
from varibatch._spec import build, to_signal_kind
from varibatch.v1 import signals_pb2 as pb

_log = logging.getLogger("varibatch")

# The server syncs each call to disk, so a call carries many steps.
_SECONDS_TO_GATHER = 0.25
_MOST_UNSENT_BYTES = 256 << 20
_BYTES_PER_ROW_AND_STEP = 16
_SECONDS_FOR_OTHER_RANKS = 5.0
# Version 1 is of runs on the first algorithms. Versions 1 and 2 name their signals, and lack them.
_STATE_VERSION = 3


class Pending(NamedTuple):
    """Signals that a device is still computing. Only the thread that sends them waits for it."""

    shape: tuple[int, int]
    fetch: Callable[[], NDArray[np.float32]]


class _Report(NamedTuple):
    step: int
    rows: list[int]
    signals: NDArray[np.float32] | Pending


class Feedback:
    """One rank's side of a run whose batches follow the signals of the round before.

    Stream a round with `signals=feedback.signals`, `report` each step, then `seal`. The snapshots
    live on the client's first replica.

    Args:
        job: Names the run: the same on all ranks, and new for each run. One rank needs none.
        signals: The snapshot to begin with. Default: none, so features and labels decide.
        kind: "gradient" for herded_epochs, or "embedding" for neighbors.
    """

    signals: str | None
    """The snapshot for the current round's batches."""
    refused: int
    """How many steps' reports could not be used."""
    lost_rows: int
    """How many reported rows, of all ranks, the server had lost when their round was sealed."""

    def __init__(
        self,
        client: Client,
        dataset: str,
        *,
        job: str | None = None,
        signals: str | None = None,
        kind: str = "gradient",
    ) -> None:
        self._kind, self._kind_on_wire = kind, to_signal_kind(kind)
        self.signals = signals or None
        self.refused = self.lost_rows = 0
        self._accepted_rows = 0
        self._is_admitted = False
        self._turned_away: Error | None = None  # Why the server did not admit the job.
        self._client = client._first_replica()
        self._dataset = dataset
        self._job = job or uuid.uuid4().hex
        self._is_named = bool(job)
        self._round = 0
        self._last_step: int | None = None  # That this rank has reported in the round.
        self._has_warned = False
        self._lock = threading.Lock()
        self._hurry = threading.Event()
        self._unsent: list[_Report] = []
        self._unsent_bytes = 0
        self._sender: threading.Thread | None = None

    def report(self, step: int, rows: ArrayLike, signals: Any) -> None:
        """Queues each row's signal, and returns at once.

        A gradient is that of the row's own loss, at the model's outputs. A report that the server
        refuses is logged and left out; its rows keep their old signals.
        """
        numbers = to_rows(rows, "rows")
        values = signals if isinstance(signals, Pending) else to_numbers(signals, "signals", "<f4")
        if values.shape[:1] != (len(numbers),) or 0 in values.shape:
            raise invalid_data(
                f"signals have shape {values.shape} but the batch has {len(numbers)} rows; "
                "give one signal for each row"
            )
        if not isinstance(values, Pending):
            values = values.reshape(len(numbers), -1).copy()
        if self._unsent_bytes > _MOST_UNSENT_BYTES:
            self.flush()
        self._last_step = int(step)
        with self._lock:
            self._unsent.append(_Report(int(step), numbers, values))
            self._unsent_bytes += 4 * math.prod(values.shape)
            if self._sender is None:
                self._sender = threading.Thread(target=self._send_all, daemon=True)
                self._sender.start()

    def flush(self) -> None:
        """Waits until the server has every report so far."""
        if (sender := self._sender) is not None:
            self._hurry.set()
            sender.join()
            self._hurry.clear()

    def seal(self, rank: int = 0, world_size: int = 1, *, timeout: float = 60) -> str | None:
        """Ends the round, waits `timeout` at most for the other ranks, and returns `signals`."""
        if world_size > 1 and not self._is_named:
            raise InvalidArgumentError("several ranks need a job name that they share")
        self.flush()
        request = build(
            pb.SealSignalsRequest,
            round=self._current_round(),
            rank=rank,
            world_size=world_size,
            timeout_seconds=timeout,
            accepted_rows=self._accepted_rows,
        )
        reply = self._client._connection.call(
            "SealSignals", request, pb.SealSignalsResponse, computes=True
        )
        if reply.timed_out:
            _log.warning("some ranks did not finish the round; going on with the others' signals")
        if reply.lost_rows:
            self.lost_rows += reply.lost_rows
            _log.warning(
                "the server has lost the signals of %d reported rows, which keep their old ones; "
                "give it a --state-dir, and see its log",
                reply.lost_rows,
            )
        self.signals = reply.signals or None
        self._accepted_rows, self._last_step = 0, None
        self._round += 1
        self._has_warned = False
        return self.signals

    def state_dict(self) -> dict[str, Any]:
        """Flushes, and returns what a checkpoint needs, with the signals that the server has.

        On several ranks, let all of them flush first.
        """
        self.flush()
        return self._state() | {"kept": self._read_back([self._state()])}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._restore(state)
        # A loop by hand names no plan id, so the server cannot tell it.
        if state["version"] == 1 and self._kind == "gradient":
            _log.warning(
                "this run began with an earlier algorithm of herded_epochs, so from here on it "
                "gets other batches than it would have; this epoch may repeat or miss some rows"
            )

    def _state(self) -> dict[str, Any]:
        place = {"job": self._job, "round": self._round, "signals": self.signals}
        return {"version": _STATE_VERSION, **place}

    def _read_back(self, states: Sequence[Mapping[str, Any]], step_rows: int = 0) -> dict[str, Any]:
        """The signals of the rounds that began in `states`, the last of which is this one.

        Other ranks may still be sending their share of the last step's `step_rows`.
        """
        rounds = [self._round_of(state) for state in states]
        added = [kept.read(self._client, each) for each in rounds]
        deadline = time.monotonic() + _SECONDS_FOR_OTHER_RANKS
        while (step := self._last_step) is not None and not added[-1].is_sealed:
            if not 0 < added[-1].rows_at(step) < step_rows:
                break
            if time.monotonic() > deadline:
                _log.warning("this checkpoint lacks some ranks' signals of step %d", step)
                break
            time.sleep(_SECONDS_TO_GATHER)
            added[-1] = kept.read(self._client, rounds[-1])
        base = kept.read(self._client, rounds[0], base=True)
        return kept.pack(self._client.describe(self._dataset).content_id, base, added)

    def _restore(self, state: Mapping[str, Any]) -> None:
        is_known = state.get("version") in range(1, _STATE_VERSION + 1)
        if not is_known or not {"job", "round", "signals"} <= state.keys():
            raise InvalidArgumentError(
                f"this is not a Feedback's state of version 1 to {_STATE_VERSION}; pass what "
                "state_dict() returned, or upgrade varibatch"
            )
        self.flush()
        self._job, self._round, self.signals = state["job"], state["round"], state["signals"]
        self._is_named = True
        self._accepted_rows, self._last_step = 0, None
        # Other data has other rows. Whoever then asks for the snapshot hears that it is gone.
        signals = state.get("kept")
        if signals and signals["content_id"] == self._client.describe(self._dataset).content_id:
            kept.restore(self._client, self._current_round(), signals)

    def __getstate__(self) -> tuple[Client, str, dict[str, Any]]:
        self.flush()
        return self._client, self._dataset, self._state() | {"kind": self._kind}

    def __setstate__(self, state: tuple[Client, str, dict[str, Any]]) -> None:
        Feedback.__init__(self, *state[:2], kind=state[2]["kind"])
        self.load_state_dict(state[2])

    def _current_round(self) -> pb.FeedbackRound:
        return self._round_of(self._state())

    def _round_of(self, state: Mapping[str, Any]) -> pb.FeedbackRound:
        return pb.FeedbackRound(
            dataset=self._dataset,
            job=state["job"],
            epoch=state["round"],
            base_signals=state["signals"],
        )

    def _send_all(self) -> None:
        while True:
            self._hurry.wait(_SECONDS_TO_GATHER)
            with self._lock:
                reports, self._unsent, self._unsent_bytes = self._unsent, [], 0
                if not reports:
                    self._sender = None
                    return
            for _, alike in itertools.groupby(reports, lambda report: report.signals.shape[1]):
                self._send(list(alike))

    def _send(self, reports: list[_Report]) -> None:
        try:
            self._call(reports)
        except (Error, ValueError) as error:
            if isinstance(error, ValueError) and len(reports) > 1:
                # A call is refused whole, so find the steps at fault.
                self._send(reports[: len(reports) // 2])
                self._send(reports[len(reports) // 2 :])
                return
            self.refused += len(reports)
            if getattr(error, "reason", "") == "LIMIT_EXCEEDED" and not self._is_admitted:
                self._turned_away = LimitError(str(error), "LIMIT_EXCEEDED")
            if not self._has_warned:
                self._has_warned = True
                _log.warning("the signals of step %d are left out: %s", reports[0].step, error)

    def _call(self, reports: list[_Report]) -> None:
        rows = [row for report in reports for row in report.rows]
        steps = [report.step for report in reports for _ in report.rows]
        signals = np.concatenate(
            [each.fetch() if isinstance(each, Pending) else each for *_, each in reports]
        )
        at_once = max(1, CHUNK_BYTES // (signals[0].nbytes + _BYTES_PER_ROW_AND_STEP))
        for first in range(0, len(rows), at_once):
            part = slice(first, first + at_once)
            request = pb.ReportSignalsRequest(
                round=self._current_round(),
                columns=signals.shape[1],
                kind=self._kind_on_wire,
                rows=rows[part],
                steps=steps[part],
                values=signals[part].tobytes(),
            )
            reply = self._client._connection.call(
                "ReportSignals", request, pb.ReportSignalsResponse, computes=True
            )
            self._accepted_rows += reply.accepted_rows
            self._is_admitted = True
