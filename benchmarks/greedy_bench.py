"""herding and dpp_map against their peers: 100 of all 16,384 rows in 64 components.

"In all" runs from the features in memory to the selection: for us, upload, preparation and the
first batch. "Again" is a further selection with everything kept that the library can keep.
We and goodpoints have the median of five runs. JAX's compilation is left out of both.
The peers need about 18 GB.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import components
from benchmarks.harness import (
    Target,
    milliseconds,
    print_table,
    seconds_per_batch,
    seconds_per_call,
    serving,
)

K = 100
# With 64, 256 or 512, JAX is no faster, and can take from 9 to over 23 GB.
COREAX_BLOCK_SIZES = 128, 1024, 2048


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def median_run(run):
    """Of five, by the seconds that each gives first."""
    return sorted((run() for _ in range(5)), key=lambda result: result[0])[2]


def alone(peer, *arguments):
    """In a new process, which frees the peer's memory, and on one core, JAX's only firm limit."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(peer, *arguments).result()
    finally:
        os.sched_setaffinity(0, cores)


def ours(method):
    options = {"method": method, "pool": components.ROWS, "bandwidth": components.bandwidth()}

    def select(client):
        client.upload("points", components.points())
        return next(client.batches("points", K, count=1, **options)).indices

    def run_once():
        with serving() as client:
            client.health()
            return timed(lambda: select(client))

    in_all, rows = median_run(run_once)
    with serving() as client:
        select(client)
        return in_all, seconds_per_batch(client, "points", K, **options), rows


def goodpoints():
    from goodpoints.herding import herding

    x = components.points()
    halves = np.einsum("ij,ij->i", x, x) / 2
    gain = np.float32(components.bandwidth() ** -2)

    def kernel(y, _):
        return np.exp((x @ y[0] - halves - y[0] @ y[0] / 2) * gain)

    halvings = np.log2(components.ROWS / (K + 0.5))
    in_all, rows = median_run(lambda: timed(lambda: herding(x, halvings, kernel, unique=True)))
    return in_all, None, rows


def coreax(block_size):
    os.environ["JAX_PLATFORMS"] = "cpu"
    import equinox
    import jax
    from coreax.data import Data
    from coreax.kernels import SquaredExponentialKernel
    from coreax.solvers import KernelHerding

    data = Data(jax.numpy.asarray(components.points()))
    kernel = SquaredExponentialKernel(length_scale=components.bandwidth())
    reduce = equinox.filter_jit(KernelHerding(K, kernel, block_size=block_size).reduce)
    coreset, state = jax.block_until_ready(reduce(data))
    jax.block_until_ready(reduce(data, state))
    in_all = timed(lambda: jax.block_until_ready(reduce(data)))[0]
    again = seconds_per_call(lambda: jax.block_until_ready(reduce(data, state)))
    return in_all, again, np.asarray(coreset.unweighted_indices)


def submodlib():
    from submodlib import LogDeterminantFunction

    x = components.points()
    components.bandwidth()  # Cached, so that the clock leaves it out, as it does for ours.

    def build():
        gram = components.kernel(x, x)
        return LogDeterminantFunction(components.ROWS, "dense", 0, sijs=gram)

    def select():
        function.clearMemoization()
        return [row for row, _ in function.maximize(K, "LazyGreedy", show_progress=False)]

    building, function = timed(build)
    first, rows = timed(select)
    return building + first, seconds_per_call(select), rows


def run():
    results = {"herding": ours("herding"), "dpp_map": ours("dpp_map")}
    results |= {peer.__name__: alone(peer) for peer in (goodpoints, submodlib)}
    runs = (alone(coreax, block_size) for block_size in COREAX_BLOCK_SIZES)
    results["coreax"] = min(runs, key=lambda result: result[0])
    in_all = {name: result[0] for name, result in results.items()}
    mmd = {name: components.mmd(result[2]) for name, result in results.items()}
    log_det = {name: components.log_determinant(result[2]) for name, result in results.items()}
    table = []
    for name in ("herding", "goodpoints", "coreax", "dpp_map", "submodlib"):
        again = milliseconds(results[name][1]) if results[name][1] else ""
        quality = f"{mmd[name]:.4f}", f"{log_det[name]:.2f}"
        table.append([name, milliseconds(in_all[name]), again, *quality])
    print_table(["sampler", "in all, ms", "again, ms", "MMD", "log det"], table)
    peer = min("goodpoints", "coreax", key=in_all.get)
    volume = np.exp((log_det["dpp_map"] - log_det["submodlib"]) / K)
    return [
        Target(f"herding, times as fast as {peer}", in_all[peer] / in_all["herding"], at_least=6),
        Target("herding's MMD over its", mmd["herding"] / mmd[peer], at_most=1.02),
        Target(
            "dpp_map, times as fast as submodlib",
            in_all["submodlib"] / in_all["dpp_map"],
            at_least=20,
        ),
        Target("dpp_map's determinant over its, for each row", volume, at_least=0.98),
    ]
