"""InfoBatch (Qin and others, ICLR 2024) with its paper's settings, as a peer of focus."""

import numpy as np
import torch

PRUNED, PRUNING_SHARE_OF_STEPS = 0.5, 0.875


class InfoBatch:
    """Each epoch leaves out half of the rows whose last loss was below the mean, and doubles the
    weight of the other half. The last steps see all rows. Only whole batches are used."""

    def __init__(self, rows, batch_size, steps, seed):
        self._losses, self._batch_size = np.ones(rows), batch_size
        self._steps_to_prune, self._rng = (
            PRUNING_SHARE_OF_STEPS * steps,
            np.random.default_rng(seed),
        )

    def __iter__(self):
        is_easy = (self._losses < self._losses.mean()) & (self._steps_to_prune > 0)
        order = self._rng.permutation(
            np.flatnonzero(~is_easy | (self._rng.random(len(is_easy)) >= PRUNED))
        )
        self._weights = np.where(is_easy, 1 / (1 - PRUNED), 1).astype(np.float32)
        self._weights /= self._weights[order].mean()
        for first in range(0, len(order) - self._batch_size + 1, self._batch_size):
            self._steps_to_prune -= 1
            yield order[first : first + self._batch_size]

    def weigh(self, rows, losses):
        self._losses[rows] = losses.detach().numpy()
        return losses * torch.from_numpy(self._weights[rows])
