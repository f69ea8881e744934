"""The runs of classifier_bench.py, in .env/trainers. The last line printed is JSON."""

import contextlib
import functools
import sys
import tempfile
import time

import datasets
import numpy as np
import transformers

from benchmarks import wordnet
from benchmarks.harness import print_table
from benchmarks.runs import TUNING_SEED, best_rate, kept, spread, two_at_a_time
from varibatch.transformers import attach

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
K, ROWS, EPOCHS, TOKENS, SEEDS, FIRST_RATE = 100, 3200, 3, 12, (1, 2, 3), 4e-4
SIDES = "shuffle", "focus"


@functools.cache
def glosses(part):
    """Part -1 is for testing and -2 for validation. A gloss is cut to its first tokens."""
    texts, labels = wordnet.gloss_texts(), wordnet.categories()
    rows = np.random.default_rng(0).permutation(len(texts))[: 32 * ROWS].reshape(32, ROWS)[part]
    tokenize = transformers.AutoTokenizer.from_pretrained(MODEL)
    inputs = tokenize(
        [texts[row] for row in rows], max_length=TOKENS, truncation=True, padding=True
    )
    return datasets.Dataset.from_dict({**inputs, "label": [labels[row] for row in rows]})


@kept("classifier")
def train(side, rate, seed):
    """The training loss, the accuracy on held-out glosses, and the seconds."""
    transformers.set_seed(seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=45)
    dataset, held_out = glosses(seed), glosses(-2 if seed == TUNING_SEED else -1)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        began = time.perf_counter()
        args = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=K,
            per_device_eval_batch_size=K,
            learning_rate=rate,
            warmup_steps=0.1,
            num_train_epochs=EPOCHS,
            seed=seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
        )
        trainer = transformers.Trainer(model, args, train_dataset=dataset)
        if side == "focus":
            attach(trainer, focus=True)
        trainer.train()
        seconds = time.perf_counter() - began
        loss, found = trainer.evaluate(dataset)["eval_loss"], trainer.predict(held_out)
    return loss, 100 * float(np.mean(found.predictions.argmax(1) == found.label_ids)), seconds


def tuned(side):
    rate = best_rate(FIRST_RATE, lambda rate: -train(side, rate, TUNING_SEED)[1])
    return rate, [train(side, rate, seed) for seed in SEEDS]


def main():
    with two_at_a_time("classifier") as pool:
        results = dict(zip(SIDES, pool.map(tuned, SIDES), strict=True))
    table = [
        [side, EPOCHS * ROWS // K, f"{rate:g}", *map(spread, np.array(runs).T, (3, 1, 0))]
        for side, (rate, runs) in results.items()
    ]
    print_table(["batches", "steps", "rate", "training loss", "test accuracy", "seconds"], table)
    print("{}")


if __name__ == "__main__":
    main()
