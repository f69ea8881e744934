"""Hugging Face Accelerate.

VARIBATCH_SERVER=HOST:PORT torchrun --nproc-per-node 2 accelerate_loop.py
"""

from __future__ import annotations

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.torch import BatchSampler


def main() -> None:
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    features, labels = make_data()
    client = varibatch.Client()
    client.upload("toy", features, labels)
    sampler = BatchSampler(client, "toy", global_batch_size=40)
    loader = DataLoader(TensorDataset(features, labels), batch_sampler=sampler)

    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    # Not the loader: prepare() would split each rank's share again.
    model, optimizer = accelerator.prepare(model, optimizer)
    accelerator.register_for_checkpointing(sampler)  # For save_state() and load_state().

    for _ in range(sampler.epoch, 3):
        for x, y in loader:
            x, y = x.to(accelerator.device), y.to(accelerator.device)
            optimizer.zero_grad()
            accelerator.backward(torch.nn.functional.cross_entropy(model(x), y))
            optimizer.step()

    accelerator.print(report(accelerator.unwrap_model(model)))
    accelerator.end_training()


if __name__ == "__main__":
    main()
