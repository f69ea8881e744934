"""Carries a batch's weights through DataLoader's workers and collation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError
from varibatch._streams.stream import Batch


class Indices(list[int]):
    """A batch's rows. Workers receive this list, so the step and the weights travel on it."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch.indices.tolist())
        self.step = batch.step
        self.filled = batch.filled
        self._weights = batch.weights
        # Shared with the batch, which the sampler keeps.
        self._unread = vars(batch)["_unread_weights"] = [True]

    @property
    def weights(self) -> NDArray[np.float32]:
        self._unread.clear()
        return self._weights

    @staticmethod
    def is_unweighed(batch: Batch) -> bool:
        """Whether its list's weights have been neither read nor sent to a worker."""
        return bool(vars(batch).get("_unread_weights"))

    def __getstate__(self) -> dict[str, Any]:
        self._unread.clear()
        return vars(self)


def fetch_items(dataset: Any, rows: Sequence[int]) -> list[Any]:
    """In one call where the dataset allows it, as DataLoader does."""
    many = getattr(dataset, "__getitems__", None)
    return many(list(rows)) if many else [dataset[row] for row in rows]


class Weighted(torch.utils.data.Dataset[Any]):  # type: ignore[misc,unused-ignore]
    """Pairs each item of a dataset with its weight: `for (x, y), weights in loader`."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[Any, np.float32]:
        return self.dataset[index], np.float32(1)

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, np.float32]]:
        if not isinstance(indices, Indices):
            raise InvalidArgumentError(
                "these indices carry no weights; give the DataLoader Weighted(dataset) and a "
                "varibatch.torch.BatchSampler as its batch_sampler, neither of them wrapped"
            )
        return list(zip(fetch_items(self.dataset, indices), indices.weights))


class WeightedCollate:
    """Adapts a custom `collate_fn` to a Weighted dataset. The default one needs no adapter."""

    def __init__(self, collate_fn: Callable[[list[Any]], Any]) -> None:
        self.collate_fn = collate_fn

    def __call__(self, pairs: Sequence[tuple[Any, np.float32]]) -> tuple[Any, torch.Tensor]:
        items, weights = zip(*pairs)
        return self.collate_fn(list(items)), torch.from_numpy(np.array(weights))
