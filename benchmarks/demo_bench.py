"""`varibatch demo` on five seeds, each with its own data.

A cell has the shuffle's mean cost, and then ours. The time is the whole command's.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Target, print_table
from tests.support import server
from tests.support.cli import PROGRAM

# A demo's runs take the seeds just above its own.
SEEDS = range(0, 100, 20)


def demo(seed):
    """Each saving's two costs by its unit, and the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        server.run(PROGRAM, "demo", f"--seed={seed}", "--results=results.json", cwd=folder)
        seconds = time.perf_counter() - began
        savings = json.loads(Path(folder, "results.json").read_text())["savings"]
    return {x["unit"]: [np.mean(side["costs"]) for side in x["sides"]] for x in savings}, seconds


def run():
    demos = [demo(seed) for seed in SEEDS]
    print_table(
        ["seed", *demos[0][0], "seconds"],
        [
            [seed, *(f"{a:.5g}, {b:.5g}" for a, b in costs.values()), f"{seconds:.0f}"]
            for seed, (costs, seconds) in zip(SEEDS, demos, strict=True)
        ],
    )
    shares = [ours / shuffle for costs, _ in demos for shuffle, ours in costs.values()]
    return [
        Target("our greatest share of a shuffle's cost", max(shares), at_most=0.75),
        Target("seconds of the slowest demo", max(seconds for _, seconds in demos), at_most=60),
    ]
