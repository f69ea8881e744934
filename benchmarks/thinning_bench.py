"""herded_epochs against goodpoints' Compress++: 128 of 16,384 rows in 64 components, pool 32."""

import time

import numpy as np
from goodpoints.compress import compresspp_kt

from benchmarks import components
from benchmarks.harness import Target, milliseconds, print_table, seconds_per_batch, serving
from tests.support.data import draw

K = 128


def compress(oversampling, runs):
    """The median seconds of a run, and the runs' selections."""
    x, width = components.points().astype(float), np.array([2 * components.bandwidth() ** 2])
    seconds, batches = [], []
    for seed in range(runs):
        began = time.perf_counter()
        batches.append(compresspp_kt(x, b"gaussian", width, g=oversampling, seed=seed))
        seconds.append(time.perf_counter() - began)
    return np.median(seconds), batches


def run():
    results = {}
    with serving() as client:
        client.upload("points", components.points())
        for name, options in [
            ("uniform", {"method": "uniform"}),
            ("herded_epochs", {"pool": 32, "bandwidth": components.bandwidth()}),
        ]:
            seconds = seconds_per_batch(client, "points", K, **options)
            results[name] = seconds, draw(client, "points", K, 256, **options)
    for oversampling, runs in [(0, 20), (2, 20), (4, 2)]:
        results[f"Compress++, g = {oversampling}"] = compress(oversampling, runs)
    seconds = {name: result[0] for name, result in results.items()}
    mmd = {name: np.mean([*map(components.mmd, result[1])]) for name, result in results.items()}
    print_table(
        ["sampler", "ms a batch", "mean MMD"],
        [[name, milliseconds(seconds[name]), f"{mmd[name]:.4f}"] for name in results],
    )
    ours, peer = "herded_epochs", "Compress++, g = 2"
    return [
        Target(f"times as fast as {peer}", seconds[peer] / seconds[ours], at_least=330),
        Target("MMD over its", mmd[ours] / mmd[peer], at_most=1.02),
    ]
