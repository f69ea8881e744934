"""DistributedDataParallel with weights and checkpoints.

VARIBATCH_SERVER=HOST:PORT torchrun --nproc-per-node 2 torch_ddp.py --checkpoint run.pt

Run it again, at any world size that divides 40, and it goes on from the checkpoint.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.torch import BatchSampler, Weighted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    dist.init_process_group("gloo")

    features, labels = make_data()
    client = varibatch.Client()
    client.upload("toy", features, labels)  # Every rank may: equal content is stored once.
    sampler = BatchSampler(client, "toy", global_batch_size=40)
    dataset = Weighted(TensorDataset(features, labels))
    loader = DataLoader(dataset, batch_sampler=sampler, num_workers=1)

    model = make_model()
    if args.checkpoint and args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        sampler.load_state_dict(saved["sampler"])
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for _ in range(sampler.epoch, args.epochs):
        for (x, y), weights in sampler.follow(loader):
            optimizer.zero_grad()
            loss = (weights * cross_entropy(parallel(x), y, reduction="none")).mean()
            loss.backward()
            optimizer.step()
            if args.checkpoint and sampler.step % 20 == 0 and dist.get_rank() == 0:
                partial = args.checkpoint.with_suffix(".partial")
                torch.save({"model": model.state_dict(), "sampler": sampler.state_dict()}, partial)
                partial.replace(args.checkpoint)

    if dist.get_rank() == 0:
        print(report(model))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
