"""One rank's hold on a run at the server, which it opens again whenever the server has lost it."""

from __future__ import annotations

import contextlib
import copy
import logging
import os
import threading
import time
import uuid
from collections.abc import Iterable
from typing import Any, Callable, TypeVar

import grpc

from varibatch._connection.liveness import ends_within
from varibatch._connection.reader import Reader
from varibatch._connection.replicas import Connection, EndedEarly, Replica, Standing
from varibatch._datasets.upload import upload_once
from varibatch._errors import Error, NotFoundError, PreconditionError
from varibatch.v1 import curriculum_pb2 as pb

_log = logging.getLogger("varibatch")
_Result = TypeVar("_Result")
_SECONDS_IN_ONE_WAIT = 2.0
_SECONDS_BEFORE_WARNING = 60.0


def open_run(
    replica: Replica,
    header: pb.CurriculumHeader,
    history: Iterable[pb.StepRewards],
    patience: float,
) -> pb.OpenCurriculumResponse:
    def messages() -> Iterable[tuple[pb.OpenCurriculumRequest, float]]:
        yield pb.OpenCurriculumRequest(header=header), 0
        yield from ((pb.OpenCurriculumRequest(history=step), 0) for step in history)

    return upload_once(replica, "OpenCurriculum", messages(), pb.OpenCurriculumResponse, patience)


class Session:
    """Threads may share it. It joins the job on first use."""

    def __init__(
        self,
        connection: Connection,
        header: pb.CurriculumHeader,
        history: Iterable[pb.StepRewards],
        job: str,
        timeout: float,
    ) -> None:
        self._connection, self._timeout = connection, timeout
        self._header = copy.deepcopy(header)
        self._header.job, self._header.member = job, uuid.uuid4().hex
        self._opening = threading.Lock()
        self._open: tuple[Replica, pb.OpenRun] | None = None
        self._process = os.getpid()
        self.is_closed = False
        # By step: those that are whole, and this rank's reports for those that are not.
        self.history = {step.step: step for step in history}
        self.reports: dict[int, pb.ReportRewardsRequest] = {}

    def steps(self) -> list[pb.StepRewards]:
        return [step for _, step in sorted(self.history.copy().items())]

    def draw(self, step: int) -> list[int]:
        def attempt(replica: Replica, run: pb.OpenRun) -> list[int]:
            request, patience = pb.DrawPromptsRequest(run=run, step=step), self._connection.patience
            return list(replica.call("DrawPrompts", request, pb.DrawPromptsResponse, patience).rows)

        return self._on_run(attempt)

    def report(self, report: pb.ReportRewardsRequest) -> None:
        if self._send(report, 0):
            self.reports.setdefault(report.step, report)
            # The others need this report again if the server is lost, while this rank may be
            # waiting for them somewhere else.
            threading.Thread(
                target=self._await_quietly, args=(report.step,), name="varibatch", daemon=True
            ).start()

    def await_ranks(self, end: float) -> None:
        """Until the steps before `end` that this rank has reported are whole."""
        for step in sorted(self.reports.copy()):
            if step < end:
                self._await(step, _SECONDS_BEFORE_WARNING)

    def estimates(self, rows: int) -> list[pb.EstimatePromptsResponse]:
        def attempt(replica: Replica, run: pb.OpenRun) -> list[Any]:
            request, reply = pb.EstimatePromptsRequest(run=run), pb.EstimatePromptsResponse
            call = replica.start("unary_stream", "EstimatePrompts", request, reply)
            replies = Reader(call).rest(self._connection.patience, replica.start_check)
            if sum(len(each.visits) for each in replies) < rows:
                raise EndedEarly
            return replies

        return self._on_run(attempt)

    def close(self) -> None:
        self.is_closed, opened, self._open = True, self._open, None
        if opened is not None and os.getpid() == self._process:
            request = pb.CloseCurriculumRequest(run=opened[1], rank=self._header.rank)
            # Otherwise the server frees the run when it has been idle for long.
            with contextlib.suppress(grpc.RpcError, Error, ValueError):
                reply = pb.CloseCurriculumResponse
                ends_within(opened[0].start("unary_unary", "CloseCurriculum", request, reply), 1)

    def _send(self, report: pb.ReportRewardsRequest, wait: float) -> list[int]:
        """Returns the ranks that have yet to report the step."""

        def attempt(replica: Replica, run: pb.OpenRun) -> pb.ReportRewardsResponse:
            request = pb.ReportRewardsRequest(run=run, wait_seconds=wait)
            request.MergeFrom(report)
            patience = self._connection.patience
            return replica.call("ReportRewards", request, pb.ReportRewardsResponse, patience)

        reply = self._on_run(attempt)
        if reply.HasField("rewards"):
            self.history[report.step] = reply.rewards
            self.reports.pop(report.step, None)
        return list(reply.awaited_ranks)

    def _await(self, step: int, warn_after: float) -> None:
        began = time.monotonic()
        while (report := self.reports.get(step)) is not None and not self.is_closed:
            awaited = self._send(report, min(_SECONDS_IN_ONE_WAIT, self._timeout))
            late = f"rank {', '.join(map(str, awaited))} has not reported step {step}"
            if awaited and time.monotonic() - began >= self._timeout:
                raise PreconditionError(
                    f"{late} in {self._timeout:g} s. If it is slow, raise timeout; if it is lost, "
                    "resume every rank from one checkpoint. The ranks must have the same options, "
                    "checkpoint and server",
                    "REWARDS_MISSING",
                )
            if awaited and time.monotonic() - began >= warn_after:
                _log.warning("%s; waiting up to %g s", late, self._timeout)
                warn_after = self._timeout

    def _await_quietly(self, step: int) -> None:
        # Whoever needs the step asks again, and meets the failure. A closed channel is no Error.
        with contextlib.suppress(Error, ValueError):
            self._await(step, self._timeout)

    def _on_run(self, call: Callable[[Replica, pb.OpenRun], _Result]) -> _Result:
        lost: pb.OpenRun | None = None
        used = lost

        def attempt(replica: Replica) -> _Result:
            nonlocal used
            used = self._run_at(replica, lost)
            return call(replica, used)

        while True:
            standing = Standing.CONTINUING if self.history else Standing.NEW
            try:
                return self._connection.retry(attempt, standing)
            except NotFoundError as error:
                if error.reason != "RUN_NOT_FOUND":
                    raise
                lost = used

    def _run_at(self, replica: Replica, lost: pb.OpenRun | None) -> pb.OpenRun:
        with self._opening:
            if self.is_closed:
                raise PreconditionError("the curriculum has been closed or reloaded", "CLOSED")
            if self._open is None or self._open[0] is not replica or self._open[1] is lost:
                reply = open_run(replica, self._header, self.steps(), self._connection.patience)
                self._open = replica, reply.run
            return self._open[1]
