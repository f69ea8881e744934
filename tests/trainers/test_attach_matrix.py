"""However attach cuts and weighs a step, it is the step that the trainer takes without attach."""

import functools
import tempfile

import pytest
import torch

from tests.support.server import run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.trainers.attach_jobs import K, distance
from tests.trainers.matrix import CASES, EVERY_CASE, Step, attached_step, one_step
from varibatch.transformers._loss import choice, step

NOT_OF_THE_STEP = "epoch", "step_time"


def plain_trainer(name, rows):
    return CASES[name](tempfile.gettempdir(), rows, **one_step(1))


@functools.cache
def as_one_micro_batch(name, rows):
    plain = Step(plain_trainer(name, rows))
    return plain.gradient, plain.logs


def weighted_gradient(name, rows, weights):
    """From each row's gradient by itself."""
    trainer, total = plain_trainer(name, rows), 0
    trainer.current_gradient_accumulation_steps = 1
    own = trainer.get_train_dataloader()
    for place, weight in enumerate(weights):
        [inputs], items = trainer.get_batch_samples(
            iter([own.collate_fn([own.dataset[place]])]), 1, "cpu"
        )
        count = 1 if CASES[name].by_rows else labels_of(name, trainer, inputs, items)
        if count:
            (weight * count * loss_of(trainer, inputs, items)).backward()
        total += 1 if CASES[name].by_rows else weight * count
    found = [p * 0 if p.grad is None else p.grad for p in trainer.model.parameters()]
    return torch.cat([each.detach().flatten() for each in found]) / total


def loss_of(trainer, inputs, items):
    return trainer.compute_loss(trainer.model.train(), dict(inputs), num_items_in_batch=items)


def labels_of(name, trainer, inputs, items):
    """Those that the row's own loss is divided by."""
    if items and loss_of(trainer, inputs, items) != loss_of(trainer, inputs, 2 * items):
        return int(items)
    return int(inputs["labels"][:, name not in ("seq2seq", "masked") :].ne(-100).sum())


def errors(name, way, ranks):
    """Of the gradient, and the logs that differ."""
    # A rank's weights also make up for its number of rows.
    weights = {
        row: weight * K / len(ranks) / len(rank["rows"])
        for rank in ranks
        for row, weight in zip(rank["rows"], rank["weights"], strict=True)
    }
    rows, found = tuple(sorted(weights)), ranks[0]
    assert len(rows) == K
    gradient, logs = as_one_micro_batch(name, rows)
    skipped = NOT_OF_THE_STEP
    if way.endswith("weighted"):
        assert max(weights.values()) > 2 * min(weights.values())
        gradient = weighted_gradient(name, rows, [weights[row] for row in rows])
        skipped += ("grad_norm",)
    unlike = {
        key: (found["logs"].get(key), value)
        for key, value in logs.items()
        if key not in skipped and found["logs"].get(key) != pytest.approx(value, 1e-3, 1e-4)
    }
    return distance(found["gradient"], gradient), unlike


@pytest.mark.parametrize(("name", "way"), EVERY_CASE)
def test_in_one_process(client, tmp_path, name, way):
    error, unlike = errors(name, way, [attached_step(name, way, tmp_path, client)])
    assert (error < 2e-4, unlike) == (True, {}), error


@pytest.fixture(scope="module")
def on_two_ranks(server, tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("matrix"), {"VARIBATCH_SERVER": server.address}
    run(*torchrun(2, "-m", "tests.trainers.matrix", folder), env=LOOPBACK | env, timeout=280)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), EVERY_CASE)
def test_on_two_ranks(on_two_ranks, name, way):
    error, unlike = errors(name, way, [rank[name, way] for rank in on_two_ranks])
    assert (error < 2e-4, unlike) == (True, {}), error


@pytest.mark.slow
def test_packs_give_two_ranks_unequal_rows_and_like_work(on_two_ranks):
    packed = [[rank[key] for rank in on_two_ranks] for key in EVERY_CASE if "packed" in key[1]]
    assert any(len(first["rows"]) != len(second["rows"]) for first, second in packed)
    logs = [first["logs"] for first, _ in packed]
    assert all(0 < entry["varibatch_pack_fill"] <= 1 for entry in logs)
    assert any(entry["varibatch_rank_wait_seconds"] > 0 for entry in logs)


@pytest.mark.parametrize(
    ("name", "unit"), [("llama", "rows"), ("no_loss_kwargs", "labels"), ("ctc", "labels")]
)
def test_a_wrong_unit_is_caught(client, tmp_path, monkeypatch, name, unit):
    measure = choice.measure_rule
    monkeypatch.setattr(choice, "measure_rule", lambda *a: measure(*a)._replace(unit=unit))
    way = "weighted" if name == "llama" else "sorted"
    assert errors(name, way, [attached_step(name, way, tmp_path, client)])[0] > 5e-3


def test_weights_on_the_wrong_rows_are_caught(client, tmp_path, monkeypatch):
    weights = step.StepLoss._weights
    monkeypatch.setattr(step.StepLoss, "_weights", lambda *a: weights(*a).flip(0))
    found = attached_step("llama", "weighted", tmp_path, client)
    assert errors("llama", "weighted", [found])[0] > 0.05


@pytest.mark.skipif("dpo" not in CASES, reason="needs TRL")
def test_a_plain_mean_of_the_parts_metrics_is_caught(client, tmp_path, monkeypatch):
    monkeypatch.setattr(step.StepMetrics, "merge", lambda *_: None)
    found = attached_step("dpo", "unequal", tmp_path, client)
    assert "logps/chosen" in errors("dpo", "unequal", [found])[1]
