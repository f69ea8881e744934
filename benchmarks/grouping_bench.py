"""neighbors groups generated embeddings of 384 columns, beside FAISS, with two threads each.

Our time runs from the request to the first batch, with the embeddings on the server. FAISS builds
an index and searches it for only one row in eight, as many as we have groups, and need not give
each row to one group. It gets the fastest of its settings whose 7 neighbours are as near, by mean
cosine, as a group's rows are to the most central of them. Neither side has a hard core.

The second table is the share of a row's 8 nearest that are still its 8 nearest, among 2,048
embeddings whose variance falls with the axis, when they are kept as each kind of signal is.
"""

import itertools
import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import embeddings
from benchmarks.harness import Target, print_table, serving
from tests.support.data import draw

ROWS, COLUMNS, K, GROUP, THREADS = 1_000_000, 384, 64, 8, 2
OPTIONS = {"method": "neighbors", "hard_core": 0}


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def group(x):
    """The seconds of the upload and of the grouping, and the groups' nearness."""
    with serving(THREADS) as client:
        client.upload("rows", None, attributes={"row": np.arange(len(x))})
        began = time.perf_counter()
        signals = client.upload_signals("rows", x, kind="embedding")
        uploaded = time.perf_counter()
        draw(client, "rows", K, 1, signals=signals, **OPTIONS)
        seconds = uploaded - began, time.perf_counter() - uploaded
        batches = draw(client, "rows", K, 500, signals=signals, **OPTIONS)
    points = x[batches.reshape(len(batches), GROUP, -1).transpose(0, 2, 1).reshape(-1, GROUP)]
    sums = (points @ points.transpose(0, 2, 1)).sum(2) - 1
    return *seconds, float(sums.max(1).mean() / (GROUP - 1))


def search(index, x, **settings):
    queries = np.ascontiguousarray(x[::GROUP])
    began = time.perf_counter()
    cosines, found = index.search(queries, GROUP, **settings)
    seconds = time.perf_counter() - began
    others = (found != np.arange(0, len(x), GROUP)[:, None]) & (found >= 0)
    nearest = others & (others.cumsum(1) < GROUP)
    return seconds, float(cosines[nearest].sum() / (len(queries) * (GROUP - 1)))


def inverted_file(x, lists, goal):
    """Searches more of the nearest list, until the neighbours are near enough."""
    began = time.perf_counter()
    index = faiss.index_factory(COLUMNS, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.min_points_per_centroid = 5, 1
    index.train(x[: 32 * lists])
    index.add(x)
    building = time.perf_counter() - began
    for codes in (2**power for power in range(4, 13)):
        seconds, nearness = search(
            index, x, params=faiss.SearchParametersIVF(nprobe=1, max_codes=codes)
        )
        if nearness >= goal:
            break
    return f"IVF, {lists} lists, {codes} rows searched", building + seconds, nearness


def graph(x):
    """The smallest graph that FAISS builds well; a larger one is slower still."""
    began = time.perf_counter()
    index = faiss.IndexHNSWFlat(COLUMNS, 4, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction, index.hnsw.efSearch = 8, 16
    index.add(x)
    building = time.perf_counter() - began
    seconds, nearness = search(index, x)
    return "HNSW, M = 4", building + seconds, nearness


def kept_neighbours(columns):
    """A gradient's projection is stood in for by a dense Gaussian one, which is no worse."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        x = np.array(embeddings.write(Path(folder, "x.npy"), 2048, columns))

    def nearest(points):
        return np.argsort(-unit(points) @ unit(points).T)[:, 1:9]

    forms = x @ rng.normal(size=(columns, 48)), np.round(127 * x / abs(x).max(1, keepdims=True))
    return [
        f"{(nearest(x)[:, :, None] == nearest(form)[:, None]).sum() / (8 * len(x)):.0%}"
        for form in forms
    ]


def run():
    with tempfile.TemporaryDirectory() as folder:
        x = unit(np.array(embeddings.write(Path(folder, "x.npy"), ROWS, COLUMNS)))
    tenth = np.median([group(x[: ROWS // 10]) for _ in range(3)], axis=0)
    upload, seconds, nearness = np.median([group(x) for _ in range(3)], axis=0)
    faiss.omp_set_num_threads(THREADS)
    with threadpool_limits(THREADS):
        peers = [
            *(inverted_file(x, lists, nearness) for lists in (64, 128, 256, 512, 1024)),
            graph(x),
        ]
    ours = [("neighbors, a tenth of the rows", *tenth[1:]), ("neighbors", seconds, nearness)]
    table = [
        [name, f"{taken:.2f}", f"{near:.3f}"] for name, taken, near in itertools.chain(ours, peers)
    ]
    print_table(["side", "seconds", "mean cosine"], table)
    print(f"\nUploading the embeddings took {upload:.1f} s.\n")
    widths = [[columns, *kept_neighbours(columns)] for columns in (384, 1024, 4096)]
    print_table(["columns", "projected to 48", "a byte a column"], widths)
    fastest = min((taken for _, taken, near in peers if near >= nearness), default=np.inf)
    return [
        Target("time over FAISS's", seconds / fastest, at_most=1),
        Target("time over that for a tenth of the rows", seconds / tenth[1], at_most=13),
    ]
