"""attach goes by what the model receives, and not by what is stored."""

import logging
import random

import datasets
import numpy as np
import pytest
import torch
import transformers

import varibatch
from tests.trainers import matrix
from tests.trainers.attach_jobs import LONGEST, ROWS, K, collate, corpus, make_trainer, t5
from varibatch.transformers import attach

TEXTS = datasets.Dataset.from_dict({"text": matrix.TEXTS})


def received(trainer, client, **options):
    parts, step = [], trainer.training_step

    def record(model, inputs, *rest, **named):
        parts.append(dict(inputs))
        return step(model, inputs, *rest, **named)

    trainer.training_step = record
    attach(trainer, client=client, **options)
    trainer.train()
    return parts


def rounded_up(folder):
    collator = transformers.DataCollatorForLanguageModeling(
        matrix.tokenizer(), mlm=False, pad_to_multiple_of=8
    )
    return make_trainer(folder, collator=collator)


def long_targets(folder):
    rows = [{"input_ids": x[:2], "labels": x} for x in corpus()["input_ids"]]
    collator = transformers.DataCollatorForSeq2Seq(matrix.tokenizer())
    return make_trainer(folder, t5, collator, dataset=datasets.Dataset.from_list(rows).shuffle(0))


def transformed(folder):
    encode = matrix.tokenizer()
    dataset = TEXTS.with_transform(lambda rows: encode(rows["text"]))
    return make_trainer(folder, dataset=dataset, remove_unused_columns=False)


def of_matrix(name):
    def make(folder):
        if name not in matrix.CASES:
            pytest.skip("needs TRL")
        return matrix.CASES[name](folder, range(matrix.ROWS), **matrix.one_step(3, max_steps=6))

    return make


@pytest.mark.parametrize(
    ("make", "name", "limit"),
    [
        (rounded_up, "input_ids", 2 * LONGEST),
        (long_targets, "labels", 2 * LONGEST),
        (transformed, "input_ids", 2 * LONGEST),
        (of_matrix("choices"), "input_ids", 6 * LONGEST),
        (of_matrix("ctc"), "input_values", 500),
        (of_matrix("dpo"), "input_ids", 4 * LONGEST),
        (of_matrix("reward"), "input_ids", 4 * LONGEST),
    ],
)
def test_parts_are_sorted_and_keep_to_max_tokens_as_collated(client, tmp_path, make, name, limit):
    sizes = [part[name].numel() for part in received(make(tmp_path), client, max_tokens=limit)]
    assert limit * 0.7 < max(sizes) <= limit
    trainer = make(tmp_path)
    widths = np.array([part[name].shape[-1] for part in received(trainer, client)])
    assert (np.diff(widths.reshape(-1, trainer.args.gradient_accumulation_steps)) <= 0).all()
    assert max(part[name].numel() for part in received(make(tmp_path), client, length=None)) > limit


def test_few_rows_are_collated_where_a_column_gives_their_order(client, tmp_path):
    calls = []
    trainer = make_trainer(
        tmp_path,
        collator=lambda items: calls.append(1) or collate(items),
        dataset=datasets.concatenate_datasets([corpus()] * 100).shuffle(0),
    )
    attach(trainer, client=client, max_tokens=2 * LONGEST)
    assert len(calls) < 100


def test_one_row_whose_other_column_is_the_longer_is_measured_right(client, tmp_path):
    rows = [{"input_ids": x, "labels": x[:1]} for x in corpus()["input_ids"]] * 20
    rows[700] = {"input_ids": [9, 9], "labels": [9] * 10}
    collator = transformers.DataCollatorForSeq2Seq(matrix.tokenizer())
    trainer = make_trainer(tmp_path, t5, collator, dataset=datasets.Dataset.from_list(rows))
    attach(trainer, client=client, max_tokens=LONGEST)
    assert trainer._varibatch._data.upload.attributes["input_ids"][700] == 10


def test_a_large_dataset_is_not_collated_unasked(client, tmp_path, capsys):
    class Made:
        fetched = 0

        def __len__(self):
            return 60_000

        def __getitem__(self, row):
            self.fetched += 1
            return row

    def collator(rows):
        return collate([{"input_ids": [9] * (2 + row % 9)} for row in rows])

    trainer = make_trainer(tmp_path, collator=collator, dataset=Made(), max_steps=1)
    received(trainer, client)
    assert trainer.train_dataset.fetched < 200
    assert "does not sort" in capsys.readouterr().err


def test_a_part_that_grows_after_it_was_measured_never_reaches_the_model(client, tmp_path):
    def pad_at_random(items):
        extra = [9] * LONGEST if len(items) > 2 and random.random() < 0.5 else []
        return collate([{"input_ids": (item["input_ids"] + extra)[:LONGEST]} for item in items])

    trainer = make_trainer(tmp_path, collator=pad_at_random)
    with pytest.raises(varibatch.InvalidArgumentError, match="once collated, above max_tokens 48"):
        received(trainer, client, max_tokens=2 * LONGEST)
    assert trainer.state.global_step < 2


def test_a_collator_that_is_replaced_after_attach_is_measured(client, tmp_path):
    trainer = make_trainer(tmp_path)
    attach(trainer, client=client, max_tokens=2 * LONGEST)
    trainer.data_collator = rounded_up(tmp_path).data_collator
    trainer.train()
    assert max(map(len, trainer.trained)) <= 2 * LONGEST // 8


def test_inputs_are_on_the_device_when_a_subclass_takes_its_samples(client, tmp_path):
    class Graph:
        device = None

        def to(self, device, **_):
            self.device = device
            return self

    class Generating(transformers.Trainer):
        def get_batch_samples(self, *arguments):
            samples, items = super().get_batch_samples(*arguments)
            devices.extend(sample.pop("graph").device for sample in samples)
            return samples, items

    devices = []
    trainer = make_trainer(
        tmp_path, collator=lambda items: collate(items) | {"graph": Graph()}, kind=Generating
    )
    received(trainer, client, length=None)
    assert devices == [torch.device("cpu")] * 20


@pytest.mark.parametrize("mix", [{"code": 0.75, "web": 0.25}, {0: 0.75, 1: 0.25}], ids=str)
def test_mix_takes_the_names_or_the_numbers_of_a_class_label(client, tmp_path, mix):
    trainer = make_trainer(tmp_path, dataset=corpus().class_encode_column("source"), max_steps=1)
    received(trainer, client, mix_by="source", mix=mix)
    assert sum(row % 3 == 0 for part in trainer.trained for row in part) == 0.75 * K


def test_texts_in_labels_are_not_uploaded(start_server, tmp_path):
    client = start_server().client()
    dataset = corpus().add_column("labels", [f"summary {row % 7}" for row in range(ROWS)])
    attach(make_trainer(tmp_path, dataset=dataset), client=client)
    assert list(client.describe(client.datasets()[0].name).classes) == list("0123456")


def test_attach_says_once_what_it_does(client, tmp_path, capsys, caplog, logged):
    received(make_trainer(tmp_path), client, mix_by="source")
    [line] = [line for line in capsys.readouterr().err.splitlines() if "attach" in line]
    assert "steps of 12 rows" in line
    assert "each 'source'; sorts by length into 2 micro-batches; weighs micro-batches by" in line
    with caplog.at_level(logging.INFO, "varibatch"):
        received(make_trainer(tmp_path), client, length=None)
    assert ["only shuffles" in line for line in logged()] == [True]
    assert "attach" not in capsys.readouterr().err
