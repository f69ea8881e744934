"""distilgpt2 fine-tuned by transformers' Trainer on WordNet's glosses. Each run has one thread.

Each seed draws its own glosses, and all sides train on those for an epoch with AdamW at a constant
rate. A side's rate, and its split of a step into micro-batches, are the best on a seed that is not
reported. A side that is then above the shuffle's validation loss trains on until it is there. Times
run from making the trainer, so they hold attach's server and upload, and leave out validation.
± is the standard deviation over seeds. Finished runs are kept in build/ until the last is done.
"""

from benchmarks.harness import Target
from benchmarks.runs import run_job


def run():
    share = run_job("finetune")["attach"]
    return [Target("attach's share of the shuffle's time to its loss", share, at_most=2 / 3)]
