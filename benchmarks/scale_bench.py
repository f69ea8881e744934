"""Generated clustered embeddings without labels, k = 256, one server thread. Needs 6 GB of disk.

The first batch is timed from the request. Memory is the peak beyond the mapped file. The pause is
the longest wait for a batch after seeking past step 10^9 and on across the turn of an epoch, as the
median of three seeks to different epochs.
"""

import itertools
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import faiss

from benchmarks import embeddings
from benchmarks.harness import (
    TWO_STRETCHES,
    Target,
    milliseconds,
    print_table,
    seconds_per_batch,
)
from tests.support.server import Server

K, MIB = 256, 2**20
METHODS = "poisson_disk", "kdpp_coreset", "stratified", "herded_epochs"
SIZES = {128: (100_000, 1_000_000, 10_000_000), 768: (100_000, 1_000_000)}


class Figures(NamedTuple):
    loading: float
    first: float
    each: float
    pause: float
    memory: int
    filled: int


def longest_wait(client, method, rows, step):
    length = -(-rows // K)
    start = (step // length + 1) * length - 32
    moments = [time.perf_counter()]
    for _ in client.batches("rows", K, method=method, start=start, count=64):
        moments.append(time.perf_counter())
    return max(later - earlier for earlier, later in itertools.pairwise(moments))


def measure(path, rows, method):
    launched = time.perf_counter()
    flags = "--threads", 1, "--dataset", path, "--name", "rows"
    with Server(*flags) as server, server.client() as client:
        asked = time.perf_counter()
        batch = next(client.batches("rows", K, method=method, count=1))
        first = time.perf_counter() - asked
        each = seconds_per_batch(client, "rows", K, least=TWO_STRETCHES, method=method)
        pause = statistics.median(longest_wait(client, method, rows, n * 10**9) for n in (1, 2, 3))
        memory = server.memory("VmHWM") - path.stat().st_size
    return Figures(asked - launched, first, each, pause, memory, batch.filled)


def faiss_seconds(features):
    """k-means with FAISS's defaults, which train on a sample; then every row's nearest centre."""
    faiss.omp_set_num_threads(1)
    began = time.perf_counter()
    means = faiss.Kmeans(features.shape[1], K)
    means.train(features)
    trained = time.perf_counter() - began
    means.assign(features)
    return trained, time.perf_counter() - began


def growth_targets(figures):
    steps = [
        (figures[method, columns, small], figures[method, columns, large])
        for method in METHODS
        for columns, sizes in SIZES.items()
        for small, large in itertools.pairwise(sizes)
    ]
    spare = max(f.memory - 4 * rows * columns for (_, columns, rows), f in figures.items())
    return [
        Target(
            "worst growth of the first batch", max(b.first / a.first for a, b in steps), at_most=13
        ),
        Target("worst growth of a batch", max(b.each / a.each for a, b in steps), at_most=2),
        Target("worst growth of the pause", max(b.pause / a.pause for a, b in steps), at_most=10),
        Target("most memory above the matrix's size, MB", spare / 1e6, at_most=256),
    ]


def run():
    figures, peer = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        for columns, rows in ((c, r) for c, sizes in SIZES.items() for r in sizes):
            features = embeddings.write(path, rows, columns)
            figures |= {(m, columns, rows): measure(path, rows, m) for m in METHODS}
            if rows == 1_000_000:
                peer[columns] = faiss_seconds(features)
            del features
    table = []
    for method, columns, rows in sorted(figures, key=lambda key: METHODS.index(key[0])):
        f = figures[method, columns, rows]
        times = f"{f.first:.2f}", milliseconds(f.each), milliseconds(f.pause)
        table.append([method, f"{rows:,} x {columns}", *times, f"{f.memory / MIB:,.0f}", f.filled])
    header = "method", "data", "first batch, s", "ms a batch", "pause, ms", "memory, MiB", "filled"
    print_table(header, table)

    targets, table = growth_targets(figures), []
    for columns, (trained, assigned) in peer.items():
        f = figures["herded_epochs", columns, 1_000_000]
        ours = f.loading + f.first
        table.append([f"1,000,000 x {columns}", *(f"{s:.2f}" for s in (ours, trained, assigned))])
        targets.append(
            Target(f"FAISS's time over ours, {columns} columns", assigned / ours, at_least=1)
        )
    print()
    print_table(["data", "launch to first herded batch, s", "FAISS trained", "and assigned"], table)
    return targets
