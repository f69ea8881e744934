"""Where a sampler's batches come from: its plan, and the streams that it opens."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from varibatch._client import Client
from varibatch._errors import PlanChangedError, UnavailableError
from varibatch._feedback.steering import Place
from varibatch._ranks import find_rank
from varibatch._results import Plan
from varibatch._spec import SamplerOptions, make_spec
from varibatch._streams import history
from varibatch._streams.stream import BatchStream
from varibatch.torch._fork import blame_fork


class Source:
    """A sampler's arguments, and the plan that they come to at the present world size."""

    def __init__(
        self,
        client: Client,
        dataset: str,
        options: SamplerOptions,
        *,
        global_size: int | None,
        rank_size: int | None,
        place: Place | None,
        allow_plan_change: bool,
    ) -> None:
        self.client, self.dataset, self.options = client, dataset, options
        self.given_place = place
        self.trainer_place: Place | None = None
        self.allow_plan_change = allow_plan_change
        self._global_size, self._rank_size = global_size, rank_size or 0
        self._plan: Plan | None = None
        self._planned_for: object = None
        self._history: str | None = None  # With the plan in hand as its last segment.

    @property
    def place(self) -> Place:
        return self.given_place or self.trainer_place or find_rank()

    @property
    def plan(self) -> Plan:
        """Asks the server again if the world size or the parts have changed."""
        if self._plan is None or self._plan.options["batch_size"] != self._batch_size():
            return self.ask_for_plan(None)
        if self._planned_for != self._cut():
            return self.ask_for_plan(self._plan.plan_id)
        return self._plan

    @property
    def history(self) -> str:
        """For a checkpoint: the run's earlier plans, and this one."""
        plan = self.plan
        if self._history is None:
            spec = make_spec(
                self._batch_size(), self.options, self.client._row_counter(self.dataset)
            )
            self._history = history.with_plan(spec, plan.plan_id, plan.rows, plan.steps_per_epoch)
        return self._history

    def ask_for_plan(
        self, resumed_id: str | None, step: int = 0, *, strictly: bool = False
    ) -> Plan:
        cut = self._cut()
        with self._naming_forks():
            stream = self.client.batches(
                self.dataset,
                self._batch_size(),
                start=step,
                count=0,
                world_size=cut[0],
                plan_id=resumed_id,
                allow_plan_change=self.allow_plan_change and not strictly,
                **self.options,
            )
        stream.close()
        self._planned_for = cut
        return self._follow(stream.plan)

    def resume(self, plan_id: str, step: int, saved: str | None, had_signals: bool) -> None:
        """Goes on with the saved plan, or else, if it may, with the rows that that left."""
        before = self.options.get("history")
        try:
            self.options["history"] = saved and history.before_last(saved)
            self.ask_for_plan(plan_id, step, strictly=saved is not None)
        except PlanChangedError:
            if saved is None or not self.allow_plan_change:
                self.options["history"] = before
                raise
            self.options["history"] = history.ended(saved, step, had_signals=had_signals)
            self.ask_for_plan(plan_id, step)

    def change_options(self, changes: SamplerOptions) -> None:
        self.options.update(changes)
        self._plan = self._history = None

    def open(self, step: int, place: Place) -> BatchStream:
        """From `step` on, without end."""
        stream = self._open(self.client, step, None, place, self.plan.plan_id, self.options)
        self._follow(stream.plan)
        return stream

    def open_round(self, steps: range, signals: str, place: Place) -> BatchStream:
        """A snapshot changes the plan's id, so only the data's id can be checked."""
        options: SamplerOptions = {**self.options, "signals": signals}
        client = self.client._first_replica()
        stream = self._open(client, steps.start, len(steps), place, None, options)
        if stream.plan.content_id != self.plan.content_id and not self.allow_plan_change:
            raise PlanChangedError(
                "the dataset was replaced; restore it, or pass allow_plan_change=True",
                "PLAN_CHANGED",
            )
        return stream

    def _follow(self, plan: Plan) -> Plan:
        if self._plan is None or plan.plan_id != self._plan.plan_id:
            self._history = None
        self._plan = plan
        return plan

    @contextlib.contextmanager
    def _naming_forks(self) -> Iterator[None]:
        try:
            yield
        except UnavailableError as error:
            blame_fork(error, self.client)
            raise

    def _open(
        self,
        client: Client,
        start: int,
        count: int | None,
        place: Place,
        plan_id: str | None,
        options: SamplerOptions,
    ) -> BatchStream:
        with self._naming_forks():
            return client.batches(
                self.dataset,
                self.plan.options["batch_size"],
                start=start,
                count=count,
                rank=place.rank,
                world_size=place.world_size,
                plan_id=plan_id,
                allow_plan_change=self.allow_plan_change,
                **options,
            )

    def _batch_size(self) -> int:
        if self._global_size is not None:
            return self._global_size
        return self._rank_size * self.place.world_size

    def _cut(self) -> tuple[int, int | None]:
        """The world size and the parts that were asked for. Only a plan with parts needs the first,
        which may be unknown until a pass begins."""
        parts = self.options.get("micro_batches")
        is_uncut = not (parts or self.options.get("max_tokens") or self.options.get("pack"))
        return 1 if is_uncut else self.place.world_size, parts
