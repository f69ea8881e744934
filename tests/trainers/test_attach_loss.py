"""However a step is cut, its gradient is the one that Trainer gives it as one micro-batch."""

import itertools

import pytest
import torch
import transformers

import varibatch
from tests.trainers.attach_jobs import (
    LONGEST,
    TASKS,
    collate,
    corpus,
    error_against_trainer,
    gradient,
    make_trainer,
    summed_loss,
)
from varibatch.transformers import attach

pytestmark = pytest.mark.filterwarnings("ignore:attach takes this custom loss")
UNEQUAL = {"micro_batches": 4, "max_tokens": 4 * LONGEST}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", [{"micro_batches": 6}, UNEQUAL], ids=["equal", "unequal"])
def test_the_gradient_is_that_of_the_whole_step(client, tmp_path, task, options):
    trainer = make_trainer(tmp_path, **TASKS[task])
    attach(trainer, client=client, **options)
    found = gradient(trainer)
    assert (len({len(part) for part in trainer.trained}) > 1) == (options is UNEQUAL)
    rows = list(itertools.chain(*trainer.trained))
    assert error_against_trainer(found, tmp_path, rows, TASKS[task]) < 1e-4


@pytest.mark.parametrize("task", ["seq2seq", "no_loss_kwargs", "ignored_loss_kwargs"])
def test_a_mean_of_sorted_parts_would_be_told_apart(client, tmp_path, task):
    trainer = make_trainer(tmp_path, **TASKS[task])
    attach(trainer, client=client, micro_batches=6)
    trainer._varibatch._loss = None
    found, rows = gradient(trainer), list(itertools.chain(*trainer.trained))
    assert error_against_trainer(found, tmp_path, rows, TASKS[task]) > 0.05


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


class OwnLoss(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        return model(**inputs).loss


def test_a_subclass_with_its_own_loss_is_weighed_and_told_so(client, tmp_path):
    trainer = make_trainer(tmp_path, kind=OwnLoss)
    attach(trainer, client=client, **UNEQUAL)
    with pytest.warns(UserWarning, match="a mean over labelled tokens"):
        found = gradient(trainer)
    rows = list(itertools.chain(*trainer.trained))
    assert error_against_trainer(found, tmp_path, rows, {"kind": OwnLoss}) < 1e-4


def test_a_step_that_bypasses_compute_loss_is_stopped(client, tmp_path):
    class OwnStep(transformers.Trainer):
        def training_step(self, model, inputs, num_items_in_batch=None):
            (loss := model(**inputs).loss).backward()
            return loss.detach()

    trainer = make_trainer(tmp_path, kind=OwnStep)
    attach(trainer, client=client)
    with pytest.raises(varibatch.InvalidArgumentError, match="does not call compute_loss"):
        trainer.train()


def test_a_loss_function_that_gets_no_count_cannot_have_unequal_parts(client, tmp_path):
    def collate_inputs(items):
        return {"input_ids": collate(items)["input_ids"]}

    trainer = make_trainer(tmp_path, collator=collate_inputs, compute_loss_func=summed_loss)
    attach(trainer, client=client, **UNEQUAL)
    with pytest.raises(varibatch.InvalidArgumentError, match="gets no num_items_in_batch"):
        trainer.train()
