"""What the trainers' tests share, and a DDP job that they interrupt."""

import argparse
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from client.examples.toy_problem import make_data, make_model
from varibatch.torch import BatchSampler, Weighted

ROWS, BATCH_SIZE, STEPS_PER_EPOCH = 100, 12, 9


def take_step(model, optimizer, x, y, weights):
    optimizer.zero_grad()
    (weights * cross_entropy(model(x), y, reduction="none")).mean().backward()
    optimizer.step()


def train_alone(client, steps, batch_size=40, **options):
    """One process on the global batches, with no part of varibatch.torch."""
    features, labels = make_data()
    client.upload("toy-alone", features, labels)
    model = make_model()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in client.batches("toy-alone", batch_size, count=steps, **options):
        rows = batch.indices
        take_step(model, optimizer, features[rows], labels[rows], torch.from_numpy(batch.weights))
    return model


# Weights that differ from row to row, so that losing or misplacing them shows.
JOB_OPTIONS = {"target": "flat", "weights": "unbiased"}
JOB_BATCH_SIZE = 400


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--until", type=int, required=True)
    parser.add_argument("--pause-at", type=int, help="wait there while CHECKPOINT.paused exists")
    args = parser.parse_args()
    dist.init_process_group("gloo")
    sampler = BatchSampler(
        varibatch.Client(), "toy", global_batch_size=JOB_BATCH_SIZE, **JOB_OPTIONS
    )
    model = make_model()
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        sampler.load_state_dict(saved["sampler"])
    dataset = Weighted(TensorDataset(*make_data()))
    loader = DataLoader(dataset, batch_sampler=sampler, num_workers=1, persistent_workers=True)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    while sampler.step < args.until:
        for (x, y), weights in loader:
            take_step(parallel, optimizer, x, y, weights)
            if sampler.step == args.pause_at and dist.get_rank() == 0:
                paused = args.checkpoint.with_suffix(".paused")
                paused.touch()
                while paused.exists():
                    time.sleep(0.05)
            if sampler.step == args.until:
                break
    if dist.get_rank() == 0:
        torch.save({"model": model.state_dict(), "sampler": sampler.state_dict()}, args.checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
