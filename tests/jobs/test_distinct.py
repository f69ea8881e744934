"""`distinct` where there is little room."""

import numpy as np
import pytest

import varibatch
from tests.support.data import EPOCH_METHODS, METHODS, SORTING_EPOCH_METHODS, gaussian
from tests.support.jobs import Job
from tests.support.promises import check_sequence

epoch_methods = pytest.mark.parametrize("method", EPOCH_METHODS)


def shuffled(values, seed=0):
    return np.random.default_rng(seed).permutation(values)


def assert_kept_without_filling(job, client):
    for first_epoch in 0, 10**9:
        batches, _ = check_sequence(job, client, first_epoch, 4)
        assert sum(batch.filled for batch in batches) == 0


@epoch_methods
@pytest.mark.parametrize("steps", [12, 70])
def test_a_value_that_is_due_in_every_step(client, make_table, method, steps):
    rows = 8 * steps
    question = shuffled(np.maximum(np.arange(rows), steps - 1))
    table = make_table(gaussian(rows, 4), question=question)
    assert_kept_without_filling(Job(table, 8, method=method, distinct="question"), client)


@epoch_methods
@pytest.mark.parametrize("steps", [12, 70])
@pytest.mark.parametrize("alike", [False, True], ids=["scattered", "rows of a value are alike"])
def test_all_values_are_due_in_every_step(client, make_table, method, steps, alike):
    question = shuffled(np.arange(8 * steps) % 8)
    table = make_table(gaussian(8 * steps, 8) + 5 * alike * np.eye(8)[question], question=question)
    assert_kept_without_filling(Job(table, 8, method=method, distinct="question"), client)


@epoch_methods
@pytest.mark.parametrize("rows", [97, 101, 103])
def test_the_batch_size_does_not_divide_the_rows(client, make_table, method, rows):
    # An epoch has 13 steps, so a value of 12 rows has room for one of them to come twice.
    table = make_table(gaussian(rows, 4), question=shuffled(np.arange(rows) // 12))
    assert_kept_without_filling(Job(table, 8, method=method, distinct="question"), client)


@epoch_methods
@pytest.mark.parametrize("side", [4, 7, 12])
def test_two_attributes_make_a_latin_square(client, make_table, method, side):
    query, answer = np.divmod(shuffled(side * side), side)
    table = make_table(gaussian(side * side, 4), query=query, answer=answer)
    job = Job(table, side, method=method, distinct=["query", "answer"])
    assert_kept_without_filling(job, client)


@pytest.mark.parametrize("method", SORTING_EPOCH_METHODS)
@pytest.mark.parametrize("features", [False, True])
def test_with_a_mixture_and_lengths(client, make_table, method, features):
    # Each question has 10 rows of each source, and is in every one of an epoch's 20 steps.
    row = shuffled(160)
    table = make_table(
        gaussian(160, 4) if features else None,
        question=row % 8,
        source=row // 80,
        length=1 + shuffled(160, seed=1) // 4,
    )
    options = {"mix_by": "source", "mix": {0: 1, 1: 1}, "length": "length"}
    assert_kept_without_filling(
        Job(table, 8, method=method, distinct="question", **options), client
    )


@epoch_methods
def test_an_epoch_that_cannot_cover_its_rows_says_so(client, make_table, method):
    # Any two of the last three rows share a value, so every batch needs row 0.
    attributes = {"a": [2, 0, 0, 1], "b": [2, 0, 1, 0], "c": [2, 1, 0, 0]}
    table = make_table(**{name: np.array(values) for name, values in attributes.items()})
    batches, _ = check_sequence(Job(table, 2, method=method, distinct=["a", "b", "c"]), client)
    assert all(first.filled or second.filled for first, second in np.reshape(batches, (-1, 2)))


@epoch_methods
def test_a_row_that_fits_no_batch_is_refused_at_the_plan(client, make_table, method):
    table = make_table(a=[0, 0, 1, 2], b=[0, 1, 0, 2], c=[0, 1, 2, 0])
    with pytest.raises(varibatch.InvalidArgumentError, match="distinct"):
        client.plan(table.name, 2, method=method, distinct=["a", "b", "c"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_a_plan_that_is_accepted_never_fails_later(client, make_table, method, seed):
    # Each attribute has one value to spare, and a batch that is begun badly cannot be completed.
    a, b = shuffled(np.arange(45) % 9, seed), shuffled(np.arange(45) % 9, seed + 10)
    job = Job(make_table(gaussian(45, 10), a=a, b=b), 8, method=method, distinct=["a", "b"])
    check_sequence(job, client, epochs=40)


@pytest.mark.parametrize("method", METHODS)
def test_too_few_values_for_a_batch_are_refused(client, make_table, method):
    question = np.array(["why?"] * 90 + [f"q{row}" for row in range(6)])
    table = make_table(gaussian(96, 10), question=question)
    with pytest.raises(varibatch.InvalidArgumentError, match=r"why\?"):
        client.plan(table.name, 8, method=method, distinct="question")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_one_row_of_each_value(client, make_table, method):
    table = make_table(gaussian(96, 10), question=shuffled(96) % 8)
    check_sequence(Job(table, 8, method=method, distinct="question"), client)


@epoch_methods
def test_a_value_that_is_due_in_more_than_every_step_is_named(client, make_table, method):
    question = np.array(["why?"] * 13 + [f"q{row}" for row in range(83)])
    table = make_table(gaussian(96, 10), question=question)
    with pytest.raises(varibatch.InvalidArgumentError, match=r"why\?"):
        client.plan(table.name, 8, method=method, distinct="question")
    check_sequence(Job(table, 7, method=method, distinct="question", rows=range(1, 96)), client)


def test_a_mixture_can_make_a_value_too_frequent(client, make_table):
    table = make_table(source=np.arange(100) // 90, question=1000 + np.arange(100).clip(max=96))
    options = {"mix_by": "source", "distinct": "question"}
    assert_kept_without_filling(Job(table, 10, **options), client)
    with pytest.raises(varibatch.InvalidArgumentError, match="1096"):
        client.plan(table.name, 10, mix={0: 0.5, 1: 0.5}, **options)


def test_batches_differ_from_epoch_to_epoch_even_when_tight(client, make_table):
    job = Job(make_table(question=np.arange(96) % 8), 8, distinct="question")
    assert len({frozenset(rows) for rows in job.draw(client, 5 * 12)}) > 50
