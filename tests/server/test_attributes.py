"""Uploading, describing and storing attributes, and datasets without features."""

import collections
import re
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import varibatch
from tests.releases.release import RELEASES
from tests.support import protocol
from tests.support.data import gaussian
from tests.support.protocol import chunk, header, refused

INTEGER, REAL, TEXT = 1, 2, 3
COLUMNS = {
    "tokens": [7, -2, 7, 40],
    "weight": [0.5, 2.0, -0.0, 0.0],
    "source": ["é", "a", "b", "b"],
}


def sections(path):
    """The format version of a state file, and its sections."""
    data = path.read_bytes()
    version, count = struct.unpack_from("<II", data, 8)
    table = struct.iter_unpack("<40sQQQ", data[24 : 24 + 64 * count])
    return version, {name.rstrip(b"\0").decode(): data[at:][:size] for name, at, size, _ in table}


def identify(client, values):
    return client.upload("column", None, attributes={"a": values}).content_id


def test_attributes_are_described(client):
    info = client.upload("described", None, attributes=COLUMNS)
    assert (info.rows, info.columns, info.class_count) == (4, 0, 0)
    assert info.attributes == {
        "source": varibatch.AttributeInfo("text", 3, {"a": 1, "b": 2, "é": 1}, None, None),
        "tokens": varibatch.AttributeInfo("integer", 3, {"-2": 1, "7": 2, "40": 1}, -2, 40),
        "weight": varibatch.AttributeInfo("real", 3, {"0": 2, "0.5": 1, "2": 1}, 0, 2),
    }
    assert client.describe("described") == info
    assert not any(each.attributes for each in client.datasets())


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([2**63 - 1, 2**63 - 2, -(2**63)], "integer"),
        (np.array([2**64 - 1, 2**64 - 2, 3], np.uint64), "text"),
        ([2**63, -2, 10**30], "text"),
        ([0.1234567, 0.1234568, 1e-300], "real"),
        (["007", "7", "a\0", "a"], "text"),
    ],
)
def test_close_values_stay_apart(client, values, kind):
    info = client.upload("close", None, attributes={"a": values}).attributes["a"]
    assert (info.type, info.values) == (kind, {str(each): 1 for each in values})


@pytest.mark.parametrize("distinct", [1, 5, 256, 257, 3000])
@pytest.mark.parametrize("spread", [1, 2**40, 0.37])
def test_every_row_keeps_its_value(start_server, tmp_path, distinct, spread):
    values = (np.random.default_rng(distinct).integers(distinct, size=5000) - 3) * spread
    client = start_server("--state-dir", tmp_path).client()
    client.upload("data", None, attributes={"a": values, "b": values.astype(str)})
    _, stored = sections(*tmp_path.glob("datasets/*"))
    numbers = stored["attribute_0_integers"] + stored["attribute_0_reals"]
    assert np.array_equal(np.frombuffer(numbers, values.dtype), np.unique(values))
    for number, column in enumerate([values, values.astype(str)]):
        codes = np.frombuffer(stored[f"attribute_{number}_codes"], "<i4")
        assert np.array_equal(codes, np.unique(column, return_inverse=True)[1])


def test_the_content_id_follows_the_values_and_not_their_container(client):
    words, numbers = ["b", "a", "b"], [1, 0, 1]
    equal = [
        [words, np.array(words), np.array(words, "S"), pd.Categorical(words), pa.array(words)],
        [numbers, np.array(numbers, bool), np.c_[numbers], pd.array(numbers), pa.array(numbers)],
        [[1.0, 0, True], np.float16(numbers), (1.0, -0.0, 1.0)],
        [["1", "0", "1"]],
        [[0, 1, 1]],
        [[2, 0, 2]],
    ]
    ids = [{identify(client, values) for values in group} for group in equal]
    assert [len(each) for each in ids] == [1] * len(equal)
    renamed = client.upload("column", None, attributes={"b": numbers}).content_id
    assert len(set.union(*ids, {renamed})) == len(equal) + 1
    frame = pd.DataFrame(COLUMNS)[sorted(COLUMNS)]
    first, second = (client.upload("column", None, attributes=each) for each in (COLUMNS, frame))
    assert first == second


def test_equal_features_keep_their_own_attributes(client):
    features = gaussian(4, 3)
    client.upload("plain", features)
    client.upload("dense", features, attributes=COLUMNS)
    client.upload("sparse", scipy.sparse.csr_matrix(features), attributes=COLUMNS)
    plain, dense, sparse = map(client.describe, ["plain", "dense", "sparse"])
    assert (len(plain.attributes), len(dense.attributes)) == (0, 3)
    assert plain.content_id != dense.content_id == sparse.content_id


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["a", None, "c"], "row 1 (counting from 0) is missing"),
        (["a", "b", float("nan")], "row 2 (counting from 0) is missing"),
        (pd.array([1, None, 3]), "in row 1"),
        (pa.array(["a", None, "c"]), "row 1"),
        (np.array([1, 2, np.inf]), "is inf in row 2"),
        (["a", "b", 3], "is 3 in row 2"),
        ([0.5, 2**53 + 1, 1], "would round it"),
        (["a", "\ud800", "c"], "valid UTF-8"),
        ([1, 2], "has 2 values for 3 rows"),
        (np.ones((3, 2)), "has shape (3, 2)"),
        ("abc", "has shape ()"),
        (np.zeros(3, "M8[s]"), "has type datetime64"),
    ],
)
def test_the_client_refuses_a_bad_column(client, values, cause):
    with pytest.raises(varibatch.InvalidArgumentError, match="'a' .*" + re.escape(cause)):
        client.upload("bad", gaussian(3, 2), attributes={"a": values})


def test_without_features_something_must_give_the_rows(client, channel):
    assert client.upload("labels", None, ["a", "b", "a"]).classes == {"a": 2, "b": 1}
    with pytest.raises(varibatch.InvalidArgumentError, match="features, labels or attributes"):
        client.upload("bad", None, attributes={})
    with pytest.raises(varibatch.InvalidArgumentError, match="has 0 rows"):
        client.upload("bad", None, attributes={"a": []})
    with refused("INVALID_ARGUMENT", "INVALID_DATA", "3 rows and 0 columns"):
        protocol.upload(channel, [header("bad", 3, 0)]).result()


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (INTEGER, {"integers": [1]}, "'a' has 1 values for 2 rows"),
        (INTEGER, {"integers": [1, 2, 3]}, "'a' has more values"),
        (INTEGER, {"reals": [1, 2]}, "'a' has reals"),
        (INTEGER, {"integers": [0, 0], "texts": ["x"]}, "'a' has texts"),
        (INTEGER, {"name": "b", "integers": [1, 2]}, "'b', which the header did not"),
        (REAL, {"integers": [1, 2]}, "'a' has integers"),
        (REAL, {"reals": [1, np.nan]}, "'a' is nan in row 1"),
        (TEXT, {"integers": [0, 1], "texts": ["x"]}, "'a' has 1, which is not a position"),
        (TEXT, {"integers": [0, -1], "texts": ["x"]}, "'a' has -1"),
    ],
)
def test_the_server_refuses_a_bad_chunk(channel, kind, fields, cause):
    first = header("bad", 2, 0, attributes=[{"name": "a", "type": kind}])
    with refused("INVALID_ARGUMENT", "INVALID_DATA", cause):
        protocol.upload(channel, [first, chunk(attributes=[{"name": "a", **fields}])]).result()


@pytest.mark.parametrize(
    ("names", "kind", "reason", "cause"),
    [
        ([""], TEXT, "INVALID_REQUEST", "attribute's name is 0 bytes"),
        (["a\n"], TEXT, "INVALID_REQUEST", "control characters"),
        (["a"], 0, "INVALID_REQUEST", "'a' has type 0"),
        (["a"], 9, "INVALID_REQUEST", "'a' has type 9"),
        (["a", "b", "a"], TEXT, "INVALID_DATA", "two attributes are named 'a'"),
        (["label"], TEXT, "INVALID_DATA", "labels already go by"),
        (list(map(str, range(257))), TEXT, "LIMIT_EXCEEDED", "257 attributes"),
    ],
)
def test_the_server_refuses_a_bad_header(channel, names, kind, reason, cause):
    attributes = [{"name": name, "type": kind} for name in names]
    code = "RESOURCE_EXHAUSTED" if reason == "LIMIT_EXCEEDED" else "INVALID_ARGUMENT"
    with refused(code, reason, cause):
        first = header("bad", 2, 0, has_labels=True, attributes=attributes)
        protocol.upload(channel, [first]).result()


def test_an_unknown_field_of_an_attribute_is_refused(channel):
    first = header("bad", 2, 0, attributes=[{"name": "a", "type": TEXT}])
    first.header.attributes[0].MergeFromString(b"\x78\x01")
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", "AttributeHeader has field number 15"):
        protocol.upload(channel, [first]).result()


def test_long_texts_and_many_values_fit_their_messages(client):
    texts = [letter * 2**20 for letter in "abcde"] + ["a"] * 100_000
    info = client.upload("long", None, attributes={"a": texts}).attributes["a"]
    assert (info.value_count, info.values) == (6, {})
    with pytest.raises(varibatch.LimitError, match="in row 1"):
        client.upload("long", None, attributes={"a": ["", "é" * (2**19 + 1)]})

    values = [f"{row % 100:0100}" for row in range(10_000)]
    labels = [f"{row:0200}" for row in range(10_000)]
    info = client.upload("wide", None, labels, attributes={f"{i:0200}": values for i in range(256)})
    first, *_, last = info.attributes.values()
    assert (first.values, last.values, last.value_count) == (collections.Counter(values), {}, 100)


def test_attributes_count_against_the_limits(monitored):
    server, metric = monitored("--max-upload-size", "2MiB")
    client, before = server.client(), metric("memory_used_bytes")
    for values in np.arange(300_000), [letter * 2**19 for letter in "abcd"]:
        with pytest.raises(varibatch.LimitError, match="--max-upload-size"):
            client.upload("large", None, attributes={"a": values})
    client.upload("kept", None, attributes={"a": np.arange(200_000) % 10})
    assert metric("memory_used_bytes") - before == 4 * 200_000 + 8 * 10


def test_attributes_survive_sigkill_in_a_newer_format(start_server, tmp_path):
    server = start_server("--state-dir", tmp_path)
    client = server.client()
    before = [
        client.upload("all", gaussian(4, 3), list("abab"), attributes=COLUMNS),
        client.upload("attributes", None, attributes=COLUMNS),
        client.upload("labels", None, [3, 1, 3]),
    ]
    server.kill()
    server.start()
    assert [client.describe(info.name) for info in before] == before
    assert [sections(path)[0] for path in tmp_path.glob("datasets/*")] == [2, 2, 2]


def test_without_attributes_a_dataset_is_stored_as_it_was_released(start_server, tmp_path):
    client = start_server("--state-dir", tmp_path).client()
    compared = 0
    for path in RELEASES[0].folder.glob("stored/state/datasets/*.vbdata"):
        _, stored = sections(path)
        if "projected_from" in stored:
            continue
        features = np.frombuffer(stored["features"], "<f4")
        ends = np.cumsum(np.frombuffer(stored["class_name_sizes"], "<i8"))
        names = [
            stored["class_names"][a:b].decode() for a, b in zip([0, *ends], ends, strict=False)
        ]
        labels = [names[each] for each in np.frombuffer(stored["classes"], "<i4")]
        shape = np.frombuffer(stored["shape"], "<i8")
        client.upload("again", features.reshape(shape), labels or None, attributes={})
        # The file's name is a hash of the content id.
        assert (tmp_path / "datasets" / path.name).read_bytes() == path.read_bytes()
        compared += 1
    assert compared >= 2
