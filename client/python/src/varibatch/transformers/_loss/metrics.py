"""Makes the metrics of TRL's trainers those of the whole step.

They note a value for each micro-batch and log the plain mean, which unlike parts would skew.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch.torch._packing import IGNORED
from varibatch.transformers._data.collation import Collated, tensors_of

# The places of what a metric is a mean over, among the counts.
_ROWS, _TOKENS, _CHOSEN, _REJECTED = range(4)
_MEAN_OVER = {
    "entropy": _TOKENS,
    "aux_loss": _TOKENS,
    "mean_token_accuracy": _CHOSEN,
    "logits/chosen": _CHOSEN,
    "logits/rejected": _REJECTED,
}


class StepMetrics:
    def __init__(self, noted: dict[str, list[float]]) -> None:
        self._noted = noted
        self._before = {name: len(values) for name, values in noted.items()}

    @classmethod
    def of(cls, trainer: Any) -> StepMetrics | None:
        """From now to the end of the step."""
        noted = getattr(trainer, "_metrics", None)
        return cls(noted["train"]) if isinstance(noted, dict) and "train" in noted else None

    @staticmethod
    def counts(part: Collated) -> list[Any]:
        tensors = tensors_of(part.inputs)
        if "completion_mask" in tensors:
            tokens = tensors["completion_mask"][..., 1:].ne(0)
        else:
            tokens = tensors.get("labels", torch.zeros(1, 2))[..., 1:].ne(IGNORED)
        chosen, rejected = tokens.chunk(2) if len(tokens) == 2 * part.rows else (tokens, tokens)
        return [part.rows, tokens.sum(), chosen.sum(), rejected.sum()]

    def merge(self, counts: NDArray[Any]) -> None:
        """`counts` has a row for each part, summed over the ranks."""
        for name, values in self._noted.items():
            first = self._before.get(name, 0)
            if len(values) - first == len(counts):
                values[first:] = [_merged(name, values[first:], counts)]


def _merged(name: str, values: Sequence[float], counts: NDArray[Any]) -> float:
    if name.startswith(("min_", "max_")):
        return (min if name.startswith("min_") else max)(values)
    weights = counts[:, _MEAN_OVER.get(name, _ROWS)]
    return float(np.average(values, weights=weights if weights.any() else None))
