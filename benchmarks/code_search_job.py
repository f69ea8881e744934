"""The runs of code_search_bench.py, in .env/trainers. The last line printed is JSON."""

import contextlib
import functools
import json
import sys
import tempfile
import time

import datasets
import numpy as np
import sentence_transformers as st
import torch
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from benchmarks import docstrings
from benchmarks.harness import print_table
from benchmarks.runs import TUNING_SEED, best_rate, kept, spread, two_at_a_time
from varibatch.transformers import attach

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
K, ROWS, EPOCHS, MOST_TOKENS, SEEDS, FIRST_RATE = 32, 2048, 2, 32, (1, 2, 3), 1e-4
STEPS = EPOCHS * ROWS // K
SIDES = {
    "neighbors": STEPS,
    "no duplicates": STEPS,
    "no duplicates, longer": round(1.3 * STEPS),
    "mined negatives": STEPS,
}


def pretrained():
    model = st.SentenceTransformer(MODEL, device="cpu")
    model.max_seq_length = MOST_TOKENS
    return model


def recall(model, part):
    queries, answers = (
        model.encode(list(side), batch_size=64, convert_to_tensor=True)
        for side in zip(*docstrings.pairs(part), strict=True)
    )
    found = model.similarity(queries, answers).argmax(1)
    return 100 * (found == torch.arange(len(found))).float().mean().item()


def with_mined_negatives(dataset, model):
    """One negative a pair, past the ten nearest, which may be false."""
    return st.util.mine_hard_negatives(
        dataset, model, range_min=10, range_max=50, num_negatives=1, batch_size=64, verbose=False
    )


@kept("code_search")
def train(side, rate, seed, options=()):
    """The recall, on validation pairs for the tuning seed, and the seconds in all and mining."""
    model, pairs = pretrained(), docstrings.pairs("train")[seed * ROWS :][:ROWS]
    dataset = datasets.Dataset.from_list([{"anchor": a, "positive": p} for a, p in pairs])
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        began = time.perf_counter()
        if side == "mined negatives":
            dataset = with_mined_negatives(dataset, model)
        mining = time.perf_counter() - began
        args = st.SentenceTransformerTrainingArguments(
            folder,
            per_device_train_batch_size=K,
            batch_sampler="no_duplicates",
            learning_rate=rate,
            warmup_steps=0.1,
            max_steps=SIDES[side],
            seed=seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
        )
        loss = MultipleNegativesRankingLoss(model)
        trainer = st.SentenceTransformerTrainer(model, args, train_dataset=dataset, loss=loss)
        if side == "neighbors":
            attach(trainer, method="neighbors", **dict(options))
        trainer.train()
        seconds = time.perf_counter() - began
    return recall(model, "validation" if seed == TUNING_SEED else "test"), seconds, mining


def rate_of(side):
    return best_rate(FIRST_RATE, lambda rate: -train(side, rate, TUNING_SEED)[0])


def main():
    tests = len(docstrings.pairs("test"))
    with two_at_a_time("code_search") as pool:
        rates = dict(zip(SIDES, pool.map(rate_of, SIDES), strict=True))
        runs = {
            side: pool.map(functools.partial(train, side, rates[side]), SEEDS) for side in SIDES
        }
        runs = {side: np.array(list(results)).T for side, results in runs.items()}
    print(
        f"{ROWS:,} pairs. Recall@1 among {tests:,} is {recall(pretrained(), 'test'):.1f} before.\n"
    )
    table = []
    for side, (found, seconds, mining) in runs.items():
        lead = found - runs["no duplicates"][0]
        figures = spread(found, 1), spread(lead, 1), spread(seconds, 0), f"{mining.mean():.0f}"
        table.append([side, SIDES[side], f"{rates[side]:g}", *figures])
    print_table(
        ["side", "steps", "rate", "recall@1", "above no duplicates", "seconds", "mining"], table
    )
    print(json.dumps({side: results[0].mean() for side, results in runs.items()}))


if __name__ == "__main__":
    main()
