"""kdpp against DPPy: Fashion-MNIST, the cosine kernel, k = 102, set-up excluded on both sides."""

import numpy as np
from dppy.finite_dpps import FiniteDPP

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


def run():
    pixels = fashion_mnist()[0]
    unit = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)

    def row(name, rows, seconds, batches):
        logs = [np.linalg.slogdet(unit[b].astype(float) @ unit[b].T)[1] for b in batches]
        quality = f"{np.mean(logs):.1f} ± {np.std(logs, ddof=1) / np.sqrt(len(logs)):.1f}"
        return name, f"{rows:,}", milliseconds(seconds), quality

    table, ours, theirs = [], {}, {}
    with serving() as client:
        for rows in (ROWS, len(pixels)):
            client.upload("images", pixels[:rows])
            ours[rows] = seconds_per_batch(client, "images", K, method="kdpp")
            batches = draw(client, "images", K, 100, method="kdpp")
            table.append(row("Varibatch, over gRPC", rows, ours[rows], batches))
    peer = FiniteDPP("likelihood", L_gram_factor=unit[:ROWS].T.astype(float))
    rng = np.random.RandomState(0)
    peer.sample_exact_k_dpp(K, random_state=rng)  # Its eigendecomposition.
    for mode in ("GS", "GS_bis"):
        peer.flush_samples()
        theirs[mode] = seconds_per_call(
            lambda mode=mode: peer.sample_exact_k_dpp(K, mode, random_state=rng)
        )
        table.append(row(f"DPPy, {mode}", ROWS, theirs[mode], peer.list_of_samples))
    print_table(["sampler", "rows", "ms a batch", "mean log det"], table)
    return [
        Target("times as fast as DPPy's best", min(theirs.values()) / ours[ROWS], at_least=500),
        Target("cost at 60,000 rows over 6,149", ours[len(pixels)] / ours[ROWS], at_most=2),
    ]
