"""A DDP job that accumulates each step's gradient over unequal parts, and saves the gradients."""

import contextlib
import itertools
import sys

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from client.examples.toy_problem import make_data, make_model
from varibatch.torch import BatchSampler, Weighted

BATCH_SIZE, STEPS = 40, 4
OPTIONS = {"rows": range(900), "mix_by": "label", "mix": {0: 1, 1: 2, 2: 3, 3: 4}}
OPTIONS |= {"weights": "unbiased", "length": "length"}


def take_gradient(model):
    gradient = torch.cat([parameter.grad.ravel() for parameter in model.parameters()])
    model.zero_grad()
    return gradient


def main():
    sampler = BatchSampler(
        varibatch.Client(), "toy-lengths", global_batch_size=BATCH_SIZE, max_tokens=300, **OPTIONS
    )
    loader = DataLoader(Weighted(TensorDataset(*make_data())), batch_sampler=sampler)
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(make_model().double())
    parts, gradients, sizes = sampler.plan.micro_batches, [], set()
    for at, ((x, y), weights) in enumerate(itertools.islice(loader, STEPS * parts), 1):
        with model.no_sync() if at % parts else contextlib.nullcontext():
            losses = cross_entropy(model(x.double()), y, reduction="none")
            ((weights * losses).mean() / parts).backward()
        sizes.add(len(y))
        if at % parts == 0:
            gradients.append(take_gradient(model))
    if dist.get_rank() == 0:
        torch.save({"gradients": gradients, "sizes": sorted(sizes)}, sys.argv[1])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
