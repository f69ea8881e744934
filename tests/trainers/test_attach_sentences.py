"""attach under SentenceTransformerTrainer."""

import itertools

import datasets
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import varibatch
from tests.trainers.attach_jobs import (
    ROWS,
    STEPS_PER_EPOCH,
    K,
    make_sentence_trainer,
    pairs,
    parameters,
    repeats_a_word,
)
from varibatch.transformers import attach
from varibatch.transformers._data.duplicates import TextIds

WORDS = np.array([[int(text[1:]) for text in row.values()] for row in pairs()])


def with_column(name, prefix):
    return pairs().add_column(name, [f"{prefix}{row // 2}" for row in range(ROWS)])


def trained(trainer, *arguments, checkpoint=None, **options):
    attach(trainer, *arguments, **options)
    trainer.train(checkpoint)
    return trainer.trained


# huggingface/sentence-transformers 3152
@pytest.mark.parametrize("method", [None, "herded_epochs"])
def test_the_default_is_uniform_and_evaluation_keeps_its_order(client, tmp_path, method):
    features = np.random.default_rng(0).normal(size=(ROWS, 4))
    client.upload("pairs", features)
    batches = client.batches("pairs", K, count=10, seed=42, method=method or "uniform")
    trainer, plain = make_sentence_trainer(tmp_path), make_sentence_trainer(tmp_path)
    found = trained(trainer, features, client, method=method)
    assert found == [WORDS[batch.indices].T.tolist() for batch in batches]
    trainer.evaluate()
    plain.evaluate()
    assert trainer.evaluated == plain.evaluated != []


# huggingface/sentence-transformers 3348
def test_no_duplicates_holds_across_columns_in_full_batches(client, tmp_path):
    trainer = make_sentence_trainer(tmp_path, batch_sampler="no_duplicates", num_train_epochs=6)
    batches = trained(trainer, client=client)
    assert [len(anchors) for anchors, _ in batches] == [K] * 6 * STEPS_PER_EPOCH
    assert not any(map(repeats_a_word, batches))
    by_column = make_sentence_trainer(tmp_path, num_train_epochs=6)
    batches = trained(by_column, client=client, distinct=["anchor", "positive"])
    assert all(len(set(anchors)) == K for anchors, _ in batches)
    assert any(map(repeats_a_word, batches))


@given(st.lists(st.tuples(*[st.integers(0, 12)] * 3), min_size=1, max_size=12), st.booleans())
def test_texts_have_equal_ids_just_if_they_are_equal(rows, as_text):
    table = np.array(rows).astype(str if as_text else int)
    dataset = datasets.Dataset.from_dict(dict(zip("abc", table[::-1].T.tolist(), strict=True)))
    ids = TextIds([dataset.select(range(len(rows))[::-1])], ["abc"])
    numbers = np.stack(list(ids.attributes().values()), 1)
    assert [ids[number] for number in numbers.flat] == list(map(str, table.flat))
    assert list(dict.fromkeys(numbers.flat)) == list(range(len(set(table.flat))))
    assert ids.recur == any({*a} & {*b} for a, b in itertools.combinations(rows, 2))


def test_columns_that_describe_rows_are_not_trained_on(client, tmp_path):
    extra = {
        "source": ["w1", "w2"] * (ROWS // 2),
        "question": list(range(ROWS)),
        "embedding": np.random.default_rng(0).normal(size=(ROWS, 3)).tolist(),
    }
    trainer = make_sentence_trainer(tmp_path, datasets.Dataset.from_dict(pairs().to_dict() | extra))
    batches = trained(trainer, "embedding", client, mix_by="source", distinct="question")
    assert {len(columns) for columns in batches} == {2}


def test_a_text_id_is_no_input_and_no_text_reaches_the_server(start_server, tmp_path):
    server = start_server("--state-dir", tmp_path / "state")
    dataset = with_column("question_id", "private-")
    trainer = make_sentence_trainer(tmp_path / "out", dataset, batch_sampler="no_duplicates")
    batches = trained(trainer, client=server.client(), distinct="question_id")
    assert {len(columns) for columns in batches} == {2}
    [uploaded] = server.client().datasets()
    attributes = server.client().describe(uploaded.name).attributes
    assert len(attributes) > 1
    assert {each.type for each in attributes.values()} == {"integer"}


def test_no_duplicates_sees_the_texts_of_a_transform(client, tmp_path):
    stored = [
        {"anchor": f"w{row}", "positive": [f"w{70 + row % 15}", f"w{row}"]} for row in range(ROWS)
    ]
    dataset = datasets.Dataset.from_list(stored).with_transform(
        lambda rows: {"anchor": rows["anchor"], "positive": [each[0] for each in rows["positive"]]}
    )
    trainer = make_sentence_trainer(tmp_path, dataset, batch_sampler="no_duplicates")
    assert not any(map(repeats_a_word, trained(trainer, client=client)))


def test_group_by_label_gives_every_micro_batch_positive_pairs(client, tmp_path):
    dataset = pairs().add_column("label", [row // 2 for row in range(ROWS)])
    trainer = make_sentence_trainer(tmp_path, dataset, 3, batch_sampler="group_by_label")
    batches = trained(trainer, client=client)  # Rows of one class share their anchor.
    assert [len(set(anchors)) for anchors, _ in batches] == [2] * 6 * STEPS_PER_EPOCH


@pytest.mark.parametrize("step", [3, STEPS_PER_EPOCH])
def test_a_resume_is_exact_after_the_server_is_killed(start_server, tmp_path, step):
    server, arguments = start_server(), {"batch_sampler": "no_duplicates", "accumulation": 2}
    whole = make_sentence_trainer(tmp_path, save_strategy="steps", save_steps=step, **arguments)
    parts = trained(whole, client=server.client())
    resumed = make_sentence_trainer(tmp_path, **arguments)
    attach(resumed, client=server.client())
    server.kill()
    server.start()
    resumed.train(f"{tmp_path}/checkpoint-{step}")
    assert resumed.trained == parts[2 * step :]
    assert torch.equal(parameters(resumed), parameters(whole))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (
            {"dataset": with_column("topic", "t")},
            {"distinct": "topic"},
            "rename an id to 'topic_id'",
        ),
        ({"dataset": {"a": pairs(), "b": pairs()}}, {"single_source": False}, "one of its"),
        ({}, {"max_tokens": 100}, "in-batch negatives"),
    ],
)
def test_refusals(client, tmp_path, arguments, options, message):
    trainer = make_sentence_trainer(tmp_path, **arguments)
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        attach(trainer, client=client, **options)
