"""attach adds the wait, the padding and the filled rows to the trainer's logs."""

import time

import numpy as np
import pytest
import transformers

from tests.trainers.attach_jobs import (
    K,
    collate,
    corpus,
    make_sentence_trainer,
    make_trainer,
)
from varibatch.transformers import attach

LENGTHS = np.array([len(row) for row in corpus()["input_ids"]])
EVERY_FIVE = {"logging_strategy": "steps", "logging_steps": 5}


class Listener(transformers.TrainerCallback):
    def __init__(self):
        self.heard = []

    def on_log(self, args, state, control, logs, **_):
        self.heard.append(logs | {"step": state.global_step})


def padding(parts):
    padded = sum(len(rows) * LENGTHS[rows].max() for rows in parts)
    return pytest.approx(1 - LENGTHS[np.concatenate(parts)].sum() / padded, abs=1e-4)


def test_callbacks_and_the_history_get_the_figures_of_their_steps(client, tmp_path):
    trainer, listener = make_trainer(tmp_path, eval_strategy="epoch", **EVERY_FIVE), Listener()
    trainer.add_callback(listener)
    # A kernel of rank 4 leaves the rest of each batch to be filled.
    attach(trainer, "embedding", client, method="kdpp")
    metrics = trainer.train().metrics
    for heard, kept in zip(listener.heard, trainer.state.log_history, strict=True):
        assert heard.items() >= {(k, v) for k, v in kept.items() if "varibatch" in k}
    first, evaluation, second, _, summary = trainer.state.log_history
    assert first["varibatch_padding"] == padding(trainer.trained[:10])
    assert second["varibatch_padding"] == padding(trainer.trained[10:])
    assert summary["train_varibatch_padding"] == padding(trainer.trained)
    assert first["varibatch_filled_rows"] == second["varibatch_filled_rows"] == 5 * (K - 4)
    assert metrics["train_varibatch_filled_rows"] == 10 * (K - 4)
    waits = first["varibatch_wait_seconds"] + second["varibatch_wait_seconds"]
    assert 0 < summary["train_varibatch_wait_seconds"] == pytest.approx(waits, abs=2e-4)
    assert not [name for name in evaluation if "varibatch" in name]


def test_the_wait_counts_the_loader_and_not_the_training(client, tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "perf_counter_ns", lambda: clock[0])

    def pass_time(seconds):
        clock[0] += seconds * 10**9

    trainer = make_trainer(tmp_path, collator=lambda items: pass_time(1) or collate(items))
    trainer.model.register_forward_hook(lambda *_: pass_time(100))
    attach(trainer, client=client)
    # A second run begins its count again.
    waits = [trainer.train().metrics["train_varibatch_wait_seconds"] for _ in range(2)]
    assert waits == [20, 20]


def test_a_model_without_masks_logs_no_padding(client, tmp_path):
    trainer = make_sentence_trainer(tmp_path, **EVERY_FIVE)
    attach(trainer, client=client)
    trainer.train()
    entry = trainer.state.log_history[0]
    assert {name for name in entry if "varibatch" in name} == {
        "varibatch_wait_seconds",
        "varibatch_filled_rows",
    }
