"""The variance formula, from measured pair probabilities, against the measured variance."""

from __future__ import annotations

import numpy as np

from .files import Array
from .lab import Lab, print_table, spread

ROWS = 300
BATCH_SIZE = 15
BATCHES = 20_000
METHODS = ("uniform", "poisson_disk", "kdpp", "herded_epochs")


def gradient_products(features: Array, labels: Array) -> Array:
    """g_i . g_j for the gradients of softmax regression with all parameters at zero."""
    errors = 0.1 - np.eye(10)[labels]
    products: Array = (errors @ errors.T) * (features @ features.T + 1)
    return products


def membership(lab: Lab, method: str, seed: int) -> Array:
    """A row for each batch, with 1 in the columns of its members."""
    members = np.zeros((BATCHES, ROWS))
    batches = lab.draw("images", BATCH_SIZE, BATCHES, method=method, seed=seed)
    np.put_along_axis(members, batches, 1, axis=1)
    return members


def formula(members: Array, products: Array) -> tuple[float, float]:
    """The sum of g_i . g_j (pi_ij - pi_i pi_j) / k^2 over i = j, and over the pairs."""
    together = members.T @ members / len(members)
    marginals = np.diag(together)
    terms = products * (together - np.outer(marginals, marginals)) / BATCH_SIZE**2
    return np.trace(terms), terms.sum() - np.trace(terms)


def measured(members: Array, products: Array) -> float:
    # Vectors with the gradients' products have the same variance, in far fewer coordinates.
    gradients = np.linalg.cholesky(products)
    return float((members @ gradients / BATCH_SIZE).var(axis=0, ddof=1).sum())


def run(lab: Lab) -> None:
    features, labels = (array[:ROWS] for array in lab.fashion_mnist()[:2])
    lab.client.upload("images", features, labels, progress=False)
    products = gradient_products(features.astype(np.float64), labels)
    rows = []
    for method in METHODS:
        # On the same batches the two would agree by algebra alone.
        seeds = range(0, 2 * lab.seeds, 2)
        own, pairs = np.transpose([formula(membership(lab, method, s), products) for s in seeds])
        direct = [measured(membership(lab, method, s + 1), products) for s in seeds]
        columns = (own, pairs, own + pairs, direct)
        rows.append([f"`{method}`", *(spread(column, ".3f") for column in columns)])
    print_table(["method", "rows alone", "pairs", "formula", "measured"], rows)
