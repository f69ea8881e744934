"""What has no meaning is refused by name, never ignored."""

import numpy as np
import pytest

import varibatch
from tests.support.data import EPOCH_METHODS, METHODS, draw
from tests.support.protocol import connect, refused, stream, stream_request

SOURCE, LENGTH = {"mix_by": "source"}, {"length": "length"}
OTHER_METHODS = [method for method in METHODS if method not in EPOCH_METHODS]
REFUSALS = [
    *(({name: "absent"}, "absent") for name in ("mix_by", "distinct", "length", "target_by")),
    *(({name: ""}, name) for name in ("mix_by", "distinct", "length", "target_by")),
    ({"distinct": ["question", "absent"]}, "absent"),
    ({"rows": [0, 1, 240]}, "rows.*240"),
    ({"rows": [*range(20), -1]}, "rows.*-1"),
    ({"rows": [*range(20), 7]}, "rows.*7 twice"),
    ({"rows": np.arange(240) % 2}, "twice.*booleans"),
    ({"rows": np.array([2**63], np.uint64)}, "rows"),
    ({"rows": np.arange(20.0)}, "rows.*float64"),
    ({"rows": np.arange(20).reshape(2, 10)}, "rows.*shape"),
    ({"rows": 20}, "rows.*shape"),
    ({"rows": "train"}, "rows"),
    ({"rows": []}, "rows holds no row"),
    ({"rows": np.zeros(240, bool)}, "rows holds no row"),
    ({"rows": np.ones(239, bool)}, "239"),
    ({"rows": np.ones(241, bool)}, "241"),
    ({"rows": range(7)}, "batch_size"),
    ({"rows": range(200_000)}, "rows.*199999.*240"),
    ({"mix": {"web": 1}}, "mix_by"),
    (SOURCE | {"mix": {"web": 0.5, "wbe": 0.5}}, "wbe"),
    (SOURCE | {"mix": {"web": 1.2, "code": -0.2, "books": 0}}, "mix.*code"),
    (SOURCE | {"mix": {"web": float("nan"), "code": 1, "books": 1}}, "mix"),
    (SOURCE | {"mix": {"web": float("inf"), "code": 1, "books": 1}}, "mix"),
    (SOURCE | {"mix": {"web": 0, "code": 0, "books": 0}}, "mix"),
    (SOURCE | {"mix": {"web": 0.5, "code": 0.3}}, "books"),
    (SOURCE | {"mix": {"web": "half"}}, "mix.*half"),
    (SOURCE | {"mix": {}}, "mix"),
    (SOURCE | {"mix": [0.5, 0.5]}, "mix"),
    ({"mix_by": "label", "mix": {0.5: 1}}, "mix.*0.5"),
    ({"mix_by": "label", "mix": {1: 0.5, "1": 0.5}}, "mix.*twice"),
    ({"mix_by": "question", "mix": {"q0": 1}}, "q0|batch_size"),
    ({"mix_by": "question", "mix": {"q0": 0.5, **{f"q{i}": 0.1 for i in range(1, 6)}}}, "q0"),
    *(
        (SOURCE | {"method": method}, f"mix_by.*{method}|{method}.*mix_by")
        for method in OTHER_METHODS
    ),
    ({"distinct": "source"}, "web|code|books"),
    ({"length": "source"}, "length.*source"),
    ({"length": "author"}, "author.*length"),
    ({"length": np.ones(240, int)}, "length"),
    ({"max_tokens": 100}, "max_tokens.*length"),
    (LENGTH | {"max_tokens": 0}, "max_tokens"),
    (LENGTH | {"max_tokens": 59}, "max_tokens"),
    (LENGTH | {"max_tokens": 100, "micro_batches": 9}, "micro_batches"),
    (LENGTH | {"max_tokens": 100, "micro_batches": 1}, "micro_batches"),
    *(({"micro_batches": count}, "micro_batches") for count in (0, -1, 3, 16, 2.5)),
    ({"micro_batches": 8, "world_size": 2}, "micro_batches"),
    ({"target_by": "source"}, "source"),
    ({"target_by": "author"}, "author"),
    ({"target_by": "quality", "target": "balanced"}, "target_by"),
]


@pytest.mark.parametrize(("options", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_refusal_names_its_cause(client, table, options, cause):
    with pytest.raises(varibatch.InvalidArgumentError, match=cause) as refusal:
        client.plan(table.name, 8, **options)
    assert refusal.value.reason == "INVALID_REQUEST"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"rows": {"indices": [*range(20), 7]}}, "7"),
        ({"rows": {"indices": [*range(20), -3]}}, "-3"),
        ({"rows": {}}, "rows"),
        ({"rows": {"indices": range(20), "mask": b"\xff" * 30, "mask_rows": 240}}, "rows"),
        ({"rows": {"mask": b"\xff" * 29, "mask_rows": 240}}, "mask"),
        ({"rows": {"mask": b"\xff" * 30}}, "mask"),
        ({"rows": {"mask": bytes(30), "mask_rows": 240}}, "row"),
        ({"target": {"custom": {"attribute": "quality", "row_weights": [1] * 240}}}, "target"),
    ],
    ids=str,
)
def test_the_server_refuses_what_the_client_would_not_send(server, table, fields, cause):
    request = stream_request(table.name, {"batch_size": 8, **fields}, count=1)
    with connect(server) as channel, refused("INVALID_ARGUMENT", "INVALID_REQUEST", cause):
        list(stream(channel, request))


def test_an_attribute_of_the_wrong_size_is_named(client):
    with pytest.raises(varibatch.InvalidArgumentError, match="source"):
        client.upload("wrong-size", np.ones((10, 2)), attributes={"source": np.arange(9)})


def test_a_source_that_a_split_leaves_empty_is_named(client, table):
    with pytest.raises(varibatch.InvalidArgumentError, match="code"):
        client.plan(
            table.name, 8, rows=table["source"] != "code", mix={"web": 0.5, "code": 0.5}, **SOURCE
        )


def test_no_weights_are_unbiased_if_a_source_of_the_split_is_never_drawn(client, table):
    options = SOURCE | {"mix": {"web": 0.5, "code": 0.5}, "weights": "unbiased"}
    with pytest.raises(varibatch.PreconditionError, match="unbiased"):
        client.plan(table.name, 8, **options)
    assert len(draw(client, table.name, 8, 1, rows=table["source"] != "books", **options)) == 1


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in OTHER_METHODS),
        {"kernel": "rbf"},
        {"bandwidth": 1},
        {"center": True},
        {"label_weight": 0.5},
        {"mmd": True},
        {"target": "flat"},
        {"weights": "quadrature"},
    ],
    ids=str,
)
def test_what_compares_rows_needs_features(client, bare_table, options):
    with pytest.raises(varibatch.Error, match="features") as refusal:
        client.batches(bare_table.name, 8, **options)
    assert refusal.value.reason == "FEATURES_REQUIRED"


def test_so_do_select_and_the_statistics(client, bare_table):
    for call in (
        lambda name: client.select(name, 5),
        lambda name: client.mean_embedding(name, rows=[0]),
        lambda name: client.test_mmd(name, name),
        client.test_hsic,
    ):
        with pytest.raises(varibatch.Error, match="features") as refusal:
            call(bare_table.name)
        assert refusal.value.reason == "FEATURES_REQUIRED"


def test_inspection_without_features_gives_marginals_and_shares_alone(client, bare_table):
    report = client.inspect(bare_table.name, 12, target="balanced")
    assert (report.mean_mmd, report.uniform_mean_mmd, report.pair_correlation) == (0, 0, [])
    assert report.marginals.sum() == pytest.approx(12)
    assert [share.batch_share for share in report.class_shares.values()] == pytest.approx(
        [1 / 3] * 3
    )


def test_a_source_that_is_too_small_names_only_an_option_that_was_given(client, make_table):
    rare = np.arange(100) < 2
    name = make_table(source=rare, weight=np.where(rare, 100.0, 1.0)).name
    with pytest.raises(varibatch.InvalidArgumentError, match="lower its share"):
        client.plan(name, 20, mix_by="source", mix={0: 1, 1: 1})
    with pytest.raises(varibatch.InvalidArgumentError, match="the target gives.*a share with mix"):
        client.plan(name, 20, mix_by="source", target_by="weight")
