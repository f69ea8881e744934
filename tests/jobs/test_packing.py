"""Packs: a step's rows, shared among all ranks and parts by their lengths."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varibatch
from tests.support.data import gaussian

LENGTHS = np.minimum(np.random.default_rng(0).lognormal(5, 0.9, 4096).astype(int) + 1, 1024)


@pytest.fixture(scope="module")
def name(client):
    rows = np.arange(len(LENGTHS))
    attributes = {"length": LENGTHS, "source": rows % 3, "pair": rows // 2}
    client.upload("packing", gaussian(len(rows), 4), attributes=attributes)
    return "packing"


def steps(client, name, size, ranks, count=8, **options):
    """By step and rank."""
    options |= {"length": "length", "count": count, "world_size": ranks}
    streams = [client.batches(name, size, rank=rank, **options) for rank in range(ranks)]
    return list(zip(*streams, strict=True))


def sizes_of(step, lengths=LENGTHS):
    return np.array([[lengths[part.indices].sum() for part in rank.parts] for rank in step])


def check_step(step, whole):
    """Each row comes once, and counts in the mean over ranks and parts as it does in the whole."""
    expected = dict(zip(whole.indices, whole.weights / len(whole.indices), strict=True))
    for lists in step, [part for rank in step for part in rank.parts]:
        assert sorted(np.concatenate([each.indices for each in lists])) == sorted(expected)
        for each in lists:
            counts = each.weights / len(each.indices) / len(lists)
            assert len(counts) > 0
            assert counts == pytest.approx([expected[row] for row in each.indices], rel=1e-5)
    assert len({len(rank.parts) for rank in step}) == 1


@pytest.mark.parametrize(("ranks", "parts"), [(1, 4), (3, None), (8, 2)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "uniform"},
        {"mix_by": "source", "mix": {0: 3, 1: 1, 2: 1}, "distinct": "pair"},
        {"target_by": "length", "weights": "unbiased"},
        {"focus": True},
    ],
    ids=str,
)
def test_packs_are_even_and_change_no_step(client, name, ranks, parts, options):
    options = dict(options)
    if "focus" in options:
        options |= {"start": 16, "signals": client.upload_signals(name, gaussian(4096, 2) ** 3)}
    packed = steps(client, name, 256, ranks, 4, pack=True, micro_batches=parts, **options)
    for step, [whole] in zip(packed, steps(client, name, 256, 1, 4, **options), strict=True):
        check_step(step, whole)
        assert sizes_of(step).mean() > 0.995 * sizes_of(step).max()


def test_rows_that_are_dealt_in_turn_would_not_pass(client, name):
    for step in steps(client, name, 256, 8, micro_batches=2):
        assert sizes_of(step).mean() < 0.8 * sizes_of(step).max()


def test_packing_is_not_in_the_plan_id(client, name):
    options = {"pack": True, "attention_length": 500, "max_tokens": 4096}
    plan = client.plan(name, 256, length="length", world_size=7, **options)
    assert plan.plan_id == client.plan(name, 256, length="length").plan_id
    assert plan.options.items() >= options.items()


def test_attention_length_evens_the_cost_with_its_square(client, name):
    def evenness(**options):
        packed = steps(client, name, 256, 4, pack=True, micro_batches=2, **options)
        costs = [sizes_of(step, LENGTHS + LENGTHS**2 / 300) for step in packed]
        return min(each.mean() / each.max() for each in costs)

    assert evenness(attention_length=300) > 0.995 > 0.99 > evenness()


def test_max_tokens_leaves_little_room_unused(client, name):
    packed = steps(client, name, 256, 2, 16, pack=True, max_tokens=4096)
    sizes = np.array(list(map(sizes_of, packed)))
    assert 0.8 * 4096 < sizes.mean() <= sizes.max() <= 4096


@given(
    lengths=st.lists(st.integers(0, 20), min_size=4, max_size=14),
    ranks=st.integers(1, 2),
    spare=st.integers(0, 12),
    square=st.sampled_from([None, 1, 30]),
)
def test_no_pack_is_empty_or_above_max_tokens(client, lengths, ranks, spare, square):
    """The step is the whole dataset, so it is the worst that the plan allows for."""
    client.upload("few", None, attributes={"length": lengths})
    limit, size = max(*lengths, 1) + spare, len(lengths)
    options = {"pack": True, "max_tokens": limit, "attention_length": square}
    if size % ranks and sum(2 * length > limit for length in lengths) >= size - 1:
        return  # Nearly every row needs a pack, and the ranks cannot have as many each.
    [step] = steps(client, "few", size, ranks, 1, **options)
    check_step(step, steps(client, "few", size, 1, 1)[0][0])
    assert sizes_of(step, np.array(lengths)).max() <= limit


@pytest.mark.parametrize("seed", range(10))
def test_a_few_rows_are_packed_nearly_as_well_as_they_can_be(client, seed):
    lengths = np.random.default_rng(seed).integers(5, 60, 9)
    client.upload("few", None, attributes={"length": lengths})
    [step] = steps(client, "few", 9, 3, 1, pack=True)
    every = np.array(list(itertools.product(range(3), repeat=9)))
    best = np.max([(every == rank) @ lengths for rank in range(3)], axis=0).min()
    assert best <= sizes_of(step, lengths).max() <= 1.06 * best


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": None}, "pack needs length"),
        ({"max_tokens": 1000}, rf"row {np.argmax(LENGTHS)} has, in 'length', the length 1024"),
        ({"max_tokens": 1024, "micro_batches": 1}, r"may need \d+ packs on each rank"),
        ({"micro_batches": 9, "world_size": 2}, "16 rows cannot fill 18 packs"),
        ({"pack": False, "attention_length": 9}, "give pack too"),
        ({"attention_length": 0}, "attention_length"),
        ({"align_parts": True}, "leave align_parts out"),
        ({"method": "neighbors"}, "groups of neighbors"),
    ],
)
def test_refusals(client, name, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        client.plan(name, 16, **{"length": "length", "pack": True} | options)


def test_aligned_parts_hold_as_many_rows_on_every_rank(client, name):
    def differ(**options):
        cut = steps(client, name, 64, 2, max_tokens=4096, **options)
        for part in (part for step in cut for rank in step for part in rank.parts):
            assert len(part.indices) * LENGTHS[part.indices].max() <= 4096
        rows = [[[len(part.indices) for part in rank.parts] for rank in step] for step in cut]
        return any(first != second for first, second in rows)

    assert (differ(), differ(align_parts=True)) == (True, False)
