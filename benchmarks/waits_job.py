"""The runs of waits_bench.py, in .env/trainers. The last line printed is JSON."""

import itertools
import json
import statistics
import tempfile
import time

import datasets
import numpy as np
import pyarrow
import sentence_transformers as st
import tokenizers
import torch
import transformers
from sentence_transformers.sentence_transformer import losses, modules

from benchmarks.focus_job import K, data, make_sampler, network
from benchmarks.harness import print_table
from varibatch.transformers import attach

ROWS, HELD_OUT, COLUMNS = 1_000_000, 10_000, 64
QUIET = {"report_to": "none", "use_cpu": True, "per_device_train_batch_size": 256}


def split(columns, folder):
    """On disk, as a downloaded dataset is."""
    datasets.Dataset(pyarrow.table(columns)).save_to_disk(f"{folder}/data")
    return datasets.load_from_disk(f"{folder}/data").train_test_split(HELD_OUT, seed=0)["train"]


def with_features(folder):
    rng, rows = np.random.default_rng(0), ROWS + HELD_OUT
    ends = np.cumsum([0, *rng.integers(4, 64, rows)])
    values = rng.standard_normal(rows * COLUMNS, np.float32)
    columns = {
        "input_ids": pyarrow.ListArray.from_arrays(ends, rng.integers(50, size=ends[-1])),
        "label": rng.integers(2, size=rows),
        "source": rng.choice(["web", "code", "books", "maths"], rows),
        "embedding": pyarrow.ListArray.from_arrays(COLUMNS * np.arange(rows + 1), values),
    }
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.BertForSequenceClassification(
        transformers.BertConfig(vocab_size=50, **sizes)
    )
    args, dataset = transformers.TrainingArguments(folder, **QUIET), split(columns, folder)
    options = {"features": "embedding", "mix_by": "source"}
    return lambda: transformers.Trainer(model, args, train_dataset=dataset), options


def with_pairs(folder):
    rng, rows = np.random.default_rng(0), ROWS + HELD_OUT
    columns = {
        name: [
            f"the {name} with the number {n}, in a few words" for n in rng.integers(rows, size=rows)
        ]
        for name in ("question", "answer")
    }
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
    model = st.SentenceTransformer(modules=[modules.StaticEmbedding(tokenizer, embedding_dim=8)])
    args = st.SentenceTransformerTrainingArguments(folder, batch_sampler="no_duplicates", **QUIET)
    loss, dataset = losses.MultipleNegativesRankingLoss(model), split(columns, folder)
    return lambda: st.SentenceTransformerTrainer(model, args, dataset, loss=loss), {}


def seconds_to_attach(prepare):
    def once():
        trainer = make_trainer()
        began = time.perf_counter()
        attach(trainer, **options)
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder:
        make_trainer, options = prepare(folder)
        return statistics.median(once() for _ in range(3))


def ms_a_step(ordering, seed, steps=2048):
    """After the first epoch, from which on the batches follow the signals."""
    (x, labels), model = data("network")[0], network()
    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    sampler = make_sampler(ordering, model, x, labels, steps, seed)
    epoch, first = sampler.follow(sampler) if ordering == "focus" else sampler, len(x) // K
    batches = itertools.chain.from_iterable(itertools.repeat(epoch))
    for step, rows in enumerate(itertools.islice(batches, first + steps)):
        if step == first:
            began = time.perf_counter()
        at = torch.from_numpy(np.array(rows))
        optimizer.zero_grad()
        outputs = model(x[at])
        each = torch.nn.functional.cross_entropy(outputs, labels[at], reduction="none")
        if ordering == "focus":
            sampler.watch(outputs)
            each = each * torch.from_numpy(rows.weights)
        each.mean().backward()
        optimizer.step()
    return 1000 * (time.perf_counter() - began) / steps


def main():
    torch.set_flush_denormal(True)
    figures = {"features": seconds_to_attach(with_features), "pairs": seconds_to_attach(with_pairs)}
    steps = [(ms_a_step("shuffle", seed), ms_a_step("focus", seed)) for seed in range(3)]
    figures["shuffle"] = statistics.median(plain for plain, _ in steps)
    figures["focus"] = statistics.median(focus - plain for plain, focus in steps)
    names = "start with features, s", "start with pairs, s", "a shuffled step, ms", "focus adds, ms"
    print_table(names, [[f"{figure:.2f}" for figure in figures.values()]])
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
