"""The loop's side of a curriculum: which step comes next, and what it may wait for."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import math
import threading
import uuid
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varibatch._client import Client
from varibatch._curriculum import checkpoint
from varibatch._curriculum.estimates import Estimates, to_estimates
from varibatch._curriculum.rewards import check_repeats, make_report
from varibatch._curriculum.session import Session, open_run
from varibatch._errors import InvalidArgumentError, PlanChangedError, PreconditionError
from varibatch._feedback.steering import Place
from varibatch._ranks import is_whole_job, shared_job_name
from varibatch._rows import make_subset
from varibatch._spec import build, make_mix
from varibatch._streams.stream import Batch
from varibatch.v1 import curriculum_pb2 as pb

_log = logging.getLogger("varibatch")


class Curriculum:
    """Draws the prompts that are likely to teach, and learns which those are from their rewards.

    It changes the distribution of prompts on purpose. One thread may draw while others report.

    Args:
        dataset: The prompts' features and attributes on the server. It may have no features.
        batch_size: The prompts in a step, over all ranks.
        lag: How many steps may be drawn ahead of the reports. Batch t depends on the rewards of the
            steps before t - lag, and on no others.
        rows, mix_by, mix: A split and a mixture, as for `Client.batches`.
        attributes: Those that may say how hard a prompt is. Default: all, and the labels.
        job: The name under which ranks meet. Only ranks without torch.distributed need one, and
            only if another job on their server has the same options at the same time.
        timeout: Seconds to wait for the rewards of other ranks or threads.
        allow_plan_change: Go on from a state that had other options, or fewer prompts.
    """

    def __init__(
        self,
        client: Client,
        dataset: str,
        batch_size: int,
        *,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        lag: int = 0,
        rows: ArrayLike | None = None,
        mix_by: str | None = None,
        mix: Mapping[Any, float] | None = None,
        attributes: str | Sequence[str] | None = None,
        job: str | None = None,
        timeout: float = 600.0,
        allow_plan_change: bool = False,
    ) -> None:
        if not timeout > 0:
            raise InvalidArgumentError(f"timeout is {timeout}; it must be above 0")
        # Ranks meet on one server.
        client = client if world_size == 1 else client._first_replica()
        self._rows = client.describe(dataset).rows
        spec = build(
            pb.CurriculumSpec,
            batch_size=batch_size,
            seed=seed,
            lag=lag,
            rows=None if rows is None else make_subset(rows, lambda: self._rows),
            mix_by=mix_by,
            mix=None if mix is None else make_mix(mix),
            attributes=attributes,
        )
        header = self._header = build(
            pb.CurriculumHeader, dataset=dataset, spec=spec, rank=rank, world_size=world_size
        )
        connection = self._connection = client._connection
        plan = connection.retry(lambda replica: open_run(replica, header, (), connection.patience))
        header.plan_id = plan.plan_id
        self._job, self._timeout, self._allow_plan_change = job, timeout, allow_plan_change
        self._drawing, self._reported = threading.Lock(), threading.Condition()
        self._has_warned = False
        self._begin([], "")

    @property
    def step(self) -> int:
        """The step that `draw` gives next."""
        step = self._next
        while step in self._session.history:
            step += 1
        return step

    @property
    def seen(self) -> int:
        """How many different prompts the steps that are reported in full have had."""
        self._count()
        return int(np.count_nonzero(self._is_seen))

    @property
    def left_out(self) -> int:
        """How many of those steps' rewards were missing or not finite."""
        self._count()
        return self._left_out

    def draw(self, *, wait: bool = False) -> Batch:
        """This rank's prompts for the next step. It waits for other ranks' rewards.

        If a report of this rank's own is overdue it raises, unless it is to `wait` for the thread
        that makes it.
        """
        with self._drawing:
            session, step = self._session, self.step
            end = step - self._header.spec.lag
            with self._reported:
                timeout = self._timeout if wait else 0
                self._reported.wait_for(lambda: session.is_closed or self._owed() >= end, timeout)
                owed = self._owed()
            if owed < end and not session.is_closed:
                raise PreconditionError(
                    f"step {step} depends on the rewards of step {owed}, which has not been "
                    f"reported; report it first, or use a lag above {self._header.spec.lag}",
                    "REWARDS_MISSING",
                )
            session.await_ranks(end)
            rows = session.draw(step)[self._header.rank :: self._header.world_size]
            self._next = step + 1
        return Batch(step, np.array(rows, np.int64), np.ones(len(rows), np.float32), 0, None)

    def report(self, batch: Batch, rewards: Any) -> None:
        """Gives a row of rewards for each of `batch.indices`. Higher is better.

        The rows may differ in length. None, NaN and infinity are left out. Batches may be reported
        in any order, and repeating a report changes nothing.
        """
        session, size = self._session, self._header.spec.batch_size // self._header.world_size
        if np.shape(getattr(batch, "indices", ())) != (size,):
            raise InvalidArgumentError(f"give report the batch of {size} prompts that draw gave")
        report = make_report(batch.step, batch.indices, rewards)
        if report.step in session.history:
            check_repeats(report, session.history[report.step])
            return
        session.report(report)
        with self._reported:
            self._reported.notify_all()
        if not self._has_warned and not np.isfinite(report.rewards).all():
            self._has_warned = True
            _log.warning("step %d has rewards that are missing or not finite; such are left out",
                         report.step)  # fmt: skip

    def estimates(self) -> Estimates:
        """What the rewards so far say of each row of the dataset."""
        self._session.await_ranks(math.inf)
        return to_estimates(self._session.estimates(self._rows), self.left_out)

    def state_dict(self) -> dict[str, Any]:
        """Every step that has been reported. One rank's state resumes the run on any ranks."""
        self._session.await_ranks(math.inf)
        return checkpoint.write(self._header.plan_id, self._header.spec, self._session.steps())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Every rank calls it. Steps that had been drawn but not reported are drawn again."""
        saved = checkpoint.read(state)
        history = list(saved.history)
        if saved.plan_id != self._header.plan_id:
            changed = checkpoint.what_changed(state, self._header.spec)
            if not self._allow_plan_change:
                raise PlanChangedError(
                    f"the state was saved with {changed}; restore that, or give "
                    "allow_plan_change=True to go on from what it has learnt",
                    "PLAN_CHANGED",
                )
            # A step that was reported out of turn would now have other prompts.
            history = [each for number, each in enumerate(history) if each.step == number]
            _log.warning(
                "the state was saved with %s; from step %d the run goes on with what it has learnt "
                "of each row number", changed, len(history),
            )  # fmt: skip
        self.close()
        with self._drawing:
            self._begin(history, state["sha256"])

    def close(self) -> None:
        """Lets the server free the run. Its state can still be saved."""
        self._session.close()
        self._finalizer.detach()
        with self._reported:
            self._reported.notify_all()

    def __enter__(self) -> Curriculum:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, history: list[pb.StepRewards], state_id: str) -> None:
        job = self._job or _job_name(self._header, state_id)
        self._session = Session(self._connection, self._header, history, job, self._timeout)
        # The collector may run within gRPC's own threads, where a call must not wait.
        closer = threading.Thread(target=self._session.close, name="varibatch", daemon=True)
        self._finalizer = weakref.finalize(self, _start, closer)
        self._finalizer.atexit = False
        self._next = self._first_owed = self._left_out = 0
        self._is_seen, self._counted = np.zeros(self._rows, bool), set[int]()

    def _owed(self) -> int:
        """The first step that this rank has not reported."""
        session = self._session
        # In this order, since a step leaves the one after it has entered the other.
        while self._first_owed in session.reports or self._first_owed in session.history:
            self._first_owed += 1
        return self._first_owed

    def _count(self) -> None:
        with self._reported:
            history = self._session.history.copy()
            for step in history.keys() - self._counted:
                rows = np.array(history[step].rows)
                self._is_seen[rows[rows < self._rows]] = True
                self._left_out += sum(history[step].left_out)
                self._counted.add(step)


def _job_name(header: pb.CurriculumHeader, state_id: str) -> str:
    if header.world_size == 1:
        return uuid.uuid4().hex
    if is_whole_job(Place(header.rank, header.world_size)):
        return shared_job_name("curriculum", header.world_size)
    # The server tells two jobs of one name apart, and stops the older.
    return hashlib.sha256(f"{header.plan_id}/{header.world_size}/{state_id}".encode()).hexdigest()


def _start(thread: threading.Thread) -> None:
    with contextlib.suppress(RuntimeError):  # The interpreter is ending.
        thread.start()
