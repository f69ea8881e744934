"""Naive float64 versions of the kernels and samplers, written from their definitions."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist


def kernel_matrix(x, labels=None, *, kernel, bandwidth=None, center=False, label_weight=0, **_):
    """Takes a plan's options as keywords."""
    x = np.asarray(x, np.float64)
    same = 0 if labels is None else np.equal.outer(labels, labels)
    w = label_weight
    if kernel == "rbf":
        return np.exp(-cdist(x, x, "sqeuclidean") / (2 * bandwidth**2)) * (1 - w + w * same)
    if center:
        x = x - x.mean(axis=0)
    if kernel == "cosine":
        x = x / np.linalg.norm(x, axis=1, keepdims=True)
    gram = (1 - w) ** 2 * x @ x.T + w**2 * same
    return gram / ((1 - w) ** 2 + w**2) if kernel == "cosine" else gram


def distance_matrix(x, labels=None, **options):
    gram = kernel_matrix(x, labels, **options)
    if options["kernel"] != "linear":
        return 1 - gram
    norms = np.diag(gram)
    return np.sqrt(np.maximum(np.add.outer(norms, norms) - 2 * gram, 0))


def throw_darts(distances, radius, k, count, seed, target=None):
    """`count` Poisson-disk batches. Each dart lands on a row that no accepted row excludes."""
    rng = np.random.default_rng(seed)
    far = (distances >= radius) & ~np.eye(len(distances), dtype=bool)
    free = np.tile(np.ones(len(far)) if target is None else target, (count, 1))
    batches = np.empty((count, k), int)
    for position in range(k):
        assert free.any(axis=1).all(), "the radius leaves no room"
        # The first of independent exponential clocks rings in proportion to its rate.
        batches[:, position] = np.argmax(free / rng.exponential(size=free.shape), axis=1)
        free *= far[batches[:, position]]
    return batches


def enumerate_kdpp(gram, k):
    """Every subset of size k, one a row, and its probability."""
    subsets = np.array(list(itertools.combinations(range(len(gram)), k)))
    determinants = np.linalg.det(gram[subsets[:, :, None], subsets[:, None, :]]).clip(min=0)
    return subsets, determinants / determinants.sum()


def subset_marginals(subsets, probabilities):
    return np.bincount(subsets.ravel(), np.repeat(probabilities, subsets.shape[1]))


def squared_mmd(gram, rows, weights=None, target=None):
    """Between the weighted rows (default: equal weights) and the target (default: the data)."""
    difference = -np.full(len(gram), 1 / len(gram)) if target is None else -target / target.sum()
    difference[rows] += 1 / len(rows) if weights is None else weights
    return difference @ gram @ difference


def quadrature_weights(gram, rows):
    return np.linalg.solve(gram[np.ix_(rows, rows)], gram[rows].mean(axis=1))


def greedy(method, gram, k, given=(), allowed=lambda chosen, row: True):
    """Adds the row that gives the best objective, evaluated afresh for every candidate."""
    cost = {
        "dpp_map": lambda rows: -np.linalg.slogdet(gram[np.ix_(rows, rows)])[1],
        "coverage": lambda rows: -(gram - np.diag(gram) / 2)[:, rows].max(1).mean(),
        "herding": lambda rows: squared_mmd(gram, rows),
        "sbq": lambda rows: squared_mmd(gram, rows, quadrature_weights(gram, rows)),
    }[method]
    chosen = list(given)
    for _ in range(k):
        candidates = [row for row in range(len(gram)) if row not in chosen and allowed(chosen, row)]
        chosen.append(min(candidates, key=lambda row: round(cost([*chosen, row]), 12)))
    return chosen[len(given) :]
