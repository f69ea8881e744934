"""attach on TRL's GRPOTrainer and RLOOTrainer."""

import json
import types

import numpy as np
import pytest
import torch

import varibatch
from tests.support.server import run
from tests.support.torchrun import LOOPBACK, torchrun
from varibatch.transformers import attach
from varibatch.transformers._prompts import callback
from varibatch.transformers._prompts.rewards import have_gradients, total_rewards

pytest.importorskip("trl")
import peft

from tests.trainers import reward_jobs as jobs
from tests.trainers.reward_jobs import PROMPTS, ROLLOUTS, K, make_trainer, teaches


@pytest.fixture
def passes(monkeypatch):
    """The features that each pass over the prompts gave."""
    made, make = [], callback.hidden_features
    monkeypatch.setattr(callback, "hidden_features", lambda *a: made.append(make(*a)) or made[-1])
    return made


def logged(trainer, name):
    return [entry[name] for entry in trainer.state.log_history if name in entry]


@pytest.mark.parametrize("kind", ["GRPO", "RLOO"])
def test_hidden_states_lead_to_the_prompts_that_teach(tmp_path, kind):
    data = jobs.prompts(600, chat=kind == "RLOO")
    trainer, asked = make_trainer(tmp_path, kind, data, max_steps=32, save_strategy="no")
    attach(trainer)
    trainer.train()
    rows = np.array(asked).reshape(32, K, ROLLOUTS)
    assert (rows == rows[..., :1]).all()
    # None has had time to come again, and a shuffle's share is a third.
    assert teaches(rows[8:]).mean() > 0.65
    shares = logged(trainer, "varibatch_groups_with_gradient")
    assert shares == pytest.approx(teaches(rows).reshape(8, -1).mean(1), abs=1e-4)
    assert shares == pytest.approx(1 - np.array(logged(trainer, "frac_reward_zero_std")), abs=1e-4)
    assert logged(trainer, "varibatch_prompts_seen")[-1] == len(np.unique(rows)) == 32 * K
    learning = np.flatnonzero(trainer.curriculum.estimates().status == "learning")
    assert set(learning) == set(rows[teaches(rows)])


def test_columns_do_so_without_features_and_keep_their_text(tmp_path, start_server, passes):
    levels = [None if row % 50 == 1 else f"secret {row % 3}" for row in range(600)]
    data = jobs.prompts(600).add_column("level", levels)
    trainer, asked = make_trainer(tmp_path, data=data, max_steps=32, save_strategy="no")
    attach(trainer, False, start_server("--state-dir", tmp_path / "state").address)
    trainer.train()
    assert teaches(asked[8:]).mean() > 0.65
    assert not passes
    stored = [file.read_bytes() for file in (tmp_path / "state").rglob("*.vbdata")]
    assert stored
    assert not any(b"secret" in each for each in stored)


def test_features_are_each_prompts_own_whatever_its_padding(tmp_path, passes):
    data = jobs.prompts(20).map(lambda x, i: {"prompt": x["prompt"] + " w7" * i}, with_indices=True)
    lora = {"peft_config": peft.LoraConfig(target_modules=["q_proj"])}
    model = jobs.decoder(attention_dropout=0.5)
    trainer, _ = make_trainer(tmp_path, data=data, model=model, own=lora, max_steps=1)
    with torch.no_grad():
        ids = (torch.tensor([jobs.tokenizer()(text).input_ids]) for text in data["prompt"])
        alone = torch.cat([model.eval().model(x.to(model.device))[0].mean(1) for x in ids])
    attach(trainer)
    trainer.train()
    ours, theirs = torch.pdist(torch.tensor(passes[0]).float()), torch.pdist(alone).cpu()
    assert torch.allclose(ours / ours.max(), theirs / theirs.max(), atol=5e-3)


def check_resumed(name, whole, resumed):
    done = 1 if "reused" in name else 6
    assert resumed == whole[done:]
    assert len(whole) == (3 if "reused" in name else 12)


@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_resume_is_exact_and_needs_no_second_pass(tmp_path, name, passes):
    workers = 2 if name == "GRPO" else 0
    whole, resumed, seen = jobs.train_and_resume(
        tmp_path / name, dataloader_num_workers=workers, **jobs.JOBS[name]
    )
    check_resumed(name, whole, resumed)
    assert seen == len(np.unique(whole))
    assert len(passes) == (name != "RLOO")


@pytest.mark.slow
def test_two_ranks_share_each_generation_and_one_resumes_them(tmp_path):
    run(*torchrun(2, "-m", "tests.trainers.reward_jobs", tmp_path), env=LOOPBACK, timeout=280)
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    for name, job in jobs.JOBS.items():
        whole, resumed = (np.hstack([rank[name][i] for rank in ranks]).tolist() for i in (0, 1))
        assert all(len(set(rows)) == K for rows in whole)
        check_resumed(name, whole, resumed)
        assert ranks[0][name][2] == ranks[1][name][2] == len(np.unique(whole))
        if name != "RLOO":
            trainer, asked = make_trainer(tmp_path / "alone", **job)
            attach(trainer)
            trainer.train(resume_from_checkpoint=str(tmp_path / name / "checkpoint-6"))
            assert asked == resumed


def test_splits_mixtures_evaluation_and_several_rewards(tmp_path):
    def only_for_some(id, **_):
        return [float(i % 2) if text.endswith("1") else None for i, text in enumerate(id)]

    data = jobs.prompts().add_column("source", ["a", "b"] * (PROMPTS // 2))
    trainer, asked = make_trainer(
        tmp_path,
        data=data,
        more_rewards=[only_for_some],
        own={"eval_dataset": data.select([90, 91])},
        reward_weights=[0.0, 2.0],
        max_steps=-1,
        num_train_epochs=2,
        eval_strategy="epoch",
        per_device_eval_batch_size=4,
    )
    attach(trainer, rows=range(40), mix_by="source", mix={"a": 0.25, "b": 0.75})
    trainer.train()
    rows = np.array([each for each in asked if each != [90, 90, 91, 91]])
    assert (len(asked), len(rows)) == (22, 20)
    assert rows.max() < 40
    assert (np.mean(rows % 2, 1) == 0.75).all()
    estimates = trainer.curriculum.estimates()
    assert estimates.visits.sum() == 20 * K
    assert np.flatnonzero(estimates.status == "learning").tolist() == [1, 11, 21, 31]


def test_rewards_are_combined_as_the_trainer_combines_them():
    nan = float("nan")
    values = torch.tensor([[100, 1], [100, 0], [nan, nan], [0, nan], [300, nan], [0, nan]])
    trainer = types.SimpleNamespace(reward_weights=torch.tensor([1, 0.5]), num_generations=3)
    np.testing.assert_equal(total_rewards(trainer, values), [[100.5, 100, nan], [0, 300, 0]])
    trainer.reward_clip_range = 0, 50
    assert have_gradients(total_rewards(trainer, values)).tolist() == [False, True]
    trainer.reward_clip_range, trainer.multi_objective_aggregation = None, "normalize_then_sum"
    assert np.nanstd(total_rewards(trainer, values), 1) == pytest.approx([0.25, 0.5], abs=1e-3)


def test_a_checkpoint_of_other_prompts_or_none_is_refused(tmp_path, passes):
    trainer, _ = make_trainer(tmp_path, max_steps=6)
    attach(trainer)
    trainer.train()

    def resume(data=None, **options):
        trainer, _ = make_trainer(tmp_path, data=data, max_steps=8, save_strategy="no")
        attach(trainer, **options)
        trainer.train(resume_from_checkpoint=True)
        return trainer.curriculum.estimates().visits.sum() // K

    with pytest.raises(varibatch.PlanChangedError, match="other prompts"):
        resume(jobs.prompts().shuffle(0))
    with pytest.raises(varibatch.PlanChangedError, match="seed="):
        resume(seed=1)
    assert (resume(jobs.prompts(120), allow_plan_change=True), len(passes)) == (8, 2)
    (tmp_path / "checkpoint-6/varibatch_features.npy").write_bytes(b"")
    with pytest.raises(varibatch.InvalidArgumentError, match="no whole checkpoint"):
        resume()
    (tmp_path / "checkpoint-6/varibatch_curriculum.json").unlink()
    with pytest.raises(varibatch.PlanChangedError, match="has no varibatch_curriculum.json"):
        resume()
    assert resume(allow_plan_change=True) == 2


def test_a_server_that_forgets_everything_changes_nothing(tmp_path, start_server):
    server = start_server()

    def restart(id, trainer_state, **_):
        if trainer_state.global_step == 5:
            server.kill()
            server.start()
        return [0.0] * len(id)

    runs = [
        make_trainer(tmp_path, more_rewards=more, save_strategy="no") for more in ([], [restart])
    ]
    for trainer, _ in runs:
        attach(trainer, client=server.address)
        trainer.train()
    assert runs[0][1] == runs[1][1]


def test_what_it_cannot_honour_is_refused(tmp_path):
    for arguments, options, message in [
        ({}, {"pack": True}, "pack does not apply"),
        ({}, {"rows": [0, 1]}, "only 2 prompts.*generation_batch_size over num_generations"),
        ({}, {"attributes": ["level"]}, "no column 'level'"),
        ({"shuffle_dataset": False}, {}, "shuffle_dataset=False"),
    ]:
        with pytest.raises(varibatch.InvalidArgumentError, match=message):
            attach(make_trainer(tmp_path, **arguments)[0], **options)
    trainer, _ = make_trainer(tmp_path)
    trainer._get_train_sampler = lambda dataset=None: range(8)
    with pytest.raises(varibatch.InvalidArgumentError, match="orders its own batches"):
        attach(trainer)
