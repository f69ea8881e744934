"""The forms that the keywords may take, and what splits share."""

import pickle

import numpy as np
import pytest

from tests.support.data import draw, gaussian
from tests.support.protocol import Metrics


def test_every_form_of_a_split_is_the_same_plan(client, table):
    mask = np.arange(240) % 3 == 1
    indices = np.flatnonzero(mask)
    forms = mask, mask.tolist(), indices, indices[::-1], indices.astype(np.uint8), range(1, 240, 3)
    forms += indices.tolist(), tuple(indices), set(indices)
    assert len({client.plan(table.name, 8, rows=rows).plan_id for rows in forms}) == 1
    for rows in forms:
        assert sorted(draw(client, table.name, 8, 10, rows=rows).flat) == indices.tolist()


def test_a_long_list_of_rows_is_the_same_plan_as_its_mask(client, make_table):
    name = make_table(part=np.arange(300_001) % 2).name
    mask = np.random.default_rng(0).random(300_001) < 0.5
    mask[-1], mask[-9:-1] = False, True
    options = {"method": "uniform", "rows": np.flatnonzero(mask)[::-1]}
    plan = client.plan(name, 1000, **options)
    assert plan == client.plan(name, 1000, method="uniform", rows=mask)
    seen = draw(client, name, 1000, plan.steps_per_epoch, **options)
    assert np.array_equal(np.unique(seen), np.flatnonzero(mask))


def test_sources_may_be_numbers_and_shares_need_not_add_up_to_1(client, make_table):
    table = make_table(flag=np.arange(100) % 2 == 1)
    mixes = [
        {"0": 0.25, "1": 0.75},
        {1: 3, 0: 1},
        {False: np.float32(0.25), True: np.float64(0.75)},
        {np.False_: np.int64(25), np.int8(1): 75},
    ]
    assert len({client.plan(table.name, 8, mix_by="flag", mix=mix).plan_id for mix in mixes}) == 1
    batches = draw(client, table.name, 8, 20, mix_by="flag", mix=mixes[-1])
    assert (table["flag"][batches].sum(axis=1) == 6).all()


@pytest.mark.parametrize("kind", [float, np.float32])
def test_shares_that_leave_a_source_out_add_up_despite_rounding(client, make_table, kind):
    table = make_table(source=np.arange(110) % 11)
    plan = client.plan(table.name, 10, mix_by="source", mix=dict.fromkeys(range(10), kind(0.1)))
    assert plan.drawable_rows == 100


@pytest.mark.parametrize(
    "options",
    [
        {"mix_by": "source"},
        {"mix_by": "source", "mix": {"web": 1, "code": 2, "books": 4}},
        {"mix_by": "source", "mix": {"web": 0.7, "code": 0.3}},
        {"mix_by": "source", "target": "balanced"},
        {"mix_by": "label", "mix": {0: 0, 1: 1, 2: 2}, "distinct": ["question", "author"]},
        {"length": "length", "max_tokens": 150, "target_by": "quality", "weights": "unbiased"},
        {"micro_batches": np.int64(2), "method": "kdpp", "distinct": "author"},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [None, range(200)])
def test_a_plan_s_options_ask_for_the_same_plan(client, table, options, rows):
    plan = pickle.loads(pickle.dumps(client.plan(table.name, 8, rows=rows, **options)))
    again = client.plan(table.name, rows=rows, **plan.options)
    assert (again.plan_id, again.micro_batches) == (plan.plan_id, plan.micro_batches)
    assert options.keys() <= plan.options.keys()


def test_they_do_without_features(client, bare_table):
    plan = client.plan(bare_table.name, 8, length="length")
    assert client.plan(bare_table.name, **plan.options) == plan


def test_an_attribute_is_a_target_like_its_values(client, table):
    by_name, by_value = {"target_by": "quality"}, {"target": table["quality"]}
    first, second = (draw(client, table.name, 8, 5, **each) for each in (by_name, by_value))
    assert np.array_equal(first, second)
    first, second, plain = (
        client.mean_embedding(table.name, rows=range(9), **each).values
        for each in (by_name, by_value, {})
    )
    np.testing.assert_allclose(first, second)
    assert not np.allclose(first, plain)


@pytest.mark.parametrize("method", ["stratified", "herded_epochs", "poisson_disk"])
def test_splits_and_a_new_attribute_build_no_second_sketch(start_server, method):
    server = start_server(*Metrics.FLAGS)
    metric, client = Metrics(server), server.client()
    rows = 40_000
    features = gaussian(rows, 96)

    def cost(**options):
        """The structures that a plan builds, and the bytes a row that they keep."""
        names = "structures_prepared_total", "memory_used_bytes"
        before = np.array([metric(name) for name in names])
        client.plan("x", 16, method=method, **options)
        return (np.array([metric(name) for name in names]) - before) / [1, rows]

    client.upload("x", features, attributes={"source": np.arange(rows) % 3})
    first = cost(rows=range(30_000))
    assert first[1] > 256  # A sketch has 64 floats for each row.
    later = [cost(rows=range(5_000, rows)), cost()]
    client.upload("x", features, attributes={"length": np.arange(rows) % 50})
    later.append(cost(length="length"))
    for structures, kept in later:
        assert structures < first[0]
        assert kept < 100
