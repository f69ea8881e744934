"""Generated datasets."""

from __future__ import annotations

import numpy as np

from .files import Array

TOPIC_WORDS = 12
TOPIC_SHARES = (0.48, 0.34, 0.16, 0.014, 0.006)


def topic_corpus(seed: int, documents: int = 3000, words: int = 50) -> tuple[Array, Array]:
    """Word counts drawn from LDA with a sparse, uneven prior, and the true topics."""
    rng = np.random.default_rng(seed)
    own_words = np.repeat(np.eye(len(TOPIC_SHARES)), TOPIC_WORDS, axis=1)
    topics = own_words * rng.uniform(0.5, 1.5, own_words.shape) + 0.01
    topics /= topics.sum(axis=1, keepdims=True)
    mixtures = rng.dirichlet(0.2 * np.array(TOPIC_SHARES), documents)
    return rng.multinomial(words, mixtures @ topics).astype(np.float32), topics


def long_tail_sizes(largest: int, classes: int) -> Array:
    """Class sizes that fall geometrically to a hundredth of the largest."""
    return np.round(np.geomspace(largest, largest / 100, classes)).astype(np.int64)


def dense_and_sparse(seed: int) -> tuple[Array, Array]:
    """Two discs of equal area in the plane, with 900 and 100 points, and each point's disc."""
    rng = np.random.default_rng(seed)
    disc = np.repeat([0, 1], [900, 100])
    points = np.sqrt(rng.random(len(disc))) * np.exp(2j * np.pi * rng.random(len(disc)))
    return np.stack([points.real + 2.4 * disc, points.imag], axis=1), disc


def gaussian_mixture(seed: int, rows: int, components: int = 20) -> Array:
    """Points in the plane from Gaussians of random weights, places and shapes."""
    rng = np.random.default_rng(seed)
    which = rng.choice(components, rows, p=rng.dirichlet(np.full(components, 2.0)))
    centers = rng.uniform(-5, 5, (components, 2))
    shapes = 0.5 * rng.normal(size=(components, 2, 2))
    points: Array = centers[which] + np.einsum(
        "nij,nj->ni", shapes[which], rng.normal(size=(rows, 2))
    )
    return points
