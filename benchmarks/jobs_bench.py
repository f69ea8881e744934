"""What a job's options cost at 10 million rows of 128 columns, k = 256. Needs 6 GB of disk.

The rows have a source (one of 4), a length and a question (of three rows each). The options are a
split of 99% of the rows, a mixture, distinct questions, lengths and parts of at most 4,096 tokens.
Each line has a fresh server with one thread. The first batch is timed from the request. A batch's
time is the mean over 2,048 of a running stream that cross the end of an epoch, and the turn is
their longest wait. An epoch is 19 times as long, so that overstates the turn's share. The seek is
the wait for step 10^9. Memory is beyond the dataset's: the peak of the process, and what stays
charged to the limit.
"""

import itertools
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import embeddings
from benchmarks.harness import Target, milliseconds, print_table
from tests.support.protocol import Metrics
from tests.support.server import Server

ROWS, COLUMNS, K = 10_000_000, 128, 256
METHODS = "herded_epochs", "stratified", "uniform"


class Figures(NamedTuple):
    first: float
    each: float
    seek: float
    turn: float
    peak: float
    kept: float
    attributes: float


def make_job(rows):
    rng = np.random.default_rng(0)
    attributes = {
        "source": rng.choice(4, rows, p=[0.6, 0.25, 0.1, 0.05]),
        "length": rng.lognormal(4, 0.7, rows).clip(1, 512).astype(np.int32),
        "question": rng.permutation(rows) // 3,
    }
    options = {"rows": rng.random(rows) < 0.99, "mix_by": "source", "distinct": "question"}
    options |= {"mix": {0: 0.4, 1: 0.3, 2: 0.2, 3: 0.1}, "length": "length", "max_tokens": 4096}
    return attributes, options


def waits(client, start, count, options):
    """For each batch, the first from the request on."""
    moments = [time.perf_counter()]
    for _ in client.batches("rows", K, start=start, count=count, **options):
        moments.append(time.perf_counter())
    return [later - earlier for earlier, later in itertools.pairwise(moments)]


def measure(features, attributes, **options):
    with Server("--threads", 1, *Metrics.FLAGS) as server, server.client() as client:
        metric = Metrics(server)
        client.upload("rows", features, attributes=attributes)
        # Starts the peak afresh, so that the upload's own does not hide the plan's.
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        resident, charged = server.memory(), metric("memory_used_bytes")
        [first] = waits(client, 0, 1, options)
        with client.batches("rows", K, count=1, **options) as stream:
            steps = stream.plan.steps_per_epoch
            kept = metric("memory_used_bytes") - charged
        [seek] = waits(client, 10**9, 1, options)
        running = waits(client, (2 * 10**9 // steps) * steps - 1024, 2049, options)[1:]
        peak = server.memory("VmHWM") - resident
    per_row = (size / len(features) for size in (peak, kept, charged - features.nbytes))
    return Figures(first, np.mean(running), seek, max(running), *per_row)


def run(rows=ROWS):
    attributes, options = make_job(rows)
    with tempfile.TemporaryDirectory() as folder:
        features = embeddings.write(Path(folder) / "rows.npy", rows, COLUMNS)
        figures = {
            (method, name): measure(features, attributes, method=method, **chosen)
            for method in METHODS
            for name, chosen in (("none", {}), ("all", options))
        }
    header = "method", "options", "first batch, s", "ms a batch", "seek, ms", "turn, ms"
    print_table(
        [*header, "peak, bytes a row", "kept"],
        [
            [*key, f"{f.first:.2f}", *map(milliseconds, f[1:4]), f"{f.peak:.1f}", f"{f.kept:.1f}"]
            for key, f in figures.items()
        ],
    )
    plain, full = figures["herded_epochs", "none"], figures["herded_epochs", "all"]
    print(f"\nThe attributes themselves take {full.attributes:.1f} bytes a row.")
    return [
        Target("the options' factor on a batch", full.each / plain.each, at_most=2),
        Target("on the first batch", full.first / plain.first, at_most=2),
        Target("bytes a row that they add at the peak", full.peak - plain.peak, at_most=32),
        Target("and that they keep", full.kept - plain.kept, at_most=32),
    ]
