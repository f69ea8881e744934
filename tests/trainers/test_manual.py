"""Runs the Python of the README and the task pages that train, on tiny models."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy, normalize
from torch.utils.data import DataLoader, TensorDataset

from tests.support.data import clusters
from tests.support.manual import GUIDES, blocks, needs_pytorch, run_python
from tests.trainers import attach_jobs as jobs
from tests.trainers.matrix import decoder
from varibatch.transformers import attach

FEATURES, LABELS = clusters((300, 100))
POINTS = torch.as_tensor(FEATURES, dtype=torch.float32)
SOURCES = np.array(["web", "code"] * 100)


def own_loop(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    return {"model": model, "optimizer": optimizer, "epochs": 2}


def classifier(code, folder, client):
    if "trainer" in code:
        rows = jobs.corpus().map(lambda row: {"label": len(row["input_ids"]) % 2})
        return {"trainer": jobs.make_trainer(folder, dataset=rows, **jobs.TASKS["classes"])}
    client.upload("images", FEATURES, LABELS)
    names = own_loop(torch.nn.Linear(POINTS.shape[1], 2))

    def train_step(x, y):
        cross_entropy(names["model"](x), y).backward()
        names["optimizer"].step()

    data = {"features": FEATURES, "labels": LABELS, "train_step": train_step}
    return names | data | {"dataset": TensorDataset(POINTS, torch.as_tensor(LABELS).long())}


def language_model(code, folder, client):
    rows, model = jobs.corpus(100), decoder()
    data = {"tokenised": rows, "collator": jobs.collate}
    if "Trainer(" in code:
        args = transformers.TrainingArguments(str(folder), **jobs.plain_sgd(2))
        return data | {"Trainer": transformers.Trainer, "model": model, "args": args}
    if "checkpoint" in code:
        first = jobs.make_trainer(folder, save_strategy="steps", save_steps=3)
        attach(first, client=client)
        first.train()
        return {"trainer": jobs.make_trainer(folder), "checkpoint": str(folder / "checkpoint-3")}
    if "trainer" in code:
        return {"trainer": jobs.make_trainer(folder, decoder)}
    lengths = [len(tokens) for tokens in rows["input_ids"]]
    return own_loop(model) | data | {"lengths": lengths}


def embedding_model(code, folder, client):
    if "trainer" in code:
        rows = jobs.pairs()
        if "source" in code:
            rows = rows.add_column("source", SOURCES[: len(rows)].tolist())
        return {"trainer": jobs.make_sentence_trainer(folder, rows)}
    data = {"pairs": TensorDataset(POINTS, POINTS + 0.1), "questions": np.arange(len(POINTS)) // 2}
    return own_loop(torch.nn.Linear(POINTS.shape[1], 8)) | data


def mix_sources(code, folder, client):
    if "trainer" in code:
        return {"trainer": jobs.make_trainer(folder)}
    columns = {"source": SOURCES, "quality": np.linspace(1, 2, len(SOURCES))}
    client.upload("corpus", None, attributes=columns)
    steps = []

    def check(_):
        return [(SOURCES[rows] == "code").mean() for rows in steps] == [0.25] * 100

    return columns | {"sources": SOURCES, "check": check, "train_step": steps.append}


def reinforcement_learning(code, folder, client):
    rewards = pytest.importorskip("tests.trainers.reward_jobs")
    if "GRPOTrainer" in code:
        made, _ = rewards.make_trainer(folder, save_strategy="no")
        data = {"prompts": rewards.prompts(), "tokenizer": made.processing_class, "args": made.args}
        parts = {"GRPOTrainer": type(made), "reward_function": rewards.Judge()}
        return data | parts | {"model": decoder()}
    if "estimates" in code:
        return {"check": lambda names: len(names["never_solved"]) and Path("prompts.html").exists()}
    drawn = []

    def roll_out(rows):
        drawn.extend(LABELS[rows])
        return np.outer(LABELS[rows], [0, 1])

    data = {"embeddings": FEATURES, "roll_out_and_train": roll_out}
    return data | {"check": lambda _: np.mean(drawn) > 2 * LABELS.mean()}


def readme(code, folder, client):
    if "neighbors" in code:
        return embedding_model(code, folder, client)
    return (language_model if "trainer" in code else classifier)(code, folder, client)


# What a page takes for granted, made afresh for each of its blocks.
GIVEN = {
    "README": readme,
    "classifier": classifier,
    "embedding-model": embedding_model,
    "language-model": language_model,
    "mix-sources": mix_sources,
    "reinforcement-learning": reinforcement_learning,
}


def parameters(given):
    model = given["trainer"].model if "trainer" in given else given["model"]
    return torch.cat([each.detach().flatten() for each in model.parameters()])


@pytest.mark.parametrize("page", list(filter(needs_pytorch, GUIDES)), ids=lambda page: page.stem)
def test_every_block_trains_on_the_batches_that_it_describes(
    page, start_server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    server = start_server()
    names = {"torch": torch, "DataLoader": DataLoader}
    names |= {"cross_entropy": cross_entropy, "normalize": normalize}
    for block in blocks(page, "python"):
        with server.client() as client:
            given = GIVEN[page.stem](block.code, tmp_path / str(block.line), client)
            before = None if "check" in given else parameters(given)
            names |= given | {"client": client}
            run_python(page, block, names, server.address)
            if "check" in given:
                assert given["check"](names)
            elif "balanced" in block.code:
                assert LABELS[np.concatenate(list(names["sampler"]))].mean() == 0.5
            else:
                after = parameters(given)
                assert after.isfinite().all()
                assert not torch.equal(before, after)
            if "trainer" in block.code:
                assert names["trainer"]._varibatch in names["trainer"].callback_handler.callbacks
