"""A stream of batches that resumes by itself."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from varibatch._connection.reader import Reader
from varibatch._connection.replicas import Connection, EndedEarly, Replica, Standing
from varibatch._progress import ProgressBar
from varibatch._results import Plan, to_plan
from varibatch._streams import history
from varibatch._streams.target import TargetSender
from varibatch.v1 import service_pb2 as pb

_log = logging.getLogger("varibatch")
# A server that is computing may be silent for a second.
_LEAST_PATIENCE = 2.0


@dataclass(eq=False)
class Batch:
    """One rank's part of one step. The loss to use is `mean(weights * loss_per_row)`."""

    step: int
    indices: NDArray[np.int64]
    weights: NDArray[np.float32]
    filled: int
    """How many rows of the global batch were added because the method could not supply them."""
    mmd: float | None
    """The global batch's MMD to the target, if it was asked for."""

    # Not a field, so that a Batch is made and unpacked with five.
    _parts = cast("Sequence[Batch]", ())

    @property
    def parts(self) -> list[Batch]:
        """The micro-batches, or else this batch alone. The step's loss is the mean of theirs."""
        return list(self._parts or [self])


class BatchStream:
    """An iterator of batches, in order of step. `Client.batches` makes one.

    After a broken connection it continues at the first step not delivered, on any replica that has
    the same plan. It also does so if it is used again after an error. One thread may use it.
    """

    plan: Plan

    def __init__(
        self,
        connection: Connection,
        request: pb.StreamBatchesRequest,
        target: TargetSender,
        progress: bool | None,
    ) -> None:
        self._connection = connection
        self._target = target
        self._request = request  # Always asks for what has not arrived yet.
        self._progress = progress
        self._reader: Reader | None = None
        self._arrived: Iterator[Batch] = iter(())
        self._wants_mmd = request.report_mmd
        continues = request.start_step > 0 or request.plan_id
        connection.retry(self._open, Standing.CONTINUING if continues else Standing.NEW)

    def __iter__(self) -> BatchStream:
        return self

    def __next__(self) -> Batch:
        while (batch := next(self._arrived, None)) is None:
            if self._request.HasField("count") and self._request.count == 0:
                self._hang_up()
                raise StopIteration
            self._connection.retry(self._receive, Standing.BEGUN)
        return batch

    def history(self, step: int) -> str | None:
        """What the run has had once it has trained on the steps before `step`.

        Give it as `history=` to a stream that starts there with other options or more rows.
        """
        return history.ended(self._open_history(), step)

    def close(self) -> None:
        """Ends the stream. Dropping the last reference to it does the same."""
        self._request.count = 0
        self._arrived = iter(())
        self._hang_up()

    def __enter__(self) -> BatchStream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_history(self) -> str:
        plan = self.plan
        return history.with_plan(self._request.spec, plan.plan_id, plan.rows, plan.steps_per_epoch)

    def _open(self, replica: Replica) -> None:
        self._target.send(replica, self._request, lambda request: self._start(replica, request))

    def _start(self, replica: Replica, request: pb.StreamBatchesRequest) -> None:
        response = pb.StreamBatchesResponse
        self._reader = Reader(replica.start("unary_stream", "StreamBatches", request, response))
        with ProgressBar(self._progress) as bar:
            while not (message := self._read()).HasField("plan"):
                bar.update(message.progress.stage, message.progress.fraction)
        self.plan = to_plan(message.plan)
        for warning in self.plan.warnings:
            _log.warning("%s", warning)
        self._request.plan_id = self.plan.plan_id

    def _receive(self, replica: Replica) -> None:
        if self._reader is None:
            self._open(replica)
        batches = self._read().batches
        # All at once: between training steps the caches are cold, and each would cost far more.
        self._arrived = iter([self._decode(batch) for batch in batches])
        self._request.start_step += len(batches)
        if self._request.HasField("count"):
            self._request.count -= len(batches)

    def _decode(self, batch: pb.Batch) -> Batch:
        whole = Batch(
            batch.step,
            np.array(batch.indices, np.int64),
            np.array(batch.weights, np.float32),
            batch.filled,
            batch.mmd if self._wants_mmd else None,
        )
        if parts := batch.parts:
            whole._parts = [
                Batch(
                    whole.step,
                    np.array(part.indices, np.int64),
                    np.array(part.weights, np.float32),
                    whole.filled,
                    whole.mmd,
                )
                for part in parts
            ]
        return whole

    def _read(self) -> pb.StreamBatchesResponse:
        assert self._reader is not None
        try:
            message: pb.StreamBatchesResponse | None = self._reader.next(
                max(self._connection.patience, _LEAST_PATIENCE)
            )
            if message is None:
                raise EndedEarly
        except BaseException:
            self._hang_up()
            raise
        return message

    def _hang_up(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None
