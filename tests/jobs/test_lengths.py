"""Lengths and micro-batches."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import varibatch
from tests.support.data import gaussian
from tests.support.jobs import Job, corpus
from tests.support.promises import check_parts, least_padded_tokens


def test_the_search_for_the_least_padding_finds_known_cuts():
    lengths = np.array([10, 9, 3, 3, 3, 1])
    assert [least_padded_tokens(lengths, parts, 60) for parts in (1, 2, 3, 6)] == [60, 32, 30, 29]
    assert least_padded_tokens(lengths, 3, 19) == 31


@pytest.mark.parametrize("world_size", [1, 2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_the_fewest_parts_suffice_for_the_longest_rows_and_fewer_do_not(
    client, make_table, world_size, seed
):
    rng = np.random.default_rng(seed)
    lengths = rng.lognormal(3, 0.8, 60).astype(int) + 1
    table = make_table(length=lengths)
    max_tokens = int(lengths.max() * rng.uniform(1, 1.5))
    options = {"method": "uniform", "length": "length", "max_tokens": max_tokens}
    job = Job(table, 16, **options)
    parts = client.plan(table.name, 16, world_size=world_size, **options).micro_batches
    assert parts == job.fewest_parts(world_size) > 1
    # A target that brings the 16 longest rows together in nearly every step.
    longest = np.argsort(-lengths)[:16]
    worst = Job(table, 16, target=np.isin(np.arange(60), longest) + 1e-9, **options)
    for rank in range(world_size):
        for batch in worst.stream(client, count=2, rank=rank, world_size=world_size):
            assert set(batch.indices) <= set(longest)
            check_parts(worst, batch, parts)
    with pytest.raises(varibatch.InvalidArgumentError, match=rf"micro_batches.*\b{parts}\b"):
        job.stream(client, world_size=world_size, micro_batches=parts - 1)


@pytest.mark.parametrize("method", ["stratified", "herded_epochs"])
@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{}, {"mix_by": "source"}, {"distinct": "question"}, {"target_by": "length"}],
    ids=str,
)
def test_strata_of_length_need_fewer_parts_and_those_suffice(
    client, table, method, world_size, options
):
    job = Job(table, 16, method=method, length="length", max_tokens=70, **options)
    stream = job.stream(client, count=1500, world_size=world_size)
    assert stream.plan.micro_batches < job.fewest_parts(world_size) + bool(options)
    for batch in stream:
        assert len(batch.parts) == stream.plan.micro_batches
        assert max(len(p.indices) * table["length"][p.indices].max() for p in batch.parts) <= 70


def test_only_rows_that_can_be_drawn_count_against_max_tokens(client, make_table):
    table = make_table(length=np.array([500] + [10] * 39))
    plan = client.plan(table.name, 8, rows=range(1, 40), length="length", max_tokens=40)
    assert plan.micro_batches == 2


def test_rows_of_length_0_and_of_one_length_are_cut_too(client, make_table):
    for lengths in np.zeros(24, int), np.full(24, 5), np.arange(24) % 2:
        job = Job(make_table(length=lengths), 12, length="length", max_tokens=20, micro_batches=5)
        for batch in job.stream(client, count=4):
            check_parts(job, batch, 5)


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("method", ["stratified", "herded_epochs"])
def test_steps_have_like_numbers_of_tokens(client, method, features):
    table = corpus(3200, features=features).upload(client)

    def spread(**options):
        tokens = table["length"][Job(table, 64, **options).draw(client, 100)].sum(axis=1)
        return tokens.std() / tokens.mean()

    shuffle = spread(method="uniform", length="length")
    assert spread(method=method, length="length") < shuffle / 2
    assert spread(method=method) > shuffle / 2


def test_ranks_have_like_numbers_of_tokens(client, table):
    def gap(**options):
        batches = Job(table, 48, **options).draw(client, 50)
        tokens = table["length"][batches].reshape(50, -1, 2).sum(axis=1)
        return np.abs(tokens[:, 0] - tokens[:, 1]).max()

    assert gap(length="length") <= table["length"].max() < gap()


def test_a_weighted_step_in_unequal_parts_on_two_ranks_has_the_whole_gradient(client, table):
    x, y = table.features.astype(np.float64), gaussian(len(table), 1, seed=3)[:, 0]
    options = {"target": "balanced", "weights": "unbiased", "length": "length", "rows": range(200)}

    def gradient(rows, weights):  # Of mean(weights * (x @ theta - y)^2 / 2) at theta = 1.
        return x[rows].T @ (weights * (x[rows].sum(axis=1) - y[rows])) / len(rows)

    job = Job(table, 32, **options)
    ranks = [job.stream(client, rank=r, world_size=2, max_tokens=200) for r in (0, 1)]
    for whole, *own in zip(job.stream(client, count=10), *ranks, strict=False):
        parts = [part for batch in own for part in batch.parts]
        assert len({len(part.indices) for part in parts}) > 1
        expected = gradient(whole.indices, whole.weights)
        averaged = np.mean([gradient(part.indices, part.weights) for part in parts], axis=0)
        np.testing.assert_allclose(averaged, expected, rtol=1e-5, atol=1e-5)
        weight_of = dict(zip(whole.indices, whole.weights, strict=True))
        unscaled = [gradient(p.indices, np.array([*map(weight_of.get, p.indices)])) for p in parts]
        assert not np.allclose(np.mean(unscaled, axis=0), expected, rtol=1e-2)


def test_a_batch_without_micro_batches_is_its_own_part(client, table):
    stream = client.batches(table.name, 8, count=1)
    [batch] = stream
    assert (batch.parts, stream.plan.micro_batches) == ([batch], 0)


@pytest.mark.parametrize("micro_batches", [None, 4])
def test_a_batch_can_be_pickled_and_is_freed_without_the_collector(client, table, micro_batches):
    [batch] = client.batches(table.name, 8, count=1, micro_batches=micro_batches, mmd=True)
    copy = pickle.loads(pickle.dumps(batch))
    assert [p.indices.tolist() for p in copy.parts] == [p.indices.tolist() for p in batch.parts]
    assert {(type(p), p.mmd, len(p.parts)) for p in batch.parts} == {(type(batch), batch.mmd, 1)}
    gc.disable()
    try:
        watched = weakref.ref(batch)
        del batch
        assert watched() is None
    finally:
        gc.enable()


def test_many_parts_of_a_large_batch_fit_in_a_message(client, make_table):
    table = make_table(length=1 + np.arange(140_000) % 50)
    options = {"method": "uniform", "length": "length", "micro_batches": 4096, "count": 2}
    for batch in client.batches(table.name, 131_072, **options):
        assert [len(part.indices) for part in batch.parts] == [32] * 4096
