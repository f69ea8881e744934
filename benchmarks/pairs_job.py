"""The runs of pairs_bench.py, in .env/trainers. The last line printed is JSON."""

import functools
import json
import re
import time
import zlib

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from benchmarks import docstrings, wordnet
from benchmarks.harness import fashion_mnist, print_table
from benchmarks.runs import TUNING_SEED, best_rate, kept, local_client, spread, two_at_a_time
from varibatch.torch import BatchSampler

K, ROWS, SCALE, SEEDS = 64, 32_768, 20, range(1, 6)
BUCKETS, MOST_PIECES = 2**14, 64
SIDES = [("shuffle", 4), ("shuffle", 8), ("neighbors", 4)]


def halves(pixels):
    return torch.from_numpy(pixels).split(392, dim=1)


def image_pairs():
    train, test = fashion_mnist()[0], fashion_mnist("test")[0]
    return halves(train[:ROWS]), halves(train[-10_000:]), halves(test)


def towers():
    return [nn.Sequential(nn.Linear(392, 256), nn.ReLU(), nn.Linear(256, 64)) for _ in range(2)]


def pieces(text):
    """The hashes of words and of their first four letters. 0 is padding."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text) or [text]
    found = dict.fromkeys(each.lower() for word in words for each in (word, word[:4] + "-"))
    hashes = [1 + zlib.crc32(each.encode()) % (BUCKETS - 1) for each in found][:MOST_PIECES]
    return hashes + [0] * (MOST_PIECES - len(hashes))


def hashed(pairs):
    return [torch.tensor([pieces(text) for text in side]) for side in zip(*pairs, strict=True)]


def code_pairs():
    train = docstrings.pairs("train")[:16_384]
    return hashed(train), hashed(docstrings.pairs("validation")), hashed(docstrings.pairs("test"))


def dictionary_pairs():
    pairs = list({words: (text, words) for text, words in wordnet.definitions()}.values())
    pairs = [pairs[row] for row in np.random.default_rng(0).permutation(len(pairs))]
    return hashed(pairs[:ROWS]), hashed(pairs[-5000:]), hashed(pairs[-10_000:-5000])


def bag_of_words():
    return [nn.EmbeddingBag(BUCKETS, 64, padding_idx=0)] * 2


# The pairs, the two sides' models, and the rate at which the search begins.
TASKS = {
    "image halves": (functools.cache(image_pairs), towers, 2e-3),
    "code search": (functools.cache(code_pairs), bag_of_words, 0.1),
    "definitions": (functools.cache(dictionary_pairs), bag_of_words, 0.1),
}


def embed(models, sides):
    return [normalize(model(side)) for model, side in zip(models, sides, strict=True)]


@torch.no_grad()
def recall(models, sides):
    queries, answers = embed(models, sides)
    found = torch.cat([(part @ answers.T).argmax(1) for part in queries.split(1000)])
    return 100 * (found == torch.arange(len(found))).float().mean().item()


@kept("pairs")
def train(task, method, epochs, rate, seed, options=()):
    """The recall on the validation pairs and on the test pairs, and the seconds of training."""
    (sides, *held_out), client = TASKS[task][0](), local_client()
    torch.manual_seed(seed)
    models, rows = TASKS[task][1](), len(sides[0])
    optimizer = torch.optim.Adam(nn.ModuleList(models).parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, epochs * rows // K)
    began = time.perf_counter()
    if method == "neighbors":
        client.upload("pairs", None, attributes={"row": np.arange(rows)})
        sampler = BatchSampler(
            client, "pairs", global_batch_size=K, method=method, seed=seed, **dict(options)
        )
    for _ in range(epochs):
        for batch in (
            sampler.follow(sampler) if method == "neighbors" else torch.randperm(rows).split(K)
        ):
            at = torch.as_tensor(batch)
            queries, answers = embed(models, [side[at] for side in sides])
            if method == "neighbors":
                sampler.report(queries + answers)
            optimizer.zero_grad()
            cross_entropy(SCALE * queries @ answers.T, torch.arange(K)).backward()
            optimizer.step()
            schedule.step()
    seconds = time.perf_counter() - began
    return [*(recall(models, pairs) for pairs in held_out), seconds]


def tuned(task, method, epochs):
    run = functools.partial(train, task, method, epochs)
    rate = best_rate(TASKS[task][2], lambda rate: -run(rate, TUNING_SEED)[0])
    steps = epochs * len(TASKS[task][0]()[0][0]) // K
    return rate, steps, [run(rate, seed) for seed in SEEDS]


def main():
    docstrings.pairs("train")
    with two_at_a_time("pairs") as pool:
        pending = {
            (task, *side): pool.submit(tuned, task, *side) for task in TASKS for side in SIDES
        }
        results = {key: each.result() for key, each in pending.items()}
    table, recalls = [], {task: {} for task in TASKS}
    for (task, method, epochs), (rate, steps, runs) in results.items():
        _, found, seconds = np.array(runs).T
        recalls[task][f"{method}, {epochs}"] = found.mean()
        table.append(
            [task, method, f"{steps:,}", f"{rate:g}", spread(found, 1), spread(seconds, 1)]
        )
    print_table(["pairs", "batches", "steps", "rate", "recall@1", "seconds"], table)
    print(json.dumps(recalls))


if __name__ == "__main__":
    main()
