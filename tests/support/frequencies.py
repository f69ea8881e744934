"""Tests of fit. The samplers are seeded, so each p-value is the same on every run."""

import numpy as np
from scipy import stats

LEVEL = 1e-4


def inclusion(batches, rows):
    """The share of the batches that hold each row."""
    return np.bincount(batches.ravel(), minlength=rows) / len(batches)


def subsets_fit(batches, subsets, probabilities):
    """The chi-squared p-value of the batches, as sets, under these probabilities."""
    position = {tuple(subset): at for at, subset in enumerate(subsets.tolist())}
    seen = [position[tuple(batch)] for batch in np.sort(batches).tolist()]
    observed, expected = np.bincount(seen, minlength=len(subsets)), len(batches) * probabilities
    rare = expected < 5
    observed = np.append(observed[~rare], observed[rare].sum())
    expected = np.append(expected[~rare], max(expected[rare].sum(), 1e-9))
    freedom = len(expected) - (1 if rare.any() else 2)
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), freedom)


def marginals_fit(batches, marginals, draws=np.inf):
    """The p-value of the batches under these marginals, themselves estimated from `draws`.

    It combines the worst row with all rows together, to catch one large or many small errors.
    """
    observed = inclusion(batches, len(marginals))
    pooled = marginals if draws == np.inf else (marginals + observed) / 2
    variance = pooled * (1 - pooled) * (1 / len(batches) + 1 / draws)
    squares = (observed - marginals) ** 2 / np.maximum(variance, 1e-12)
    worst = len(squares) * stats.chi2.sf(squares.max(), 1)
    return min(1, 2 * worst, 2 * stats.chi2.sf(squares.sum(), len(squares)))
