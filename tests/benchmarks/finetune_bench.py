"""distilgpt2 fine-tuned by transformers' Trainer on WordNet's glosses. Each run has one thread.

Each seed draws its own glosses, and all sides train on those for an epoch with AdamW at a constant
rate. A side's rate, and its split of a step into micro-batches, are the best on a seed that is not
reported. A side that is then above the shuffle's validation loss trains on until it is there. Times
run from making the trainer, so they hold attach's server and upload, and leave out validation.
± is the standard deviation over seeds. Finished runs are kept in build/ until the last is done.
"""

import json

from tests.benchmarks.harness import Target
from tests.support import server
from tests.support.torchrun import TRAINERS_PYTHON

# Otherwise glibc maps the embedding's gradient afresh for each micro-batch, which slows every side.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**36)}


def run():
    env = KEEP_FREED_MEMORY | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    job = server.run(TRAINERS_PYTHON, "-m", "tests.benchmarks.finetune_job", env=env, timeout=7200)
    *table, shares = job.stdout.strip().splitlines()
    print(*table, sep="\n")
    share = json.loads(shares)["attach"]
    return [Target("attach's share of the shuffle's time to its loss", share, at_most=2 / 3)]
