"""Hugging Face Accelerate, with two micro-batches to a step.

VARIBATCH_SERVER=HOST:PORT torchrun --nproc-per-node 2 accelerate_loop.py --checkpoint run

Run it again, at any world size that divides 20, and it goes on from the checkpoint.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.accelerate import attach
from varibatch.torch import BatchSampler


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    accelerator = Accelerator(cpu=not torch.cuda.is_available(), gradient_accumulation_steps=2)
    features, labels = make_data()
    client = varibatch.Client()
    client.upload("toy", features, labels)
    sampler = BatchSampler(client, "toy", global_batch_size=40)

    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    shuffled = DataLoader(TensorDataset(features, labels), batch_size=10, shuffle=True)
    model, optimizer, shuffled = accelerator.prepare(model, optimizer, shuffled)
    loader = attach(accelerator, shuffled, sampler)
    if args.checkpoint and args.checkpoint.exists():
        accelerator.load_state(args.checkpoint)

    for _ in range(sampler.epoch, args.epochs):
        for x, y in loader:
            with accelerator.accumulate(model):
                accelerator.backward(torch.nn.functional.cross_entropy(model(x), y))
                optimizer.step()
                optimizer.zero_grad()
            if args.checkpoint and accelerator.sync_gradients and sampler.step % 20 == 0:
                accelerator.save_state(args.checkpoint)

    accelerator.print(report(accelerator.unwrap_model(model)))
    accelerator.end_training()


if __name__ == "__main__":
    main()
