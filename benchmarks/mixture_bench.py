"""Mixtures beside datasets.interleave_datasets and Grain, and at 10 million rows of 1,000 sources.

The small mixture has sources of 95,000, 20,000 and 5,000 rows with shares of 0.5, 0.2 and 0.3, in
steps of 100. A repeat is early if its source still had a row that had come less often. Grain
shuffles and repeats each source, and mixes them. interleave_datasets gets shuffled sources and
stops when all are exhausted, and is timed at its best: as a map-style dataset, which is built once
and then indexed. A resume runs from making the mixture to having the rows of step 1,000,000.
"""

import functools
import time

import datasets
import grain
import numpy as np

from benchmarks.harness import Target, milliseconds, print_table, serving

SIZES, SHARES, K, STEPS, FAR = (95_000, 20_000, 5_000), (0.5, 0.2, 0.3), 100, 1500, 1_000_000
SOURCES = np.repeat(np.arange(3), SIZES)
POOLS = [np.flatnonzero(source == SOURCES).tolist() for source in range(3)]


def ours(client, first, count):
    options = {"mix_by": "source", "mix": dict(enumerate(SHARES)), "seed": first}
    return [b.indices for b in client.batches("small", K, start=first, count=count, **options)]


def with_grain(first, count):
    parts = [grain.MapDataset.source(pool).shuffle(0).repeat() for pool in POOLS]
    mixed = grain.MapDataset.mix(parts, SHARES)
    return [mixed[i] for i in range(first * K, (first + count) * K)]


def with_datasets(first, count):
    parts = [datasets.Dataset.from_dict({"row": pool}).shuffle(0) for pool in POOLS]
    mixed = datasets.interleave_datasets(parts, SHARES, 0, stopping_strategy="all_exhausted")
    return mixed[np.arange(first * K, (first + count) * K) % len(mixed)]["row"]


def measure(draw):
    steps = np.reshape(draw(0, STEPS), (STEPS, K))
    counts = np.stack([(SOURCES[steps] == source).sum(1) for source in range(3)], 1)
    errors, visits, early = abs(counts - np.multiply(SHARES, K)), np.zeros(len(SOURCES), int), 0
    for rows in steps:
        np.add.at(visits, rows, 1)
        least = np.minimum.reduceat(visits, np.cumsum([0, *SIZES[:-1]]))
        early += int((visits[rows] > least[SOURCES[rows]] + 1).sum())
    began = time.perf_counter()
    draw(FAR, 1)
    return errors.max(), errors.mean(), early, time.perf_counter() - began


def at_scale(client):
    rng = np.random.default_rng(0)
    client.upload("large", None, attributes={"source": rng.integers(1000, size=10_000_000)})
    options = {"mix_by": "source", "mix": dict(enumerate(rng.dirichlet(np.ones(1000))))}

    def seconds(start, count):
        began = time.perf_counter()
        for _ in client.batches("large", 1024, start=start, count=count, **options):
            pass
        return time.perf_counter() - began

    first, seek, batch = seconds(0, 1), seconds(FAR, 1), seconds(2 * FAR, 20_000) / 20_000
    print(f"\nAt 10 million rows the first batch takes {first:.1f} s.")
    return [
        Target("ms for a batch of 1,024", 1000 * batch, at_most=5),
        Target("seconds for a seek", seek, at_most=1),
    ]


def run():
    datasets.disable_progress_bars()
    with serving() as client:
        client.upload("small", None, attributes={"source": SOURCES})
        sides = {"Varibatch": functools.partial(ours, client), "Grain": with_grain}
        figures = {
            x: measure(f) for x, f in (sides | {"interleave_datasets": with_datasets}).items()
        }
        print_table(
            ["", "worst error of a share, rows", "mean error", "early repeats", "resume, ms"],
            [
                [side, f"{worst:.0f}", f"{mean:.2f}", early, milliseconds(seconds)]
                for side, (worst, mean, early, seconds) in figures.items()
            ],
        )
        return [Target("our early repeats", figures["Varibatch"][2], at_most=0), *at_scale(client)]
