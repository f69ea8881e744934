"""poisson_disk against NumPy, k = 102, the default radius: Fashion-MNIST and generated embeddings.

At 6,149 rows the server looks conflicts up in a table, and above that it computes them. NumPy has
its rows normalised beforehand, and the best of several sizes of block.
"""

import functools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import embeddings
from benchmarks.harness import (
    Target,
    fashion_mnist,
    milliseconds,
    print_table,
    seconds_per_batch,
    seconds_per_call,
    serving,
)
from tests.support.data import draw

K, MOST_DARTS = 102, 2048


def dart_by_dart(unit, radius, rng):
    """Tests each dart against all accepted rows with one matrix-vector product."""
    rows, accepted = [], np.empty((K, unit.shape[1]), np.float32)
    for dart in rng.integers(len(unit), size=MOST_DARTS):
        if not rows or (accepted[: len(rows)] @ unit[dart]).max() <= 1 - radius:
            accepted[len(rows)] = unit[dart]
            rows.append(dart)
            if len(rows) == K:
                return rows
    raise AssertionError("the radius leaves no room")


def in_blocks(unit, radius, rng, block):
    """The same distribution, with a block of darts tested by one matrix product."""
    rows, accepted = [], np.empty((K, unit.shape[1]), np.float32)
    while True:
        darts = rng.integers(len(unit), size=block)
        vectors = unit[darts]
        if rows:
            clear = (vectors @ accepted[: len(rows)].T).max(axis=1) <= 1 - radius
            darts, vectors = darts[clear], vectors[clear]
        far, free = vectors @ vectors.T <= 1 - radius, np.ones(len(darts), bool)
        for at, dart in enumerate(darts):
            if free[at]:
                free &= far[at]
                accepted[len(rows)] = vectors[at]
                rows.append(dart)
                if len(rows) == K:
                    return rows


def compare(client, pixels, table, least):
    """Adds a line for each sampler, and returns the fastest peer's time over ours."""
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
    peers = {"dart by dart": dart_by_dart}
    peers |= {f"blocks of {n}": functools.partial(in_blocks, block=n) for n in (16, 32, 64, 128)}
    seconds = {
        name: seconds_per_call(functools.partial(peer, unit, radius, rng))
        for name, peer in peers.items()
    }
    best = min(seconds, key=seconds.get)
    add(f"NumPy, {best}", seconds[best], [peers[best](unit, radius, rng) for _ in range(100)])
    return Target(
        f"times as fast as NumPy at {len(unit):,} rows", seconds[best] / ours, at_least=least
    )


def run():
    table, images = [], fashion_mnist()[0]
    with serving() as client, tempfile.TemporaryDirectory() as folder:
        targets = [compare(client, images[:6149], table, 30), compare(client, images, table, 10)]
        million = embeddings.write(Path(folder) / "x.npy", 10**6, 768)
        targets.append(compare(client, million, table, 4))
    print_table(["sampler", "rows", "ms a batch", "closest pair / radius", "mean distance"], table)
    return targets
