"""poisson_disk against NumPy: the first 6,149 Fashion-MNIST images, k = 102, the default radius."""

import numpy as np

from tests.benchmarks.harness import (
    Target,
    fashion_mnist,
    milliseconds,
    print_table,
    seconds_per_batch,
    seconds_per_call,
    serving,
)
from tests.support.data import draw

ROWS, K = 6149, 102


def dart_by_dart(unit, radius, rng):
    """Tests each dart against all accepted rows with one matrix-vector product."""
    rows, accepted = [], np.empty((K, unit.shape[1]), np.float32)
    for dart in rng.permutation(len(unit)):
        if not rows or (accepted[: len(rows)] @ unit[dart]).max() <= 1 - radius:
            accepted[len(rows)] = unit[dart]
            rows.append(dart)
            if len(rows) == K:
                return rows
    raise AssertionError("the radius leaves no room")


def in_blocks(unit, radius, rng, block=128):
    """The same distribution, with a block of darts tested by one matrix product."""
    rows, order = [], rng.permutation(len(unit))
    for first in range(0, len(order), block):
        darts = order[first : first + block]
        darts = darts[(unit[darts] @ unit[rows].T <= 1 - radius).all(axis=1)]
        survivors = unit[darts]
        far, free = survivors @ survivors.T <= 1 - radius, np.ones(len(darts), bool)
        for at, dart in enumerate(darts):
            if free[at]:
                free &= far[at]
                rows.append(dart)
                if len(rows) == K:
                    return rows
    raise AssertionError("the radius leaves no room")


def run():
    pixels = fashion_mnist()[0][:ROWS]
    unit = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    with serving() as client:
        client.upload("images", pixels)
        radius = client.plan("images", K, method="poisson_disk").options["radius"]
        ours = seconds_per_batch(client, "images", K, method="poisson_disk")
        our_batches = draw(client, "images", K, 100, method="poisson_disk")

    def row(name, seconds, batches):
        pairs = [1 - (unit[rows] @ unit[rows].T)[np.triu_indices(K, 1)] for rows in batches]
        quality = f"{np.min(pairs) / radius:.4f}", f"{np.mean(pairs):.3f}"
        return name, milliseconds(seconds), f"{seconds / ours:.1f}", *quality

    table, seconds = [row("Varibatch, over gRPC", ours, our_batches)], {}
    for name, peer in [("NumPy, dart by dart", dart_by_dart), ("NumPy, in blocks", in_blocks)]:
        seconds[peer] = seconds_per_call(lambda peer=peer: peer(unit, radius, rng))
        table.append(row(name, seconds[peer], [peer(unit, radius, rng) for _ in range(100)]))
    print_table(["sampler", "ms a batch", "ratio", "closest pair / radius", "mean distance"], table)
    return [Target("times as fast as NumPy dart by dart", seconds[dart_by_dart] / ours, at_least=8)]
