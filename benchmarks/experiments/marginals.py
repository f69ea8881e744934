"""Marginals and sample batches on an imbalanced set in the plane (figures 2 and 5)."""

from __future__ import annotations

from typing import Any

from .lab import Lab, print_table, spread
from .synthetic import dense_and_sparse

BATCH_SIZE = 30
SAMPLERS: dict[str, dict[str, Any]] = {
    "uniform": {},
    "kdpp": {"kernel": "rbf", "bandwidth": 0.4},
    "poisson_disk": {"kernel": "linear", "radius": 0.33},
}


def run(lab: Lab) -> None:
    figure, axes = lab.figure(2, len(SAMPLERS), (11, 4))
    shares: dict[str, list[float]] = {method: [] for method in SAMPLERS}
    for seed in range(lab.seeds):
        points, disc = dense_and_sparse(seed)
        lab.client.upload("discs", points, progress=False)
        for (method, options), (above, below) in zip(SAMPLERS.items(), axes.T, strict=True):
            marginals = lab.client.inspect("discs", BATCH_SIZE, method=method, **options).marginals
            shares[method].append(marginals[disc == 1].sum() / BATCH_SIZE)
            if seed > 0:
                continue
            above.scatter(*points.T, s=300 * marginals, alpha=0.5, linewidths=0)
            above.set_title(f"{method}: marginals")
            batch = lab.draw("discs", BATCH_SIZE, 1, method=method, **options)[0]
            below.scatter(*points.T, s=3, color="tab:green", linewidths=0)
            below.scatter(*points[batch].T, facecolors="none", edgecolors="black")
            below.set_title(f"{method}: one batch")
    for plot in axes.flat:
        plot.set(aspect="equal", xticks=[], yticks=[])
    figure.savefig(lab.folder / "marginals.png")
    print_table(
        ["method", "the sparse disc's share of a batch"],
        [[f"`{method}`", spread(values, ".1%")] for method, values in shares.items()],
    )
