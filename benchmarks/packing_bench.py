"""How evenly a step's work is spread: 256 rows in 16 parts over 8 ranks, for an epoch.

Rows are docstrings with their functions, in GPT-2's tokens. A part's size is what a model computes
on, so it includes any padding. The two shares are the mean part over the largest of its step, which
the ranks wait for, and over the largest of the epoch, which sets the memory. "Real" is the share of
the tokens that are no padding. TRL's packs have the size of our mean part, so its steps hold no
fixed number of rows. The time to pack includes drawing and sorting the step, and sending it.
"""

import numpy as np

from benchmarks.harness import Target, milliseconds, seconds_per_batch, serving
from benchmarks.runs import run_job


def run():
    of_step, of_epoch = run_job("packing")
    lengths = np.minimum(np.random.default_rng(0).lognormal(5.8, 0.9, 200_000).astype(int), 4096)
    with serving() as client:
        client.upload("lengths", None, attributes={"length": lengths})
        packs = {"pack": True, "micro_batches": 8, "world_size": 64, "length": "length"}
        seconds = seconds_per_batch(client, "lengths", 4096, method="uniform", **packs)
    print(f"\nA step of 4,096 log-normal rows in 512 parts takes {milliseconds(seconds)} ms.")
    return [
        Target("the mean pack over its step's largest", of_step, at_least=0.99),
        Target("the mean pack over the epoch's largest", of_epoch, at_least=0.95),
        Target("ms to pack 4,096 rows into 512 parts", 1000 * seconds, at_most=10),
    ]
