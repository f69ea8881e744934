"""One reward for each rollout, from those of a trainer's reward functions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def total_rewards(trainer: Any, by_function: Any) -> NDArray[np.float64]:
    """A row for each prompt. They differ within it where the trainer finds an advantage.

    RLOO's penalty on divergence is left out, since it says nothing of the prompt.
    """
    weights = trainer.reward_weights.cpu().double().numpy()
    values = by_function.detach().cpu().double().numpy()
    values = values.reshape(-1, trainer.num_generations, len(weights))
    is_given = ~np.isnan(values)
    with np.errstate(invalid="ignore"):  # An infinite reward is left out.
        values = np.where(is_given, values, 0)
        if getattr(trainer, "multi_objective_aggregation", None) == "normalize_then_sum":
            counts = np.maximum(is_given.sum(1, keepdims=True), 1)
            means = values.sum(1, keepdims=True) / counts
            offsets = np.where(is_given, values - means, 0)
            spreads = np.sqrt((offsets**2).sum(1, keepdims=True) / counts)
            # As wide as a group with as many passes as failures, whatever the function's scale.
            values = means + offsets / (2 * spreads + 1e-4)
        totals = (values * weights).sum(2)
    if limits := getattr(trainer, "reward_clip_range", None):
        totals = totals.clip(*limits)
    return np.where(is_given.any(2), totals, np.nan)


def have_gradients(rewards: NDArray[np.float64]) -> NDArray[np.bool_]:
    is_finite = np.isfinite(rewards)
    highest = rewards.max(1, where=is_finite, initial=-np.inf)
    return np.asarray(highest > rewards.min(1, where=is_finite, initial=np.inf))
