"""On a GPU and in mixed precision, attach takes the step that a plain trainer takes on a CPU."""

import functools

import datasets
import numpy as np
import pytest
import torch
import transformers

import varibatch
from tests.trainers import attach_jobs as jobs
from tests.trainers import matrix
from tests.trainers.test_attach_matrix import errors
from varibatch.transformers import attach

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
# By precision, on the gradient. A wrong unit or wrong weights are off by more.
TOLERANCES = {"fp32": 1e-3, "fp16": 1e-2, "bf16": 5e-2}


def on_gpu(precision):
    return {"use_cpu": False, "bf16": precision == "bf16", "fp16": precision == "fp16"}


@pytest.fixture(autouse=True)
def _no_skipped_steps(monkeypatch):
    """At its usual first scale, fp16 overflows and skips the step."""
    begin = torch.amp.GradScaler.__init__
    monkeypatch.setattr(
        torch.amp.GradScaler, "__init__", functools.partialmethod(begin, init_scale=256.0)
    )


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize(("name", "way"), matrix.EVERY_CASE)
def test_the_step_is_the_same(client, tmp_path, name, way, precision):
    step = matrix.attached_step(name, way, tmp_path, client, **on_gpu(precision))
    error, unlike = errors(name, way, [step])
    assert error < TOLERANCES[precision]
    assert precision != "fp32" or unlike == {}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("attention", ["sdpa", "eager", "flex_attention"])
def test_long_packs_keep_their_rows_apart(client, tmp_path, attention, precision):
    rng = np.random.default_rng(0)
    rows = [rng.integers(3, jobs.VOCABULARY, n).tolist() for n in rng.integers(50, 700, jobs.K)]
    gradients = []
    for is_packed in False, True:
        torch.manual_seed(0)
        model = matrix.decoder(hidden_size=64, attn_implementation=attention if is_packed else None)
        arguments = matrix.one_step(2 if is_packed else 1, **on_gpu(precision if is_packed else ""))
        trainer = transformers.Trainer(
            model,
            transformers.TrainingArguments(str(tmp_path), **arguments),
            transformers.DataCollatorForLanguageModeling(matrix.tokenizer(), mlm=False),
            datasets.Dataset.from_dict({"input_ids": rows}),
        )
        if is_packed:
            attach(trainer, client=client, pack=True)
        gradients.append(matrix.Step(trainer).gradient)
    assert jobs.distance(*gradients) < 2 * TOLERANCES[precision]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_signals_are_true_in_mixed_precision(client, tmp_path, monkeypatch, precision):
    signals = []
    monkeypatch.setattr(varibatch.Feedback, "report", lambda *given: signals.append(given[3]))
    for each in "fp32", precision:
        arguments = on_gpu(each) | jobs.TASKS["classes"] | {"max_steps": 1, "accumulation": 1}
        trainer = jobs.make_trainer(tmp_path, **arguments)
        attach(trainer, client=client, focus=True)
        with pytest.warns(UserWarning, match="first epoch"):
            trainer.train()
    assert len(signals) == 2
    assert jobs.distance(*(torch.as_tensor(x).float().cpu() for x in signals)) < 0.05


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("kind", ["GRPO", "RLOO"])
def test_a_curriculum_learns_from_hidden_states(tmp_path, kind, precision):
    rewards = pytest.importorskip("tests.trainers.reward_jobs")
    arguments = on_gpu(precision) | {"max_steps": 32, "gradient_checkpointing": True}
    trainer, asked = rewards.make_trainer(tmp_path, kind, rewards.prompts(600), **arguments)
    attach(trainer)
    trainer.train()
    assert rewards.teaches(asked[8:]).mean() > 0.65
