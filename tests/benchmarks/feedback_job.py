"""The PyTorch side of feedback_bench, run in .env/trainers."""

import functools
import itertools
import sys
import time

import numpy as np
import torch
from torch import nn

import varibatch
from tests.benchmarks.grab import Grab
from tests.benchmarks.harness import print_table
from tests.benchmarks.tuning import spread, tuned_runs
from tests.support.server import ROOT
from varibatch.torch import BatchSampler

sys.path.append(str(ROOT / "client/examples"))
from embed_and_train import embed, load

ROWS, K, EPOCHS = 12_000, 100, 6
ORDERINGS = {
    "reshuffle": K,
    "reshuffle, k = 400": 4 * K,
    "herded_epochs": K,
    "feedback": K,
    "GraB": K,
}


def convolutional():
    first, second = nn.Conv2d(1, 8, 5, stride=2), nn.Conv2d(8, 16, 3, stride=2)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Flatten(), nn.Linear(400, 10))


def embeddings(images):
    cached = ROOT / f"build/fashion-mnist-resnet18-{ROWS}.npy"
    if not cached.exists():
        np.save(cached, embed(images))
    return torch.from_numpy(np.load(cached))


def train(client, make_model, x, labels, ordering, rate, seed):
    torch.manual_seed(seed)
    model, k = make_model(), ORDERINGS[ordering]
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    if ordering == "GraB":
        sampler = Grab(model, ROWS, k, seed)
    elif ordering.startswith("reshuffle"):
        sampler = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(x), k, False)
    else:
        sampler = BatchSampler(client, "task", global_batch_size=k, seed=seed)
    batches = itertools.chain.from_iterable(itertools.repeat(sampler))
    states, began = [], time.perf_counter()
    for _ in range(EPOCHS):
        for rows in itertools.islice(batches, ROWS // K):
            at = torch.tensor(rows)
            if ordering == "GraB":
                sampler.backward(rows, x[at], labels[at])
            else:
                optimizer.zero_grad()
                outputs = model(x[at])
                if ordering == "feedback":
                    sampler.watch(outputs)
                nn.functional.cross_entropy(outputs, labels[at]).backward()
            optimizer.step()
        state = {name: value.clone() for name, value in model.state_dict().items()}
        states.append((time.perf_counter() - began, state))
    # Evaluated afterwards, so that the server cannot compute ahead while the clock is stopped.
    return [(seconds, training_loss(model, state, x, labels)) for seconds, state in states]


def training_loss(model, state, x, labels):
    model.load_state_dict(state)
    with torch.no_grad():
        outputs = torch.cat([model(part) for part in x.split(500)])
    return nn.functional.cross_entropy(outputs, labels).item()


def compare(client, title, make_model, x, labels):
    x = x - x.mean(0)
    client.upload("task", x, labels)
    task = functools.partial(train, client, make_model, x, labels)
    runs = {name: tuned_runs(functools.partial(task, name), 0.2) for name in ORDERINGS}
    goal = runs["reshuffle"][1][:, -1, 1].mean()
    table = []
    for name, (rate, curves) in runs.items():
        seconds, losses = np.median(curves[:, :, 0], axis=0), curves[:, :, 1].mean(axis=0)
        reached = np.flatnonzero(losses <= goal * (1 + 1e-9))
        when = (
            f"{(reached[0] + 1) * ROWS // K}, {seconds[reached[0]]:.2f} s" if reached.size else "no"
        )
        table.append([name, rate, spread(curves[:, -1, 1]), f"{seconds[-1]:.2f}", when])
    print(f"{title}\n")
    print_table(["ordering", "rate", "training loss", "seconds", "reaches the reshuffle's"], table)
    print()


def main():
    images, labels = load("train", ROWS)
    client = varibatch.Client()
    linear = functools.partial(nn.Linear, 512, 10)
    compare(
        client, "A linear classifier on ResNet-18 embeddings", linear, embeddings(images), labels
    )
    compare(client, "A convolutional network on pixels", convolutional, images, labels)


if __name__ == "__main__":
    main()
