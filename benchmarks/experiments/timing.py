"""The time to sample one batch (table 1)."""

from __future__ import annotations

import time

from .lab import Lab, print_table, spread

# As many as the paper's Oxford Flowers training set.
ROWS = 6149
BATCH_SIZES = (50, 80, 102, 150, 200)
BATCHES = 200


def milliseconds(lab: Lab, method: str, batch_size: int, seed: int) -> float:
    lab.client.plan("images", batch_size, method=method, seed=seed)
    started = time.perf_counter()
    lab.draw("images", batch_size, BATCHES, method=method, seed=seed)
    return 1000 * (time.perf_counter() - started) / BATCHES


def run(lab: Lab) -> None:
    lab.client.upload("images", lab.fashion_mnist()[0][:ROWS], progress=False)
    rows = []
    for method in ("kdpp", "kdpp_coreset", "poisson_disk"):
        times = [[milliseconds(lab, method, k, s) for s in range(lab.seeds)] for k in BATCH_SIZES]
        rows.append([f"`{method}`", *(spread(values, ".3f") for values in times)])
    print_table(["milliseconds", *(f"k = {k}" for k in BATCH_SIZES)], rows)
