"""`varibatch demo` on five seeds, each with its own data. None was used to design the problems.

A cell has each method's mean, the reshuffle's first. The time is the whole command's.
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
MEANT = ("poisson_disk", "kdpp", "neighbors", "herded_epochs --focus")


def demo(seed):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        server.run(PROGRAM, "demo", f"--seed={seed}", "--results=results.json", cwd=folder)
        seconds = time.perf_counter() - began
        return json.loads(Path(folder, "results.json").read_text())["comparisons"], seconds


def means(results):
    ends = ([each["curve"][-1] for each in method["runs"]] for method in results["methods"])
    return ", ".join(f"{np.mean([end[results['metric']] for end in runs]):.3g}" for runs in ends)


def run():
    demos = [demo(seed) for seed in SEEDS]
    print_table(
        ["seed", *(f"{each['title']}: {each['metric']}" for each in demos[0][0]), "seconds"],
        [
            [seed, *map(means, comparisons), f"{seconds:.0f}"]
            for seed, (comparisons, seconds) in zip(SEEDS, demos, strict=True)
        ],
    )
    gains = [each["choice"] in MEANT for comparisons, _ in demos for each in comparisons]
    return [
        Target("comparisons that the problem's own method wins", sum(gains), at_least=len(gains)),
        Target("seconds of the slowest demo", max(seconds for _, seconds in demos), at_most=60),
    ]
