"""Word counts with known topics."""

import numpy as np
import scipy.sparse


def documents(rows, words, topics=10, length=100, seed=0):
    """Counts, and each row's topic. A topic follows Zipf's law over its own order of the words."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, words + 1)
    ranks = random.choice(words, (rows, length), p=shares / shares.sum())
    orders = np.stack([random.permutation(words) for _ in range(topics)])
    labels = random.integers(topics, size=rows)
    places = np.repeat(np.arange(rows), length), orders[labels[:, None], ranks].ravel()
    return scipy.sparse.csr_array((np.ones(rows * length, np.int32), places), (rows, words)), labels
