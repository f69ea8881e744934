"""The table of packing_bench.py, in .env/trainers. The last line printed is JSON."""

import json

import datasets
import numpy as np
import torch
import transformers
import trl
from transformers.trainer_pt_utils import BatchRebalanceSampler, LengthGroupedSampler

from benchmarks import docstrings
from benchmarks.harness import print_table
from benchmarks.runs import local_client

K, RANKS, PARTS = 256, 8, 2
BINS = RANKS * PARTS
CONTEXTS = 1024, 2048  # The targets are for the first, which is GPT-2's own.


def in_steps(parts):
    return [parts[at : at + BINS] for at in range(0, len(parts) - BINS + 1, BINS)]


def in_order(rows, lengths):
    size = K // BINS
    return in_steps(list(lengths[rows[: len(rows) // size * size]].reshape(-1, size)))


def by_rank(ranks):
    """From each rank's parts in turn."""
    return in_steps([part for together in zip(*ranks, strict=True) for part in together])


def rebalanced(lengths):
    samplers = [
        BatchRebalanceSampler(lengths.tolist(), K, RANKS, PARTS, rank=r) for r in range(RANKS)
    ]
    return by_rank([[lengths[rows] for rows in sampler] for sampler in samplers])


def best_fit(lengths):
    dataset = datasets.Dataset.from_dict({"input_ids": [[0] * length for length in lengths]})
    packs = trl.pack_dataset(dataset, round(lengths.mean() * K / BINS), "bfd").shuffle(0)
    return in_steps([np.array(pack) for pack in packs["seq_lengths"]])


def served(lengths, **options):
    client = local_client()
    client.upload("functions", None, attributes={"length": lengths})
    options |= {"length": "length", "micro_batches": PARTS, "count": len(lengths) // K}
    streams = [
        client.batches("functions", K, rank=rank, world_size=RANKS, **options)
        for rank in range(RANKS)
    ]
    return by_rank([[lengths[p.indices] for batch in s for p in batch.parts] for s in streams])


def figures(steps, is_padded):
    real = np.array([[part.sum() for part in step] for step in steps])
    padded = np.array([[len(part) * part.max() for part in step] for step in steps])
    sizes, rows = padded if is_padded else real, [sum(map(len, step)) for step in steps]
    shares = (sizes.mean(1) / sizes.max(1)).mean(), sizes.mean() / sizes.max()
    return *shares, real.sum() / sizes.sum(), min(rows), max(rows)


def compare(lengths):
    shuffle = in_order(np.random.default_rng(0).permutation(len(lengths)), lengths)
    generator = torch.Generator().manual_seed(0)
    grouped = LengthGroupedSampler(K // RANKS, lengths=lengths.tolist(), generator=generator)
    sides = {
        "shuffle": figures(shuffle, True),
        "shuffle, `padding_free`": figures(shuffle, False),
        "`group_by_length`": figures(in_order(np.array(list(grouped)), lengths), True),
        "transformers' `batch_rebalance`": figures(rebalanced(lengths), True),
        "TRL's best fit": figures(best_fit(lengths), False),
        "`length=`": figures(served(lengths), True),
        "`pack=True`": figures(served(lengths, pack=True), False),
    }
    print(f"\n{len(lengths):,} rows of {lengths.mean():.0f} tokens, cut at {lengths.max():,}.\n")
    print_table(
        ["side", "of the step's largest", "of the epoch's largest", "real", "rows a step"],
        [
            [
                side,
                *(f"{share:.3f}" for share in shares),
                f"{least} to {most}" if least < most else most,
            ]
            for side, (*shares, least, most) in sides.items()
        ],
    )
    return sides["`pack=True`"][:2]


def main():
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    lengths = np.array([len(row) for row in tokenizer(docstrings.texts("train"))["input_ids"]])
    shares = [compare(np.minimum(lengths, context)) for context in CONTEXTS]
    print(json.dumps(shares[0]))


if __name__ == "__main__":
    main()
