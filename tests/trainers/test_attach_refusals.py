"""attach refuses, by name, what it could not get right."""

import functools

import datasets
import numpy as np
import pytest
import transformers

import varibatch
from tests.trainers.attach_jobs import ROWS, K, corpus, make_trainer
from varibatch.transformers import attach

GROUPING = (
    {"train_sampling_strategy": "group_by_length"}
    if hasattr(transformers.TrainingArguments, "train_sampling_strategy")
    else {"group_by_length": True}
)


class OwnOrder(transformers.Trainer):
    def _get_train_sampler(self, dataset=None):
        return range(ROWS)


def refused(message):
    return pytest.raises(varibatch.InvalidArgumentError, match=message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dataset": corpus().to_iterable_dataset(), "max_steps": 1}, "iterable dataset"),
        ({"dataset": datasets.DatasetDict(a=corpus())}, "DatasetDict"),
        ({"dataset": []}, "empty"),
        (GROUPING, "group_by_length"),
        ({"auto_find_batch_size": True}, "auto_find_batch_size"),
        ({"ignore_data_skip": True}, "ignore_data_skip"),
        ({"accelerator_config": {"split_batches": True}}, "split_batches"),
        ({"accelerator_config": {"dispatch_batches": True}}, "dispatch_batches"),
        ({"kind": OwnOrder}, "OwnOrder overrides _get_train_sampler"),
    ],
)
def test_trainers(client, tmp_path, arguments, message):
    trainer = make_trainer(tmp_path, **arguments)
    with refused(message):
        attach(trainer, client=client)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.ones(ROWS)}, "give their weights as target="),
        ({"batch_size": 8}, "takes batch_size from the trainer"),
        ({"mix_by": "origin"}, "no column 'origin'; it has input_ids, source"),
        ({"features": "source"}, "does not hold numbers"),
        ({"features": "input_ids"}, "another shape in row"),
        ({"features": np.ones((ROWS + 1, 2))}, "train_dataset has 60 items"),
        ({"max_tokens": 100, "length": None}, "length"),
        ({"metod": "uniform"}, "unknown keyword 'metod'"),
    ],
)
def test_options_and_a_refused_trainer_is_untouched(client, tmp_path, options, message):
    trainer = make_trainer(tmp_path)
    before = set(vars(trainer)), list(trainer.callback_handler.callbacks)
    with refused(message):
        attach(trainer, client=client, **options)
    assert (set(vars(trainer)), trainer.callback_handler.callbacks) == before


@pytest.mark.parametrize("when", ["before attach", "after attach"])
def test_a_sampler_that_was_set_on_the_instance(client, tmp_path, when):
    trainer = make_trainer(tmp_path)
    if when == "after attach":
        attach(trainer, client=client)
    trainer._get_train_sampler = lambda dataset=None: range(ROWS // 2)
    with refused("this trainer overrides _get_train_sampler"):
        trainer.train() if when == "after attach" else attach(trainer, client=client)


def test_a_loader_that_chooses_rows_in_some_other_way(client, tmp_path):
    class HoldsOut(transformers.Trainer):
        def _get_dataloader(self, dataset, **keywords):
            return super()._get_dataloader(dataset.select(range(ROWS // 2)), **keywords)

    with refused("own loader chooses its rows"):
        attach(make_trainer(tmp_path, kind=HoldsOut), client=client)


def test_messages_name_what_the_user_of_attach_can_change(client, tmp_path):
    with refused("gradient_accumulation_steps") as refusal:
        attach(make_trainer(tmp_path, dataset=corpus(K - 2)), client=client)
    assert " batch_size" not in str(refusal.value)
    with refused("the value 'web' of 'source'"):
        attach(make_trainer(tmp_path), client=client, distinct="source")
    several = corpus().add_column("labels", [[1.0, 0.0]] * ROWS)
    with refused("target_by"):
        attach(make_trainer(tmp_path, dataset=several), client=client, target="balanced")


def test_changes_after_attach(client, tmp_path):
    trainer = make_trainer(tmp_path)
    attach(trainer, client=client)
    with refused("attached already"):
        attach(trainer, client=client)
    with refused("hyperparameter_search"):
        trainer.train(trial={})
    with refused("no whole checkpoint"):
        trainer.train(str(tmp_path))
    trainer.train_dataset = corpus()
    with refused("replaced after attach"):
        trainer.train()
    trainer.args.auto_find_batch_size = True
    with refused("auto_find_batch_size"):
        trainer.train()


def test_a_missing_hook_or_an_old_version(client, tmp_path, monkeypatch):
    trainer = make_trainer(tmp_path)
    with refused("needs a transformers.Trainer, not GPT2"):
        attach(trainer.model, client=client)
    monkeypatch.delattr(transformers.Trainer, "get_batch_samples")
    with refused("lacks Trainer.get_batch_samples"):
        attach(trainer, client=client)
    monkeypatch.setattr("transformers.__version__", "4.45.0")
    with refused("needs transformers 4.57.1 or later, not 4.45.0"):
        attach(trainer, client=client)


def test_a_hook_that_is_never_called(client, tmp_path):
    trainer = make_trainer(tmp_path)
    attach(trainer, client=client)
    trainer.get_batch_samples = functools.partial(transformers.Trainer.get_batch_samples, trainer)
    with refused("did not call get_batch_samples"):
        trainer.train()


def test_a_source_that_looks_missing_is_refused_unless_it_is_kept(client, tmp_path):
    dataset = corpus().map(lambda row: {"source": row["source"].replace("code", "NA")})
    with pytest.raises(varibatch.InvalidArgumentError, match="keep_missing=True"):
        attach(make_trainer(tmp_path, dataset=dataset), client=client, mix_by="source")
    trainer = make_trainer(tmp_path, dataset=dataset)
    attach(trainer, client=client, mix_by="source", keep_missing=True)
    trainer.train()
    assert len({row for part in trainer.trained for row in part}) == len(dataset)
