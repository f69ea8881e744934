"""Draws each generation's prompts, and reports their rewards.

The trainer gathers all ranks' rewards, so rank 0 alone holds the curriculum and needs a server.
"""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Callable, TypeVar

import numpy as np
from transformers import TrainerCallback

from varibatch._client import Client
from varibatch._curriculum.curriculum import Curriculum
from varibatch._errors import InvalidArgumentError
from varibatch._streams.stream import Batch
from varibatch.transformers import _messages as messages
from varibatch.transformers._prompts import checkpoints
from varibatch.transformers._prompts.features import hidden_features
from varibatch.transformers._prompts.pool import PromptPool
from varibatch.transformers._prompts.rewards import have_gradients, total_rewards
from varibatch.transformers._ranks import failing_together, gather
from varibatch.transformers._server import own_client

_Result = TypeVar("_Result")


class CurriculumCallback(TrainerCallback):  # type: ignore[misc,unused-ignore]
    def __init__(
        self, trainer: Any, pool: PromptPool, client: Client | None, allow_plan_change: bool
    ) -> None:
        self._trainer, self.pool, self._allow_plan_change = trainer, pool, allow_plan_change
        self._is_local, self._is_first_rank = client is None, trainer.args.process_index == 0
        self.curriculum: Curriculum | None = None
        self._saved: checkpoints.Saved | None = None
        self._batch: Batch | None = None  # Whose rewards are due.
        self._last_rows: list[int] = []
        self._since_entry: Counter[str] = Counter()
        self._in_run: Counter[str] = Counter()
        self._totals: dict[str, int] = {}
        self._for_this_run = contextlib.ExitStack()
        self.is_training = False
        with failing_together():
            if self._is_first_rank:
                self._client = client or own_client(self)
                # Refuses bad options now, and not after the pass over the prompts.
                self._open()

    @property
    def prompts_in_step(self) -> int:
        return int(self._trainer.args.generation_batch_size // self._trainer.num_generations)

    @contextlib.contextmanager
    def training(self, resumed: Path | None) -> Iterator[None]:
        self._saved, self._batch = None, None
        self._since_entry, self._in_run = Counter(), Counter()
        with failing_together():
            if resumed is not None and self._is_first_rank:
                self._saved = checkpoints.read(resumed, self.pool.digest, self._allow_plan_change)
        self.is_training = True
        try:
            with self._for_this_run:
                yield
        finally:
            self.is_training = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """Only now is the model on its device, and sharded."""
        pool, saved = self.pool, self._saved
        if pool.uses_policy:
            if saved is not None and saved.features is not None:
                pool.use_features(saved.features)
            if gather(pool.upload.features is None)[0]:
                pool.use_features(hidden_features(self._trainer, pool.texts))
        with failing_together():
            if self._is_first_rank:
                curriculum = self._open()
                self._for_this_run.enter_context(pool.upload.kept_alive(self._client))
                if saved is not None:
                    self._call(lambda: curriculum.load_state_dict(saved.curriculum))
                self._last_rows = [] if saved is None else saved.last_rows
                messages.say(
                    f"attach chooses the {self.prompts_in_step} prompts of each generation by "
                    f"{pool.clues}. Prompts whose rollouts differ in reward come more often."
                )

    def draw(self, repeats_last: bool) -> list[int]:
        """Every rank calls it, and gets all of a generation's prompts."""
        with failing_together():
            self._batch = None
            if self.curriculum and not (
                repeats_last and len(self._last_rows) == self.prompts_in_step
            ):
                self._batch = self._call(self.curriculum.draw)
                self._last_rows = self._batch.indices.tolist()
        return gather(self._last_rows)[0]

    def report(self, rewards_by_function: list[Any]) -> None:
        """Every rank calls it, with what each call of the reward functions gave."""
        curriculum, batch = self.curriculum, self._batch
        if [len(x) for x in rewards_by_function] != [self._trainer.args.generation_batch_size]:
            raise InvalidArgumentError(
                "this trainer does not score each generation's prompts once, so attach cannot tell "
                "whose rewards these are; use varibatch.Curriculum in its own loop"
            )
        rewards = total_rewards(self._trainer, rewards_by_function[0])
        with failing_together():
            if curriculum and batch:
                self._call(lambda: curriculum.report(batch, rewards))
            if curriculum:
                self._totals = {"prompts_seen": curriculum.seen}
        self._totals = gather(self._totals)[0]
        self._add(
            groups=len(rewards),
            with_gradient=int(have_gradients(rewards).sum()),
            left_out=int(np.count_nonzero(~np.isfinite(rewards))),
        )

    def save(self, folder: Path) -> None:
        with failing_together():
            if self.curriculum:
                features = self.pool.upload.features if self.pool.uses_policy else None
                state = self.curriculum.state_dict()
                checkpoints.write(
                    folder, checkpoints.Saved(state, self.pool.digest, self._last_rows, features)
                )

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        """An entry of the loss covers the generations since the last, and the summary the run."""
        figures = {}
        if "loss" in logs:
            figures, self._since_entry = self._figures(self._since_entry, "varibatch_"), Counter()
        elif "train_runtime" in logs:
            figures = self._figures(self._in_run, "train_varibatch_")
        logs.update(figures)
        if figures:
            state.log_history[-1].update(figures)

    def _figures(self, counts: Mapping[str, int], prefix: str) -> dict[str, float]:
        if not counts["groups"]:
            return {}
        figures = {
            "groups_with_gradient": counts["with_gradient"] / counts["groups"],
            **self._totals,
            "rewards_left_out": counts["left_out"],
            "wait_seconds": counts["nanoseconds"] / 1e9,
        }
        return {prefix + name: round(value, 4) for name, value in figures.items()}

    def _open(self) -> Curriculum:
        if self.curriculum:
            self.curriculum.close()
        args, upload = self._trainer.args, self.pool.upload
        options = {"seed": args.seed if args.data_seed is None else args.data_seed} | upload.options
        self.curriculum = self._call(
            lambda: Curriculum(
                self._client,
                upload.name,
                self.prompts_in_step,
                allow_plan_change=self._allow_plan_change,
                **options,
            )
        )
        return self.curriculum

    def _call(self, request: Callable[[], _Result]) -> _Result:
        began = time.perf_counter_ns()
        with messages.in_the_trainers_terms({}, self._is_local, messages.PROMPTS_IN_STEP):
            result = self.pool.upload.retrying(self._client, request)
        self._add(nanoseconds=time.perf_counter_ns() - began)
        return result

    def _add(self, **counts: int) -> None:
        self._since_entry.update(counts)
        self._in_run.update(counts)
