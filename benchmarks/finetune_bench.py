"""A small Llama trained by transformers' Trainer on docstrings with their functions.

Each seed draws its own rows and starting weights, and all sides train on those for an epoch with
AdamW at a constant rate, on one thread. A side's rate, and the fastest shuffle's micro-batch, are
the best on a seed that is not reported. Other sides have the usual 8 rows to a micro-batch. A side
that is then above the shuffle's validation loss trains on until it is there. Times run from making
the trainer, so they hold attach's server, upload and tests, and leave out validation.

The second table has TRL's SFTTrainer on two ranks, with about as many tokens in a step on each
side. Each is timed with 1, 2 and 4 micro-batches a rank, after three steps to warm up.

± is the standard deviation over seeds. Finished runs are kept in build/ until the last is done.
"""

import json

from benchmarks.harness import Target
from benchmarks.runs import KEEP_FREED_MEMORY, run_job
from tests.support import server
from tests.support.torchrun import LOOPBACK, torchrun


def run():
    share = run_job("finetune")["pack"]
    command = torchrun(2, "-m", "benchmarks.trl_ranks_job")
    job = server.run(*command, env=LOOPBACK | KEEP_FREED_MEMORY, timeout=3600)
    *table, figures = job.stdout[job.stdout.index("| side") :].strip().splitlines()
    print("", *table, sep="\n")
    rates = json.loads(figures)
    return [
        Target("pack's share of the shuffle's time to its loss", share, at_most=0.5),
        Target("tokens a second over padding_free", rates["pack"] / rates["padding_free"], 1),
        Target("tokens a second over TRL's packing", rates["pack"] / rates["packing"], 1),
    ]
