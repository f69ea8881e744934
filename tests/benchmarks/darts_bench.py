"""poisson_disk against NumPy: Fashion-MNIST, k = 102, the default radius.

At 6,149 rows the server looks conflicts up in a table, and at 60,000 it computes them.
"""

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


def compare(client, pixels, table):
    """Adds a line for each sampler, and returns the faster peer's time over ours."""
    unit = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    client.upload("images", pixels)
    radius = client.plan("images", K, method="poisson_disk").options["radius"]
    ours = seconds_per_batch(client, "images", K, method="poisson_disk")

    def add(name, seconds, batches):
        pairs = [1 - (unit[rows] @ unit[rows].T)[np.triu_indices(K, 1)] for rows in batches]
        quality = f"{np.min(pairs) / radius:.4f}", f"{np.mean(pairs):.3f}"
        table.append([name, f"{len(unit):,}", milliseconds(seconds), *quality])

    add("Varibatch, over gRPC", ours, draw(client, "images", K, 100, method="poisson_disk"))
    seconds = {}
    for name, peer in [("NumPy, dart by dart", dart_by_dart), ("NumPy, in blocks", in_blocks)]:
        seconds[peer] = seconds_per_call(lambda peer=peer: peer(unit, radius, rng))
        add(name, seconds[peer], [peer(unit, radius, rng) for _ in range(100)])
    return min(seconds.values()) / ours


def run():
    table = []
    with serving() as client:
        ratio = compare(client, fashion_mnist()[0][:ROWS], table)
        compare(client, fashion_mnist()[0], table)
    print_table(["sampler", "rows", "ms a batch", "closest pair / radius", "mean distance"], table)
    return [Target("times as fast as NumPy's best at 6,149 rows", ratio, at_least=30)]
