"""The runs of focus_bench.py, in .env/trainers. The last line printed is JSON."""

import functools
import itertools
import json
import time
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from benchmarks.grab import Grab
from benchmarks.harness import fashion_mnist, print_table
from benchmarks.info_batch import InfoBatch
from benchmarks.runs import TUNING_SEED, best_rate, kept, local_client, spread, two_at_a_time
from varibatch.torch import BatchSampler

K = 100


def softmax():
    return nn.Linear(64, 10)


def network():
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def convolutional(channels=8):
    return nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        nn.Conv2d(1, channels, 5, stride=2),
        nn.ReLU(),
        nn.Conv2d(channels, 2 * channels, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(50 * channels, 10),
    )


class Task(NamedTuple):
    model: object
    sides: list
    first_rate: float
    rows: int = 25_600
    steps: int = 2048
    augments: bool = False
    wrong_labels: float = 0
    seeds: int = 5


# A side is an ordering, and its steps relative to the task's.
PEERS = [("shuffle", 1), ("focus", 1), ("InfoBatch", 1), ("GraB", 1)]
TASKS = {
    "softmax": Task(
        softmax,
        [("shuffle", 1), ("shuffle, k = 200", 1), ("herded", 1), ("feedback", 1)],
        0.032,
        51_200,
    ),
    "network": Task(
        network, [("shuffle", 1), ("shuffle", 1.5), ("feedback", 1), ("focus", 1)], 0.004
    ),
    "wrong labels": Task(network, [("shuffle", 1), ("focus", 1)], 0.002, wrong_labels=0.2),
    "convolutional": Task(convolutional, [*PEERS, ("shuffle", 1.5)], 0.016, seeds=3),
    "augmented": Task(convolutional, [*PEERS, ("shuffle", 1.25)], 0.016, augments=True, seeds=3),
    "wide": Task(
        functools.partial(convolutional, 96),
        [("shuffle", 1), ("shuffle", 1.25), ("focus", 1)],
        0.004,
        6400,
        512,
        seeds=3,
    ),
}


@functools.cache
def data(name):
    """Features and labels to train on, to validate on and to test on."""
    task, (pixels, labels), test = TASKS[name], fashion_mnist(), fashion_mnist("test")
    parts = [
        (pixels[: task.rows], labels[: task.rows].copy()),
        (pixels[-8000:], labels[-8000:]),
        test,
    ]
    rng = np.random.default_rng(0)
    wrong = rng.random(task.rows) < task.wrong_labels
    parts[0][1][wrong] = (parts[0][1][wrong] + rng.integers(1, 10, wrong.sum())) % 10
    mean = parts[0][0].mean(0) if task.model in (softmax, network) else parts[0][0].mean()
    parts = [(x - mean, y) for x, y in parts]
    if task.model is softmax:
        axes = np.linalg.eigh(parts[0][0].T @ parts[0][0])[1][:, -64:]
        parts = [(x @ axes, y) for x, y in parts]
    return [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in parts]


def augmented(x):
    """Each image is shifted by up to two pixels, and half are mirrored."""
    padded = nn.functional.pad(x.view(-1, 28, 28), (2, 2, 2, 2), value=float(x.min()))
    shifts = torch.randint(5, (2, len(x)))
    images = padded.unfold(1, 28, 1).unfold(2, 28, 1)[torch.arange(len(x)), *shifts]
    return torch.where(torch.rand(len(x), 1, 1) < 0.5, images, images.flip(2)).flatten(1)


@torch.no_grad()
def score(model, x, labels):
    outputs = torch.cat([model(part) for part in x.split(500)])
    return cross_entropy(outputs, labels).item(), 100 * (
        outputs.argmax(1) == labels
    ).float().mean().item()


def make_sampler(ordering, model, x, labels, steps, seed):
    if ordering == "GraB":
        return Grab(model, len(x), K, seed)
    if ordering == "InfoBatch":
        return InfoBatch(len(x), K, steps, seed)
    if ordering.startswith("shuffle"):
        size = K if ordering == "shuffle" else 2 * K
        return torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(x), size, False)
    name = local_client().upload("task", x, labels).name
    return BatchSampler(
        local_client(), name, global_batch_size=K, seed=seed, focus=ordering == "focus"
    )


@kept("focus")
def train(name, ordering, multiple, rate, seed):
    """The training loss, the validation accuracy, the test accuracy and the seconds."""
    task, ((x, labels), *held_out) = TASKS[name], data(name)
    local_client()
    torch.manual_seed(seed)
    model, steps = task.model(), round(multiple * task.steps)
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    began = time.perf_counter()
    sampler = make_sampler(ordering, model, x, labels, steps, seed)
    epoch = sampler.follow(sampler) if isinstance(sampler, BatchSampler) else sampler
    for rows in itertools.islice(itertools.chain.from_iterable(itertools.repeat(epoch)), steps):
        at = torch.from_numpy(np.array(rows))
        inputs = augmented(x[at]) if task.augments else x[at]
        if ordering == "GraB":
            sampler.backward(rows, inputs, labels[at])
        else:
            optimizer.zero_grad()
            outputs = model(inputs)
            if ordering in ("feedback", "focus"):
                sampler.watch(outputs)
            losses = cross_entropy(outputs, labels[at], reduction="none")
            if ordering == "InfoBatch":
                losses = sampler.weigh(rows, losses)
            elif ordering == "focus":
                losses = losses * torch.from_numpy(rows.weights)
            losses.mean().backward()
        optimizer.step()
        schedule.step()
    seconds = time.perf_counter() - began
    if isinstance(sampler, BatchSampler):
        sampler.close()
    # With augmentation, the loss that is trained on is that of changed images.
    torch.manual_seed(0)
    loss = score(model, augmented(x) if task.augments else x, labels)[0]
    return loss, *(score(model, *part)[1] for part in held_out), seconds


def tuned(name, ordering, multiple):
    task, run = TASKS[name], functools.partial(train, name, ordering, multiple)

    def cost(rate):
        loss, accuracy, *_ = run(rate, TUNING_SEED)
        return -accuracy if task.wrong_labels else loss

    rate = best_rate(task.first_rate, cost)
    return rate, [run(rate, seed) for seed in range(1, task.seeds + 1)]


def main():
    sides = [(name, *side) for name, task in TASKS.items() for side in task.sides]
    with two_at_a_time("focus") as pool:
        results = list(pool.map(tuned, *zip(*sides, strict=True)))
    table, means = [], {name: {} for name in TASKS}
    for (name, ordering, multiple), (rate, runs) in zip(sides, results, strict=True):
        loss, _, accuracy, seconds = np.array(runs).T
        figures = {"loss": loss.mean(), "accuracy": accuracy.mean(), "seconds": seconds.mean()}
        means[name][f"{ordering} x{multiple}"] = figures
        steps = f"{round(multiple * TASKS[name].steps):,}"
        table.append(
            [
                name,
                ordering,
                steps,
                f"{rate:g}",
                spread(loss, 4),
                spread(accuracy, 2),
                spread(seconds, 1),
            ]
        )
    print_table(
        ["task", "batches", "steps", "rate", "training loss", "test accuracy", "seconds"], table
    )
    print(json.dumps(means))


if __name__ == "__main__":
    main()
