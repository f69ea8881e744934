"""What a trainer waits for: attach's start on a million rows, and focus at each step.

The datasets are shuffled, and then split so that a million rows remain. A start includes that of
the server, the upload and the plan, on all cores. Focus is set against a shuffle on a 784-128-10
network, k = 100. Each figure is the median of three.
"""

from benchmarks.harness import Target
from benchmarks.runs import run_job


def run():
    figures = run_job("waits")
    return [
        Target("seconds to attach with sources and features", figures["features"], at_most=3.5),
        Target("seconds to attach to pairs with no duplicates", figures["pairs"], at_most=2),
        Target("ms that focus adds to a step", figures["focus"], at_most=1.8),
    ]
