"""MMD against the number of samples on a Gaussian mixture (the slides' rates)."""

from __future__ import annotations

from typing import Any

import numpy as np

from .files import Array
from .lab import Lab, print_table, spread
from .synthetic import gaussian_mixture

ROWS = 4096
SIZES = (8, 16, 32, 64, 128, 256)
BANDWIDTH = 1.0
RULES: dict[str, dict[str, Any]] = {
    "Monte Carlo": {"method": "uniform"},
    "herding": {"method": "herding"},
    "herding, quadrature weights": {"method": "herding", "weights": "quadrature"},
    "SBQ": {"method": "sbq", "weights": "quadrature"},
}


def kernel_matrix(points: Array) -> Array:
    squared = ((points[:, None] - points[None]) ** 2).sum(axis=2)
    kernel: Array = np.exp(-squared / (2 * BANDWIDTH**2))
    return kernel


def mmd(lab: Lab, kernel: Array, size: int, rule: dict[str, Any]) -> float:
    """Worked out here from the batches, and not taken from the server's own report."""
    random = rule["method"] == "uniform"
    # A pool that covers the dataset gives the textbook algorithm, whose batch is always the same.
    options = rule if random else {**rule, "pool": ROWS // size, "bandwidth": BANDWIDTH}
    squares = []
    for batch in lab.client.batches("mixture", size, count=16 if random else 1, **options):
        difference = np.full(ROWS, -1 / ROWS)
        difference[batch.indices] += batch.weights.astype(np.float64) / size
        squares.append(difference @ kernel @ difference)
    return float(np.sqrt(np.mean(squares)))


def run(lab: Lab) -> None:
    measured: dict[str, list[list[float]]] = {name: [] for name in RULES}
    for seed in range(lab.seeds):
        points = gaussian_mixture(seed, ROWS)
        lab.client.upload("mixture", points, progress=False)
        kernel = kernel_matrix(points)
        for name, rule in RULES.items():
            measured[name].append([mmd(lab, kernel, size, rule) for size in SIZES])
    figure, plot = lab.figure(1, 1, (6, 4))
    rows = []
    for name, curves in measured.items():
        means = np.mean(curves, axis=0)
        slopes = [np.polyfit(np.log(SIZES), np.log(curve), 1)[0] for curve in curves]
        rows.append([name, *(f"{mean:.2g}" for mean in means), spread(slopes, ".2f")])
        plot.loglog(SIZES, means, marker="o", label=name)
        plot.fill_between(SIZES, np.min(curves, axis=0), np.max(curves, axis=0), alpha=0.2)
    plot.set(xlabel="samples", ylabel="MMD")
    plot.legend()
    figure.savefig(lab.folder / "quadrature.png")
    print_table(["rule", *(f"n = {size}" for size in SIZES), "exponent"], rows)
