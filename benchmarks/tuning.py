"""Compares ways of ordering batches, each at its own best learning rate."""

import numpy as np

SEEDS = range(1, 6)


def tuned_runs(train, first_rate):
    """The best rate, and the curves that train(rate, seed) gives with it on each of SEEDS.

    A curve has a row (seconds, loss) for each epoch. The rate is doubled or halved while that
    lowers the last loss on a seed of its own.
    """
    losses = {}

    def loss(rate):
        if rate not in losses:
            losses[rate] = np.nan_to_num(train(rate, 0)[-1][1], nan=np.inf)
        return losses[rate]

    rate = first_rate
    while (best := min((rate, rate / 2, rate * 2), key=loss)) != rate:
        rate = best
    return rate, np.array([train(rate, seed) for seed in SEEDS])


def spread(values):
    return f"{np.mean(values):.4f} ± {np.std(values, ddof=1):.4f}"
