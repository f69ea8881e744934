"""An epoch of WordNet's glosses, 128 rows a step on two ranks in 8 parts each.

A token is a word or a punctuation mark, and the features are TF-IDF. Padding is its share of the
padded parts. The spread is the standard deviation of a step's tokens over their mean. Waiting is
the share of the ranks' time that is lost to the slower one, if time goes by padded tokens. The
targets hold the best cuts to the padding, and every Varibatch row to the spread.
"""

import json
from typing import NamedTuple

import numpy as np

from benchmarks import wordnet
from benchmarks.harness import Target, print_table, serving
from tests.support import server
from tests.support.torchrun import TRAINERS_PYTHON

K, RANKS, PARTS, MAX_TOKENS = 128, 2, 8, 1024
PART_ROWS = K // RANKS // PARTS


class Figures(NamedTuple):
    padding: float
    spread: float
    waiting: float
    largest: int


def measure(epoch, lengths):
    """`epoch` is indexed by step, rank and part."""

    def of_each_part(function):
        return np.array([[[function(lengths[p]) for p in rank] for rank in step] for step in epoch])

    tokens = of_each_part(np.sum).sum(axis=(1, 2))
    padded = of_each_part(lambda part: len(part) * part.max())
    assert padded.shape[1:] == (RANKS, PARTS)
    work = padded.sum(axis=2)
    return Figures(
        padding=100 * (1 - tokens.sum() / padded.sum()),
        spread=100 * tokens.std() / tokens.mean(),
        waiting=100 * (1 - work.mean() / work.max(axis=1).mean()),
        largest=padded.max(),
    )


def peers(lengths):
    shuffle = np.random.default_rng(0).permutation(len(lengths))[: len(lengths) // K * K]
    request = json.dumps([lengths.tolist(), RANKS, PARTS, PART_ROWS])
    job = server.run(TRAINERS_PYTHON, "-m", "benchmarks.lengths_job", input=request)
    return {"shuffle": shuffle.reshape(-1, RANKS, PARTS, PART_ROWS)} | json.loads(job.stdout)


def varibatch_epoch(client, name, **options):
    options |= {"length": "length", "micro_batches": PARTS, "world_size": RANKS}
    steps = client.plan(name, K, **options).steps_per_epoch
    ranks = [client.batches(name, K, count=steps, rank=rank, **options) for rank in range(RANKS)]
    return [[[p.indices for p in own.parts] for own in step] for step in zip(*ranks, strict=True)]


def run():
    texts = wordnet.glosses()
    lengths = np.array([len(text) for text in texts])
    print(f"{len(texts):,} glosses of {lengths.mean():.1f} tokens, at most {lengths.max()}\n")
    figures, targets = {name: measure(e, lengths) for name, e in peers(lengths).items()}, []
    with serving() as client:
        for name, features in ("with features", wordnet.tf_idf(texts)), ("no features", None):
            client.upload(name, features, attributes={"length": lengths})
            for cuts, max_tokens in ("equal parts", None), ("best cuts", MAX_TOKENS):
                what = f"{name}, {cuts}"
                f = measure(varibatch_epoch(client, name, max_tokens=max_tokens), lengths)
                figures[f"Varibatch, {what}"] = f
                targets.append(Target(f"spread in percent, {what}", f.spread, at_most=3))
                if max_tokens:
                    targets.append(Target(f"padding in percent, {what}", f.padding, at_most=10))
    print_table(
        ["sampler", "padding", "spread", "waiting", "largest part, tokens"],
        [[name, *(f"{x:.1f}%" for x in f[:3]), f"{f.largest:,}"] for name, f in figures.items()],
    )
    return targets
