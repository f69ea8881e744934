"""Loading each format at 30,000 and 300,000 rows, and the error of the sparse projection.

Dense rows have 64 float32 columns; sparse rows have 20 words out of 100,000. The time is the
server's processor time for LoadDataset, the least of three. The memory is the rise of a new
server's peak resident size, which includes the mapped file. The last column is the processor time
of PyArrow, or of numpy.loadtxt, to read the same file on one thread. The three are timed in turns.

"quoted.csv" has a quoted text beside its numbers, and "cells.csv" has each vector in one cell.
"jsonl" has a list in each row, and "keys.jsonl" a key for each number.
"""

import contextlib
import ctypes
import gzip
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import safetensors.numpy
import scipy.sparse

from benchmarks.harness import Target, milliseconds, print_table, serving
from tests.support.server import Server
from tests.support.words import cosines, documents, svmlight

SIZES = 30_000, 300_000
ONE_THREAD = pa.csv.ReadOptions(use_threads=False)
PEERS = {
    "parquet": lambda path: pq.read_table(path, use_threads=False),
    "csv": lambda path: pa.csv.read_csv(path, ONE_THREAD),
    "csv.gz": lambda path: pa.csv.read_csv(path, ONE_THREAD),
    "quoted.csv": lambda path: pa.csv.read_csv(path, ONE_THREAD),
    "jsonl": lambda path: pa.json.read_json(path, pa.json.ReadOptions(use_threads=False)),
    "keys.jsonl": lambda path: pa.json.read_json(path, pa.json.ReadOptions(use_threads=False)),
    "txt": np.loadtxt,
}
MOST_OVER_PYARROW = {"csv": 1.2, "quoted.csv": 1.2, "jsonl": 1.4, "keys.jsonl": 1.4}


def write_texts(folder, csv_lines):
    """The same digits in the other text formats."""
    header, *lines = csv_lines
    keys = "{" + ",".join(f"{name}:%s" for name in header.split(",")) + "}"
    forms = {
        "txt": ("", lambda line: line.replace(",", " ")),
        "vec": (f"{len(lines)} 64\n", lambda line: "word " + line.replace(",", " ")),
        "quoted.csv": (f"text,{header}\n", lambda line: f'"Some words, and more",{line}'),
        "cells.csv": ("text,embedding\n", lambda line: f'word,"[{line}]"'),
        "jsonl": ("", lambda line: f'{{"text":"word","embedding":[{line}]}}'),
        "keys.jsonl": ("", lambda line: keys % tuple(line.split(","))),
    }
    for kind, (top, form) in forms.items():
        (folder / f"a.{kind}").write_text(top + "".join(form(line) + "\n" for line in lines))


def write_files(folder, rows):
    x = np.random.default_rng(0).standard_normal((rows, 64), np.float32)
    vectors = pa.table({"x": pa.FixedSizeListArray.from_arrays(x.ravel(), 64)})
    columns = pa.table({f"x{i}": x[:, i] for i in range(64)})
    np.save(folder / "a.npy", x)
    np.savez(folder / "a.npz", x)
    safetensors.numpy.save_file({"x": x.astype(np.float16)}, folder / "a.safetensors")
    pq.write_table(vectors, folder / "a.parquet")
    with pa.ipc.new_stream(folder / "a.arrow", vectors.schema) as writer:
        writer.write_table(vectors, max_chunksize=1000)
    pa.csv.write_csv(columns, folder / "a.csv")
    text = (folder / "a.csv").read_bytes()
    (folder / "a.csv.gz").write_bytes(gzip.compress(text, 1))
    write_texts(folder, text.decode().splitlines())
    counts, topics = documents(rows, 100_000, length=20)
    scipy.sparse.save_npz(folder / "a.csr.npz", counts, compressed=False)
    (folder / "a.svm").write_text(svmlight(counts, topics))


def processor_clock(pid):
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return lambda: time.clock_gettime(clock.value)


@contextlib.contextmanager
def loading(path):
    """A function that times one load, and the memory that the first took."""
    with Server("--data-root", path.parent, "--threads", 1) as server, server.client() as client:
        clock = processor_clock(server.process.pid)

        def load():
            seconds = timeit.timeit(lambda: client.load("a", path), timer=clock, number=1)
            client.delete("a")
            return seconds

        client.health()
        before = server.memory("VmHWM")
        load()
        yield load, server.memory("VmHWM") - before


def peer_time(kind, path):
    if kind not in PEERS:
        return 0
    return timeit.timeit(lambda: PEERS[kind](path), timer=time.process_time, number=1)


def costs(kind, small, large):
    """Seconds for the small file, the large one and the peer, and memory for the first two."""
    with loading(small) as (load_small, less), loading(large) as (load_large, more):
        # In turns, since a shared machine's speed drifts by more than the targets allow.
        rounds = [(load_small(), load_large(), peer_time(kind, large)) for _ in range(3)]
    return *np.min(rounds, axis=0), less, more


def projection_error():
    counts = documents(2000, 100_000)[0].astype(float)
    rarity = np.log(2000 / np.maximum((counts > 0).sum(axis=0), 1))
    table = []
    with serving() as client:
        for name, matrix in ("counts", counts), ("TF-IDF", (counts * rarity).tocsr()):
            exact, seen = cosines(client, matrix, 200)
            error = np.abs(seen - exact)
            figures = np.sqrt(np.mean(error**2)), np.quantile(error, 0.99), error.max()
            table.append([name, *(f"{figure:.3f}" for figure in figures)])
    print_table(["error in the cosine", "root mean square", "99th percentile", "largest"], table)


def run():
    pa.set_cpu_count(1)
    table, growth, targets = [], [], []
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for folder, rows in zip((small, large), SIZES, strict=True):
            write_files(Path(folder), rows)
        for path in sorted(Path(large).iterdir()):
            kind = path.name.removeprefix("a.")
            brief, seconds, peer, less, memory = costs(kind, Path(small, path.name), path)
            growth.append((seconds / brief, memory / less))
            sizes = f"{path.stat().st_size / 1e6:.0f}", milliseconds(seconds), f"{memory / 1e6:.0f}"
            ratios = (f"{ratio:.1f}" for ratio in growth[-1])
            table.append([kind, *sizes, *ratios, milliseconds(peer) if peer else ""])
            if most := MOST_OVER_PYARROW.get(kind):
                targets.append(Target(f"{kind}: time over PyArrow's", seconds / peer, at_most=most))
    print_table(["file", "MB", "ms", "peak MB", "time ×", "memory ×", "Python, ms"], table)
    print()
    projection_error()
    seconds, memory = np.max(growth, axis=0)
    return [
        *targets,
        Target("the most that time grows at ten times the rows", seconds, at_most=13),
        Target("the most that memory grows", memory, at_most=13),
    ]
