"""Mixtures under attach: units, schedules, logs, changed plans, and a DatasetDict."""

import json

import datasets
import numpy as np
import pytest
import torch

import varibatch
from tests.trainers import attach_jobs as jobs
from tests.trainers.attach_jobs import ROWS, K
from varibatch.torch import BatchSampler
from varibatch.transformers import attach


def steps_of(trainer, parts=2):
    return np.reshape(trainer.trained, (-1, parts * len(trainer.trained[0])))


@pytest.mark.parametrize("unit", ["tokens", "labels", "cost", None])
def test_the_shares_are_of_the_unit_and_the_logs_say_what_they_were(client, tmp_path, unit):
    data = jobs.corpus(120)
    is_code = np.array(data["source"]) == "code"
    data = data.map(lambda x: {"input_ids": x["input_ids"][: 24 if x["source"] == "code" else 3]})
    data = data.add_column("cost", np.where(is_code, 2.0, 1.0))
    tokens = np.array([len(row) for row in data["input_ids"]])
    sizes = {"tokens": tokens, "labels": tokens - 1, "cost": np.array(data["cost"])}
    trainer = jobs.make_trainer(tmp_path, dataset=data, max_steps=60)
    attach(trainer, client=client, mix_by="source", mix={"web": 0.7, "code": 0.3}, mix_unit=unit)
    metrics, rows = trainer.train().metrics, np.ravel(trainer.trained)
    size = sizes.get(unit, np.ones(120))
    share = (size * is_code)[rows].sum() / size[rows].sum()
    assert share == pytest.approx(0.3, abs=0.01)
    assert metrics["train_varibatch_share/code"] == pytest.approx(share, abs=1e-3)
    assert metrics["train_varibatch_passes/code"] == pytest.approx(
        is_code[rows].sum() / 40, abs=0.05
    )
    assert unit or metrics["train_varibatch_token_share/code"] > 0.5


def test_a_step_below_one_is_a_fraction_of_the_run(client, tmp_path, capsys):
    trainer = jobs.make_trainer(tmp_path, num_train_epochs=4)
    attach(trainer, client=client, mix_by="source", mix=[(0, {"web": 1}), (0.75, {"code": 1})])
    trainer.train()
    assert (steps_of(trainer) % 3 == 0).mean(1).tolist() == [0] * 15 + [1] * 5
    assert "'code' 3.00, 'web' 4.50" in capsys.readouterr().err


@pytest.mark.parametrize(("size", "rows"), [(2, ROWS), (12, ROWS), (6, ROWS + 24)])
def test_a_changed_run_trains_on_the_rest_and_counts_its_epochs(client, tmp_path, size, rows):
    def trained(checkpoint, rows, **arguments):
        trainer = jobs.make_trainer(
            tmp_path,
            dataset=jobs.corpus(100).select(range(rows)),
            save_strategy="steps",
            **arguments,
        )
        attach(trainer, client=client, allow_plan_change=checkpoint is not None)
        trainer.train(checkpoint and str(tmp_path / f"checkpoint-{checkpoint}"))
        return trainer

    first = trained(None, ROWS, save_steps=1, max_steps=3)
    second = trained(3, rows, save_steps=1, per_device_train_batch_size=size)
    order = np.concatenate([np.ravel(first.trained), np.ravel(second.trained)])
    assert len(set(order[:rows])) == rows
    assert abs(len(order) / (2 * size) - 2 * np.ceil(rows / (2 * size))) < 1
    assert second.state.epoch == second.state.num_train_epochs == 2
    again = trained(4, rows, per_device_train_batch_size=size)
    assert again.trained == second.trained[2:]


def test_a_sampler_remembers_through_many_changes_in_a_small_state(client):
    client.upload("remembered", None, attributes={"source": np.arange(100_000) % 20})
    rng, state, seen = np.random.default_rng(0), None, []
    for _ in range(12):
        mix = dict(enumerate(rng.integers(1, 4, 20).tolist()))
        options = {"global_batch_size": int(rng.integers(50, 200)), "mix_by": "source", "mix": mix}
        sampler = BatchSampler(client, "remembered", allow_plan_change=True, **options)
        if state:
            with pytest.raises(varibatch.PlanChangedError, match="mix="):
                BatchSampler(client, "remembered", **options).load_state_dict(state)
            sampler.load_state_dict(state)
        for _, rows in zip(range(30), sampler.follow(sampler), strict=False):
            seen += rows
        state = json.loads(json.dumps(sampler.state_dict()))
    assert len(set(seen)) == len(seen)
    assert len(json.dumps(state)) < 4000


def test_feedback_goes_on_after_rows_are_appended(client):
    def run(state, steps):
        sampler = BatchSampler(client, "growing", global_batch_size=10, allow_plan_change=True)
        if state:
            sampler.load_state_dict(state)
        seen = []
        while len(seen) < steps:
            for _, rows in zip(range(steps - len(seen)), sampler.follow(sampler), strict=False):
                sampler.report(np.cos(np.outer(rows, [1, 2])))
                seen.append(list(rows))
        return sampler.state_dict(), np.ravel(seen)

    features = np.random.default_rng(0).normal(size=(140, 4))
    client.upload("growing", features[:100])
    state, _ = run(None, 15)
    client.upload("growing", features[100:], append=True)
    with pytest.warns(UserWarning, match="feedback begins again"):
        assert set(run(state, 30)[1][:40]) == set(range(100, 140))


def two_datasets():
    words = [f"w{100 + row}" for row in range(24)]
    triplets = {
        "query": words,
        "answer": words[::-1],
        "negative": [f"w{60 + row}" for row in range(24)],
    }
    return datasets.DatasetDict(pairs=jobs.pairs(), triplets=datasets.Dataset.from_dict(triplets))


@pytest.mark.parametrize("method", [None, "neighbors"])
@pytest.mark.parametrize("sampler", ["proportional", "round_robin"])
def test_a_dataset_dict_keeps_its_losses_and_columns(client, tmp_path, method, sampler):
    from sentence_transformers import SentenceTransformerTrainer, losses

    arguments = {"batch_sampler": "no_duplicates", "multi_dataset_batch_sampler": sampler}
    model_and_args = jobs.make_sentence_trainer(tmp_path, num_train_epochs=4, **arguments)
    model, calls = model_and_args.model, {"pairs": [], "triplets": []}
    by_name = {
        "pairs": losses.MultipleNegativesRankingLoss(model),
        "triplets": losses.TripletLoss(model),
    }
    for name, loss in by_name.items():
        loss.register_forward_pre_hook(
            lambda _, given, name=name: calls[name].append(
                [x["input_ids"].tolist() for x in given[0]]
            )
        )
    trainer = SentenceTransformerTrainer(model, model_and_args.args, two_datasets(), loss=by_name)
    attach(trainer, client=client, method=method)
    trainer.train()
    steps = [20, 8] if sampler == "proportional" else [14, 14]
    assert [len(each) for each in calls.values()] == pytest.approx(steps, abs=1)
    assert {np.shape(columns) for columns in calls["pairs"]} == {(2, K)}
    assert {np.shape(columns) for columns in calls["triplets"]} == {(3, K)}
    assert not any(map(jobs.repeats_a_word, calls["pairs"] + calls["triplets"]))


def test_a_dataset_dict_keeps_its_prompts_and_one_dataset_is_told_that_it_would_not(
    client, tmp_path
):
    prompts, found = {"pairs": "a ", "triplets": "b "}, set()
    trainer = jobs.make_sentence_trainer(tmp_path, two_datasets(), prompts=prompts)
    collator = trainer.data_collator
    name = "preprocess_fn" if hasattr(collator, "preprocess_fn") else "tokenize_fn"

    def note(texts, prompt=None, **_):
        found.update(
            ((prompt or "") + text)[:2] + str(int(text.split("w")[1]) >= 100) for text in texts
        )
        return {
            "input_ids": torch.zeros(len(texts), dtype=int),
            "offsets": torch.arange(len(texts)),
        }

    setattr(collator, name, note)
    attach(trainer, client=client)
    trainer.train()
    assert found == {"a False", "b True", "b False"}
    joined = jobs.pairs().add_column("source", ["pairs", "triplets"] * (ROWS // 2))
    with pytest.raises(varibatch.InvalidArgumentError, match="prompts has an entry.*DatasetDict"):
        attach(jobs.make_sentence_trainer(tmp_path, joined, prompts=prompts), mix_by="source")
