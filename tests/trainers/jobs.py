"""What the trainers' tests share, and a DDP job that they interrupt."""

import argparse
import itertools
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from client.examples.toy_problem import make_data, make_model
from varibatch.torch import BatchSampler, Weighted

ROWS, BATCH_SIZE, STEPS_PER_EPOCH = 100, 12, 9
# Weights that differ from row to row, so that losing or misplacing them shows.
WEIGHTED = {"target": "flat", "weights": "unbiased"}


def descend(optimizer, outputs, labels, weights):
    optimizer.zero_grad()
    (weights * cross_entropy(outputs, labels, reduction="none")).mean().backward()
    optimizer.step()


def watch_rows(sampler, rows, parts=1, backward=torch.Tensor.backward):
    """Each row's gradient is its number."""
    outputs = torch.zeros(len(rows), 1, requires_grad=True)
    sampler.watch(outputs)
    backward((outputs[:, 0] * rows).mean() / parts)


def train_alone(client, steps, batch_size=40, *, dtype=torch.float32, feedback=False, **options):
    """One process on the global batches, with no part of varibatch.torch or of Feedback."""
    features, labels = make_data()
    client.upload("toy-alone", features, labels)
    model = make_model().to(dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    signals = torch.zeros(len(labels), 4)
    length = client.plan("toy-alone", batch_size).steps_per_epoch if feedback else steps
    for start in range(0, steps, length):
        if start:
            options["signals"] = client.upload_signals("toy-alone", signals)
        count = min(length, steps - start)
        for batch in client.batches("toy-alone", batch_size, start=start, count=count, **options):
            outputs, y = model(features[batch.indices].to(dtype)), labels[batch.indices]
            signals[batch.indices] = (outputs.detach().softmax(1) - one_hot(y, 4)).float()
            descend(optimizer, outputs, y, torch.from_numpy(batch.weights))
    return model


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--batch-size", type=int, default=40)
    parser.add_argument("--until", type=int, default=10**5, help="or until CHECKPOINT.stop exists")
    parser.add_argument("--pause-at", type=int, help="wait there while CHECKPOINT.paused exists")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--feedback", action="store_true")
    args = parser.parse_args()
    dist.init_process_group("gloo")
    options = {} if args.feedback else WEIGHTED
    sampler = BatchSampler(varibatch.Client(), "toy", global_batch_size=args.batch_size, **options)
    # In float64, so that signals round to the same float32 at every world size.
    model = make_model().double()
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        sampler.load_state_dict(saved["sampler"])
    dataset = Weighted(TensorDataset(*make_data()))
    loader = DataLoader(dataset, batch_sampler=sampler, num_workers=args.workers)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for (x, y), weights in itertools.chain.from_iterable(itertools.repeat(sampler.follow(loader))):
        outputs = parallel(x.double())
        if args.feedback:
            sampler.watch(outputs)
        descend(optimizer, outputs, y, weights)
        if sampler.step == args.pause_at and dist.get_rank() == 0:
            paused = args.checkpoint.with_suffix(".paused")
            paused.touch()
            while paused.exists():
                time.sleep(0.05)
        if sampler.step == args.until or (sampler.step % 20 == 0 and told_to_stop(args.checkpoint)):
            break
    state = {"model": model.state_dict(), "sampler": sampler.state_dict()}
    if dist.get_rank() == 0:
        torch.save(state, args.checkpoint)
    dist.destroy_process_group()


def told_to_stop(checkpoint):
    told = torch.tensor(int(checkpoint.with_suffix(".stop").exists()))
    dist.all_reduce(told)
    return bool(told)


if __name__ == "__main__":
    main()
