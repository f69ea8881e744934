"""The ways in which Arrow and Parquet hold numbers, as files and as tables in Python."""

import decimal
import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from tests.files.writers import write_stream

X = np.random.default_rng(0).integers(-9, 9, (20, 24)) / 4
SPARK = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
)


def spark(row, sparse):
    if not sparse:
        return {"type": 1, "values": row.tolist()}
    places = np.flatnonzero(row)
    return {"type": 0, "size": len(row), "indices": places.tolist(), "values": row[places].tolist()}


def decimals(kind):
    return pa.array([[*map(decimal.Decimal, row)] for row in X], pa.list_(kind))


def backwards_views():
    starts = 24 * np.arange(20, dtype=np.int32)[::-1]
    return pa.ListViewArray.from_arrays(starts, np.full(20, 24, np.int32), X[::-1].ravel())


def permuted(permutation):
    """Logical axis i is the stored axis permutation[i]."""
    stored = X.reshape(20, 2, 3, 4).transpose(0, *(np.argsort(permutation) + 1))
    kind = pa.fixed_shape_tensor(pa.float64(), stored.shape[1:], permutation=permutation)
    return pa.ExtensionArray.from_storage(
        kind, pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    )


COLUMNS = {
    "list view": backwards_views(),
    "large list view": pa.array(X.tolist(), pa.large_list_view(pa.float32())),
    "dictionary in a list": pa.FixedSizeListArray.from_arrays(
        pa.array(X.ravel()).dictionary_encode(), 24
    ),
    "decimal32": decimals(pa.decimal32(5, 2)),
    "decimal128": decimals(pa.decimal128(20, 4)),
    "decimal256": decimals(pa.decimal256(50, 30)),
    "Spark": pa.array([spark(row, sparse=i % 2) for i, row in enumerate(X)], SPARK),
    **{f"tensor {order}": permuted(order) for order in itertools.permutations(range(3))},
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_vectors(reader, tmp_path, name):
    table = pa.table({"tokens": np.arange(20) % 7 + 5, "v": COLUMNS[name]})
    write_stream(table, tmp_path / "a.arrow")
    reader.expect(tmp_path / "a.arrow", X)
    reader.expect_upload(table.slice(3), X[3:])
    if "view" not in name and "dictionary" not in name:
        pq.write_table(table, tmp_path / "a.parquet", 7)
        reader.expect(tmp_path / "a.parquet", X)


def test_dictionary_encoded_numbers(reader, tmp_path):
    table = pa.table({"a": pa.array(X[:, 0]).dictionary_encode(), "b": X[:, 1]})
    write_stream(table, tmp_path / "a.arrow")
    reader.expect(tmp_path / "a.arrow", X[:, :2])
    reader.expect_upload(table, X[:, :2])


@pytest.mark.parametrize("columns", [24, 1000, 2**22])
def test_sparks_sparse_vectors_are_a_sparse_matrix(reader, tmp_path, text, columns):
    rows = [
        spark(row, sparse=True) | {"size": columns} for row in X * (np.arange(20) != 4)[:, None]
    ]
    matrix = scipy.sparse.csr_array(X * (np.arange(20) != 4)[:, None])
    matrix.resize(20, columns)
    pq.write_table(pa.table({"v": pa.array(rows, SPARK)}), tmp_path / "a.parquet", 7)
    reader.expect(tmp_path / "a.parquet", matrix)
    reader.expect(text("".join(json.dumps({"v": row}) + "\n" for row in rows)), matrix)


@pytest.mark.parametrize(
    "damage", [{"indices": [0, 3]}, {"indices": [-1, 0]}, {"values": [1]}, {"size": 2**30}]
)
def test_a_damaged_spark_vector(reader, tmp_path, damage):
    good = spark(np.array([1.0, 0, 2]), sparse=True)
    pq.write_table(pa.table({"v": pa.array([good, good | damage], SPARK)}), tmp_path / "a.parquet")
    reader.refuse(tmp_path / "a.parquet", "column 'v': row 1", "Spark vector")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_changed_bit_fails_the_pages_checksum(reader, tmp_path, features, version):
    path = tmp_path / "a.parquet"
    plain = {"compression": "none", "use_dictionary": False, "data_page_version": version}
    pq.write_table(pa.table({"a": features[:, 0]}), path, write_page_checksum=True, **plain)
    reader.expect(path, features[:, 0])
    content = bytearray(path.read_bytes())
    content[content.index(features[:, 0].tobytes())] ^= 1
    path.write_bytes(content)
    reader.refuse(path, "checksum")


def test_a_saved_dataset_is_the_files_that_its_state_lists(reader, tmp_path):
    names = [f"data-0000{part}-of-00002.arrow" for part in range(2)]
    for name, part in zip(names, np.split(X, 2), strict=True):
        write_stream(pa.table({"v": part.tolist()}), tmp_path / name)
    write_stream(pa.table({"v": (X + 1).tolist()}), tmp_path / "cache-1f.arrow")
    assert "'cache-1f.arrow' (not shards)" in reader.expect(tmp_path, X)
    write_stream(pa.table({"v": X.tolist()}), tmp_path / "data-00000-of-00001.arrow")
    state = {"_data_files": [{"filename": name} for name in names]}
    (tmp_path / "state.json").write_text(json.dumps(state))
    reader.expect(tmp_path, X)
    (tmp_path / names[1]).unlink()
    reader.refuse(tmp_path, f"lacks '{names[1]}'")
