"""The methods of GRPOTrainer and RLOOTrainer that no callback can stand in for.

The trainer keeps its own loader, and so its epochs, workers and skipping on a resume. A loader runs
ahead of the rewards, so its prompts are replaced only when they are about to be rolled out.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from accelerate.utils import send_to_device

from varibatch._curriculum.curriculum import Curriculum
from varibatch.transformers import _checkpoints as checkpoints
from varibatch.transformers import _refusals as refusals
from varibatch.transformers._prompts.callback import CurriculumCallback

if TYPE_CHECKING:
    _Trainer = Any
else:
    _Trainer = object


class AttachedRewardTrainer(_Trainer):  # type: ignore[misc]
    """`attach` puts this above the trainer's own class."""

    _varibatch: CurriculumCallback
    _varibatch_loader: Any
    _varibatch_rewards: list[Any] | None = None

    @property
    def curriculum(self) -> Curriculum | None:
        """That of the latest `train()`, for its `estimates()`. None on all ranks but the first."""
        return self._varibatch.curriculum

    def train(self, *arguments: Any, **keywords: Any) -> Any:
        given = keywords | inspect.signature(super().train).bind(*arguments, **keywords).arguments
        refusals.check_trainer(self)
        refusals.check_run(self, given, self._varibatch.pool.dataset)
        with self._varibatch.training(checkpoints.find(self, given.get("resume_from_checkpoint"))):
            return super().train(*arguments, **keywords)

    def get_train_dataloader(self) -> Any:
        self._varibatch_loader = super().get_train_dataloader()
        return self._varibatch_loader

    def _get_train_sampler(self, dataset: Any = None) -> Any:
        return super()._get_train_sampler(range(self._varibatch.pool.size))

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        if not (self._varibatch.is_training and self.model.training):
            return super()._generate_and_score_completions(inputs)
        # A checkpoint may fall among the steps that one generation serves.
        repeats_last = self._step % (self.args.steps_per_generation * self.num_iterations) != 0
        rows = [x for x in self._varibatch.draw(repeats_last) for _ in range(self.num_generations)]
        share, loader = len(rows) // self.args.world_size, self._varibatch_loader
        own = rows[self.args.process_index * share :][:share]
        inputs = loader.collate_fn([loader.dataset[row] for row in own])
        self._varibatch_rewards = []
        try:
            inputs = send_to_device(inputs, self.args.device)
            outputs = super()._generate_and_score_completions(inputs)
            self._varibatch.report(self._varibatch_rewards)
        finally:
            self._varibatch_rewards = None
        return outputs

    def _calculate_rewards(self, *arguments: Any, **keywords: Any) -> Any:
        rewards = super()._calculate_rewards(*arguments, **keywords)
        if self._varibatch_rewards is not None:
            self._varibatch_rewards.append(rewards.clone())
        return rewards

    def save_model(self, output_dir: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if self._varibatch.is_training and (folder := checkpoints.being_saved(self, output_dir)):
            self._varibatch.save(folder)
        return super().save_model(output_dir, *arguments, **keywords)
