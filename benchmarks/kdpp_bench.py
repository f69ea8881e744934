"""kdpp against DPPy: Fashion-MNIST, the cosine kernel, k = 102, set-up excluded on both sides.

GS is DPPy's default mode. Its vfx and alpha get two minutes for their set-up and three batches.
"""

import functools
import multiprocessing
import time

import numpy as np
from dppy.finite_dpps import FiniteDPP
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    Target,
    fashion_mnist,
    milliseconds,
    print_table,
    seconds_per_batch,
    serving,
)
from tests.support.data import draw

K, SIZES, PATIENCE = 102, (6149, 60_000), 120


@functools.cache
def unit_rows(rows):
    pixels = fashion_mnist()[0][:rows].astype(float)
    return pixels / np.linalg.norm(pixels, axis=1, keepdims=True)


def dot_products(a, b=None):
    return np.atleast_2d(a) @ np.atleast_2d(a if b is None else b).T


def sample(peer, mode, count, **options):
    """The median seconds of a batch after the first, which sets up, and the batches."""
    rng, seconds, batches = np.random.RandomState(0), [], []
    for _ in range(1 + count):
        began = time.perf_counter()
        batches.append(peer.sample_exact_k_dpp(K, mode, random_state=rng, **options))
        seconds.append(time.perf_counter() - began)
    return np.median(seconds[1:]), batches


def sample_without_spectrum(rows, mode):
    peer = FiniteDPP("likelihood", L_eval_X_data=(dot_products, unit_rows(rows)))
    with threadpool_limits(1):
        return sample(peer, mode, 3, verbose=False)


def peer_results(rows):
    """By mode: seconds and batches, or why there are none."""
    peer = FiniteDPP("likelihood", L_gram_factor=unit_rows(rows).T)
    results = {mode: sample(peer, mode, 7) for mode in ("GS", "GS_bis")}
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        tries = {m: pool.apply_async(sample_without_spectrum, (rows, m)) for m in ("vfx", "alpha")}
        deadline = time.monotonic() + PATIENCE
        for mode, pending in tries.items():
            try:
                results[mode] = pending.get(max(0, deadline - time.monotonic()))
            except multiprocessing.TimeoutError:
                results[mode] = "out of time"
            except (ValueError, MemoryError, np.linalg.LinAlgError) as error:
                results[mode] = type(error).__name__
    return results


def line(name, rows, result):
    if isinstance(result, str):
        return name, f"{rows:,}", result, ""
    seconds, batches = result
    logs = [np.linalg.slogdet(dot_products(unit_rows(rows)[batch]))[1] for batch in batches]
    quality = f"{np.mean(logs):.1f} ± {np.std(logs, ddof=1) / np.sqrt(len(logs)):.1f}"
    return name, f"{rows:,}", milliseconds(seconds), quality


def run():
    table, ours, targets = [], {}, []
    for rows in SIZES:
        with serving() as client:
            client.upload("images", fashion_mnist()[0][:rows])
            ours[rows] = seconds_per_batch(client, "images", K, method="kdpp")
            batches = draw(client, "images", K, 100, method="kdpp")
        table.append(line("Varibatch, over gRPC", rows, (ours[rows], batches)))
        theirs = peer_results(rows)
        table += [line(f"DPPy, {mode}", rows, result) for mode, result in theirs.items()]
        best = min(result[0] for result in theirs.values() if not isinstance(result, str))
        what = f"times as fast as DPPy's best at {rows:,} rows"
        targets.append(Target(what, best / ours[rows], at_least=300))
    print_table(["sampler", "rows", "ms a batch", "mean log det"], table)
    return [
        *targets,
        Target("cost at 60,000 rows over 6,149", ours[60_000] / ours[6149], at_most=2),
    ]
