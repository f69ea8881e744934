"""A two-layer network under DDP. Each rank prints, as JSON, where its time went."""

import json
import sys
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import varibatch
from client.examples.fashion_mnist import load
from varibatch.torch import BatchSampler

BATCH_SIZE, EPOCHS = 256, 10


class Stopwatch:
    """Adds up the time spent getting batches of indices from a sampler."""

    def __init__(self, sampler):
        self.sampler = sampler
        self.seconds = 0

    def __iter__(self):
        began = time.perf_counter()
        for indices in self.sampler:
            self.seconds += time.perf_counter() - began
            yield indices
            began = time.perf_counter()


def main():
    dist.init_process_group("gloo")
    dataset = TensorDataset(*map(torch.from_numpy, load()))
    if sys.argv[1] == "varibatch":
        sampler = BatchSampler(varibatch.Client(), "images", global_batch_size=BATCH_SIZE)
        assert len(sampler) > 0  # Waits for the preparation, which the gradient benchmark times.
    else:
        size = BATCH_SIZE // dist.get_world_size()
        sampler = torch.utils.data.BatchSampler(DistributedSampler(dataset), size, drop_last=False)
    layers = torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    stopwatch = Stopwatch(sampler)
    loader = DataLoader(dataset, batch_sampler=stopwatch)
    dist.barrier()
    began = time.perf_counter()
    for _ in range(EPOCHS):
        for x, y in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
    times = {"total": time.perf_counter() - began, "waiting": stopwatch.seconds}
    sys.stdout.write(json.dumps(times) + "\n")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
