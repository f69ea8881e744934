"""10 and 100 million generated rows of float16, k = 256, one server thread, with a state directory.

Memory is the peak that is not a mapped file. The first batch is timed from the request, and the
launch, which checks and hashes the file, apart. HUGE_COLUMNS sets the columns, by default 64. It
needs 0.2 GB of temporary disk for each column and 7 GB more, and the file may exceed memory.
"""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import embeddings
from benchmarks.harness import (
    TWO_STRETCHES,
    Target,
    milliseconds,
    print_table,
    seconds_per_batch,
)
from tests.support.server import Server

K, SIZES, COLUMNS = 256, (10**7, 10**8), int(os.environ.get("HUGE_COLUMNS", "64"))
METHODS = "stratified", "herded_epochs"


class Figures(NamedTuple):
    launch: float
    first: float
    each: float
    bytes_a_row: float
    first_after_restart: float


def first_batch(server, method):
    """Its seconds, and the server's peak of memory meanwhile."""

    def wait_for_it():
        began = time.perf_counter()
        next(server.client().batches("rows", K, method=method, count=1))
        return time.perf_counter() - began

    with ThreadPoolExecutor(1) as thread:
        pending, peak = thread.submit(wait_for_it), 0
        while wait([pending], 0.01).not_done:
            peak = max(peak, server.memory("RssAnon"))
    return pending.result(), peak


def measure(path, rows, method):
    state = path.with_name("state")
    began = time.perf_counter()
    with Server("--threads", 1, "--dataset", path, "--state-dir", state) as server:
        launch = time.perf_counter() - began
        first, peak = first_batch(server, method)
        each = seconds_per_batch(server.client(), "rows", K, least=TWO_STRETCHES, method=method)
        server.stop()
        server.start()
        again, _ = first_batch(server, method)
    shutil.rmtree(state)
    return Figures(launch, first, each, peak / rows, again)


def run():
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npy"
        for rows in SIZES:
            embeddings.write(path, rows, COLUMNS, np.float16)
            figures |= {(method, rows): measure(path, rows, method) for method in METHODS}
    header = "launch, s", "first batch, s", "ms a batch", "bytes a row", "first after restart, s"
    table = [
        [
            method,
            f"{rows:,} x {COLUMNS}",
            f"{f.launch:.1f}",
            f"{f.first:.1f}",
            milliseconds(f.each),
            f"{f.bytes_a_row:.1f}",
            f"{f.first_after_restart:.2f}",
        ]
        for (method, rows), f in figures.items()
    ]
    print_table(["method", "data", *header], table)
    targets = []
    for method in METHODS:
        small, large = (figures[method, rows] for rows in SIZES)
        targets += [
            Target(f"{method}, bytes a row", large.bytes_a_row, at_most=64),
            Target(f"{method}, growth of the first batch", large.first / small.first, at_most=14),
            Target(f"{method}, growth of a batch", large.each / small.each, at_most=2),
            Target(
                f"{method}, a restart's share", large.first_after_restart / large.first, at_most=0.1
            ),
        ]
    return targets
