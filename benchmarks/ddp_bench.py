"""Two DDP processes train a 784-256-10 network on Fashion-MNIST: 10 epochs, global batch 256.

Waiting is all the time that the slower rank spends in the sampler. The server has one thread and
shares the machine with the trainers.
"""

import json

from benchmarks.harness import Target, fashion_mnist, print_table, serving
from tests.support import server
from tests.support.torchrun import LOOPBACK, torchrun


def run():
    table, share = [], {}
    with serving() as client:
        client.upload("images", *fashion_mnist())
        env = LOOPBACK | {"VARIBATCH_SERVER": client.server}
        for sampler in ("DistributedSampler", "varibatch"):
            job = server.run(*torchrun(2, "-m", "benchmarks.ddp_job", sampler), env=env)
            rank = max(map(json.loads, job.stdout.splitlines()), key=lambda r: r["waiting"])
            share[sampler] = 100 * rank["waiting"] / rank["total"]
            times = f"{rank['total']:.1f}", f"{rank['waiting']:.3f}", f"{share[sampler]:.2f}%"
            table.append([sampler, *times])
    print_table(["sampler", "training, s", "waiting, s", "share"], table)
    return [Target("percent of the job spent waiting for batches", share["varibatch"], at_most=1.8)]
