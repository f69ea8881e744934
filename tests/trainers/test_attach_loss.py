"""How attach measures a loss, and what it does with one that is no plain mean."""

import itertools
import random

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy

import varibatch
from tests.trainers import matrix
from tests.trainers.attach_jobs import (
    LONGEST,
    ROWS,
    TASKS,
    K,
    bert_config,
    collate,
    collate_at_random,
    collate_classes,
    corpus,
    distance,
    gpt2,
    gradient,
    make_trainer,
    parameters,
)
from varibatch.transformers import attach

pytestmark = pytest.mark.filterwarnings("error:attach")
UNEQUAL = {"micro_batches": 4, "max_tokens": 4 * LONGEST}
WEIGHTED = {"target": 1 + np.arange(ROWS) % 3, "weights": "unbiased"}
LENGTHS = np.array([len(row) for row in corpus()["input_ids"]])


class ClassWeights(transformers.BertForSequenceClassification):
    def forward(self, input_ids, attention_mask, labels):
        logits = super().forward(input_ids, attention_mask).logits
        return {"loss": cross_entropy(logits, labels, torch.tensor([1.0, 9.0])), "logits": logits}


class InBatchNegatives(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        first = model(**inputs).logits[:, 0]
        return cross_entropy(first @ first.roll(1, 1).T, torch.arange(len(first)))


class Summed(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        logits, labels = model(**inputs).logits[:, :-1].mT, inputs["labels"][:, 1:]
        return cross_entropy(logits, labels, reduction="sum") / 100


CLASS_WEIGHTS = {"model": lambda: ClassWeights(bert_config()), "collator": collate_classes}


@pytest.mark.parametrize(
    ("task", "reason"),
    [(CLASS_WEIGHTS, "class weights"), ({"kind": InBatchNegatives}, "depends on the other rows")],
)
def test_a_loss_that_no_weighting_suits_keeps_equal_unsorted_parts(client, tmp_path, task, reason):
    trainer = make_trainer(tmp_path, **task)
    attach(trainer, client=client)
    with pytest.warns(UserWarning, match=reason) as warned:
        trainer.train()
    assert len([each for each in warned if "attach" in str(each.message)]) == 1
    parts = np.array(trainer.trained)
    assert sorted(parts[:10].ravel()) == list(range(ROWS))
    assert (LENGTHS[parts[::2]].min(1) < LENGTHS[parts[1::2]].max(1)).all()
    plain = make_trainer(tmp_path, dataset=corpus().select(parts.ravel()), **task)
    plain.args.num_train_epochs = 1
    plain._get_train_sampler = lambda dataset=None: range(parts.size)
    plain.train()
    torch.testing.assert_close(parameters(trainer), parameters(plain))
    limited = make_trainer(tmp_path, **task)
    attach(limited, client=client, **UNEQUAL)
    with pytest.raises(varibatch.InvalidArgumentError, match=f"{reason}.*leave max_tokens out"):
        limited.train()


def test_weights_keep_a_models_class_weights(client, tmp_path):
    trainer = make_trainer(tmp_path, accumulation=1, max_steps=1, **CLASS_WEIGHTS)
    attach(trainer, client=client, **WEIGHTED)
    step = matrix.Step(trainer)
    model = make_trainer(tmp_path, **CLASS_WEIGHTS).model
    inputs = collate_classes(list(corpus().select(step.batch.indices)))
    of_class = torch.tensor([1.0, 9.0])[inputs["labels"]]
    losses = cross_entropy(model(**inputs)["logits"], inputs["labels"], reduction="none")
    ((torch.tensor(step.batch.weights) * of_class * losses).sum() / of_class.sum()).backward()
    expected = torch.cat([each.grad.flatten() for each in model.parameters()])
    assert distance(step.gradient, expected) < 1e-4


def test_weights_are_refused_where_rows_have_no_loss_of_their_own(client, tmp_path):
    trainer = make_trainer(tmp_path, kind=InBatchNegatives)
    attach(trainer, client=client, **WEIGHTED)
    with pytest.raises(varibatch.InvalidArgumentError, match="weights cannot reach this loss"):
        trainer.train()


def test_a_sum_keeps_the_scale_of_the_trainers_own_accumulation(client, tmp_path):
    trainer = make_trainer(tmp_path, kind=Summed, dataset=corpus(K))
    plain = make_trainer(tmp_path, kind=Summed, dataset=corpus(K))
    trainer.model_accepts_loss_kwargs = plain.model_accepts_loss_kwargs = False
    attach(trainer, client=client, **UNEQUAL)
    assert distance(gradient(trainer), gradient(plain)) < 1e-4


def test_focus_teaches_the_next_token_whatever_the_labels(client, tmp_path):
    def last_label_differs(items):
        batch = collate(items)
        batch["labels"][0, 1] = 2
        return batch

    trainer, plain = (make_trainer(tmp_path, collator=last_label_differs) for _ in range(2))
    attach(trainer, client=client, focus=True)
    attach(plain, client=client)
    with pytest.warns(UserWarning, match="first epoch"):
        assert distance(gradient(trainer), gradient(plain)) < 1e-5


@pytest.mark.parametrize("kind", ["Trainer", "SFTTrainer"])
def test_experts_keep_their_balancing_loss(client, tmp_path, kind):
    if kind == "SFTTrainer":
        pytest.importorskip("trl")

    def loss(coefficient, accumulation):
        def model():
            experts = {"num_local_experts": 4, "output_router_logits": True}
            return matrix.decoder("MixtralForCausalLM", **experts, router_aux_loss_coef=coefficient)

        task = (matrix.plain,) if kind == "Trainer" else (matrix.of_trl, "SFT", matrix.text)
        trainer = matrix.case(*task, model)(tmp_path, range(K), **matrix.one_step(accumulation))
        if accumulation > 1:
            attach(trainer, client=client)
        return trainer.train().training_loss

    whole, cut = (loss(0.02, parts) - loss(0.0, parts) for parts in (1, 3))
    assert cut == pytest.approx(whole, rel=0.15)


def test_measuring_leaves_no_trace(client, tmp_path):
    class Counting(transformers.GPT2LMHeadModel):
        def __init__(self, config):
            super().__init__(config)
            self.register_buffer("seen", torch.zeros(()))
            self.calls, self.history = 0, []

        def forward(self, input_ids, attention_mask, labels):
            self.seen += 1
            self.calls += 1
            self.history.append((random.random(), np.random.rand(), torch.rand(())))  # noqa: NPY002
            return super().forward(input_ids, attention_mask=attention_mask, labels=labels)

    class Logging(transformers.Trainer):
        def compute_loss(self, *arguments, **keywords):
            self.log({"own": 1})
            return super().compute_loss(*arguments, **keywords)

    def state_at_first_step(**options):
        trainer = make_trainer(
            tmp_path, lambda: Counting(gpt2(0.3).config), collate_at_random, Logging, max_steps=1
        )
        model, found = trainer.model, []

        class Look(transformers.TrainerCallback):
            def on_step_begin(self, args, state, control, **_):
                found.extend([model.seen.item(), model.calls, len(model.history)])
                found.extend([len(state.log_history), parameters(trainer).tolist()])
                found.extend([random.random(), np.random.rand(), torch.rand(()).item()])  # noqa: NPY002
                found.extend(each.training for each in model.modules())
                found.extend(each.grad for each in model.parameters())
                found.append(trainer._varibatch._unit)

        trainer.add_callback(Look())
        attach(trainer, client=client, **options)
        transformers.set_seed(0)
        trainer.train()
        return found

    *measured, unit = state_at_first_step()
    assert unit == "labels after the first"
    assert [*measured, None] == state_at_first_step(length=None)


@pytest.mark.parametrize("task", ["causal", "classes"])
def test_a_loss_is_measured_in_half_precision_too(client, tmp_path, task):
    trainer = make_trainer(tmp_path, bf16=True, dataset=corpus(K), **TASKS[task])
    whole = make_trainer(tmp_path, dataset=corpus(K), accumulation=1, **TASKS[task])
    attach(trainer, client=client, **UNEQUAL)
    assert distance(gradient(trainer), gradient(whole)) < 0.03


def test_a_part_without_labels_adds_nothing(client, tmp_path):
    short = [{"input_ids": row["input_ids"][:3]} for row in corpus(6)]
    dataset = [*short, *corpus().select_columns("input_ids").select(range(6, 12))]
    trainer = make_trainer(
        tmp_path, dataset=dataset, logging_nan_inf_filter=False, **TASKS["masked"]
    )
    attach(trainer, client=client, micro_batches=4)
    found = gradient(trainer)
    whole = make_trainer(tmp_path, dataset=dataset, accumulation=1, **TASKS["masked"])
    torch.testing.assert_close(found, gradient(whole))
    losses = [each.state.log_history[-1]["train_loss"] for each in (trainer, whole)]
    assert losses[0] == pytest.approx(losses[1])


def test_a_step_that_bypasses_compute_loss_is_stopped(client, tmp_path):
    class OwnStep(transformers.Trainer):
        def training_step(self, model, inputs, num_items_in_batch=None):
            (loss := model(**inputs).loss).backward()
            return loss.detach()

    trainer = make_trainer(tmp_path, kind=OwnStep)
    attach(trainer, client=client)
    with pytest.raises(varibatch.InvalidArgumentError, match="does not call compute_loss"):
        trainer.train()


@pytest.mark.parametrize("name", ["llama", "fused_head", "flattened", "sft", "sft_lora", "dpo"])
def test_signals_are_each_rows_own_under_any_scale_and_cut(client, tmp_path, monkeypatch, name):
    if name not in matrix.CASES:
        pytest.skip("needs TRL")

    def lengths(accumulation, scale):
        found = {}
        monkeypatch.setattr(
            varibatch.Feedback,
            "report",
            lambda _, step, rows, signals: found.update(zip(rows, signals, strict=True)),
        )
        trainer = matrix.CASES[name](tmp_path, range(K), **matrix.one_step(accumulation))
        backward = trainer.accelerator.backward
        trainer.accelerator.backward = lambda loss, **named: backward(loss * scale, **named)
        attach(trainer, client=client, focus=True)
        with pytest.warns(UserWarning, match="first epoch"):
            trainer.train()
        trainer._varibatch.run.flush()
        return np.array([found[row] for row in range(K)])

    alone = lengths(K, 1)
    assert alone.any(1).all()
    np.testing.assert_allclose(lengths(2, 1024), alone, rtol=1e-3, atol=1e-4)


def test_trls_own_packing_trains_with_focus(client, tmp_path):
    pytest.importorskip("trl")
    build = matrix.case(matrix.of_trl, "SFT", matrix.text, packing=True, max_length=16)
    trainer = build(tmp_path, itertools.chain(*[range(matrix.ROWS)] * 2), **matrix.one_step(2))
    trainer.args.max_steps = 3 * len(trainer.train_dataset) // K
    attach(trainer, client=client, focus=True)
    assert np.isfinite(trainer.train().training_loss)
    assert trainer._varibatch.run.fetch(trainer.args.max_steps).weights.std() > 0
