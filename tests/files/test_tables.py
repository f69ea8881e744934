"""Client.upload of the tables and columns of pandas, Polars and Arrow."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.files.writers import named

TABLES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.from_arrow,
    "Arrow": lambda table: pa.concat_tables([table[:7], table[7:]]),
    "record batch": lambda table: table.to_batches()[0],
}
VECTORS = {
    "lists": lambda x: pa.array(list(x)),
    "arrays": lambda x: pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1]),
    "nested lists": lambda x: pa.array(x.reshape(len(x), 2, -1).tolist()),
}


@pytest.fixture(params=TABLES)
def convert(request):
    return lambda columns: TABLES[request.param](pa.table(columns))


@pytest.mark.parametrize("vectors", VECTORS)
def test_a_table_or_its_column_of_vectors(reader, convert, features, labels, vectors):
    tokens = np.arange(40) % 7 + 5
    kinds = pa.array(labels).dictionary_encode()
    table = convert({"tokens": tokens, "v": VECTORS[vectors](features), "kind": kinds})
    reader.expect_upload(table, features)
    reader.expect_upload(table, np.c_[features, tokens], columns=["v", "tokens"])
    upload = reader.client.upload
    expected = upload("x", features, labels, attributes={"tokens": tokens})
    assert upload("x", table, label_column="kind", attributes=["tokens"]) == expected
    assert (
        upload("x", table["v"], table["kind"], attributes={"tokens": table["tokens"]}) == expected
    )


def test_a_table_of_numbers(reader, convert, features):
    table = convert({"id": np.arange(40) * 3, "note": ["a b"] * 40, **named(features)})
    with pytest.warns(UserWarning, match="left out of the features .*: 'id'") as caught:
        reader.expect_upload(table, features)
    assert caught[0].filename.endswith("conftest.py")
    columns = {"source": ["a", "b"], "length": [3, 4]}
    upload = reader.client.upload
    assert upload("x", None, attributes=convert(columns)) == upload("x", None, attributes=columns)


def test_the_labels_own_column_is_no_feature(reader, features):
    upload = reader.client.upload
    frame = named(features).assign(kind=np.arange(40) % 3 + 4)
    assert upload("x", frame, frame["kind"]) == upload("x", features, frame["kind"].to_numpy())
    # Another column of the same name is one.
    same_name = frame["kind"].rename("f0")
    assert upload("x", named(features), same_name) == upload("x", features, same_name.to_numpy())


def test_an_array_of_arrays(reader, features):
    reader.expect_upload(pd.Series(list(features)).to_numpy(), features)


@pytest.mark.parametrize(
    ("last", "causes"),
    [(None, ["row 2", "missing"]), ([1.0], ["1 values in row 2"]), ([1, None], ["row 2"])],
)
def test_a_bad_row_is_named(reader, convert, last, causes):
    table = convert({"v": [[1.5, 2], [3, 4], last]})
    reader.refuse_upload(table, *causes)
    reader.refuse_upload(table["v"], *causes)


def test_refusals(reader, convert):
    table = convert({"tokens": [5, 9], "v": ["[1.5, 2.5]", "[3.5, 4.5]"], "kind": [1, None]})
    reader.refuse_upload(table, "as text", "'v'", "columns=")
    reader.refuse_upload(table, "no columns named 'w'", "'tokens'", columns="w")
    reader.refuse_upload(table, "row 1", "missing", columns="tokens", label_column="kind")
    reader.refuse_upload(np.ones((2, 2)), "for a table", columns="a")
    reader.refuse_upload(pl.LazyFrame({"a": [1.5]}), "collect it")


@pytest.mark.parametrize("layout", ["lists", "columns"])
def test_no_full_copy_is_made(reader, convert, layout):
    x = np.random.default_rng(0).random((10_000, 800), np.float32)
    table = convert({"v": list(x)} if layout == "lists" else named(x))
    tracemalloc.start()
    info = reader.client.upload("table", table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert info.content_id == reader.client.upload("table", x).content_id
    assert peak < x.nbytes / 2
