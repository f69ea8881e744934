"""Files that NumPy, pandas, PyArrow, SciPy and safetensors write, against the same arrays."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from tests.files.writers import WRITERS, named
from tests.support.data import draw


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_batches(reader, tmp_path, features, name):
    features *= features > -0.5  # Makes zeros that are negative, which sparse files do not keep.
    WRITERS[name](features, tmp_path / name)
    reader.expect(tmp_path / name, features)
    for method in "herded_epochs", "poisson_disk":
        batches = [draw(reader.client, each, 8, 5, method=method) for each in ("file", "arrays")]
        assert np.array_equal(*batches)


def test_the_comparison_sees_one_changed_bit(reader, tmp_path, features):
    np.save(tmp_path / "a.npy", features)
    features[7, 3] = np.nextafter(features[7, 3], np.inf)
    with pytest.raises(AssertionError):
        reader.expect(tmp_path / "a.npy", features)


def test_every_float16(reader, tmp_path):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    half = every[np.isfinite(every)].reshape(-1, 8)
    safetensors.numpy.save_file({"x": half}, tmp_path / "a.safetensors")
    reader.expect(tmp_path / "a.safetensors", half)
    column = pa.FixedSizeListArray.from_arrays(half.ravel(), 8)
    pq.write_table(pa.table({"x": column}), tmp_path / "a.parquet")
    reader.expect(tmp_path / "a.parquet", half)


def test_bfloat16(reader, tmp_path, features):
    # NumPy has no such type. It is the upper half of a float32.
    bits = features.view(np.uint32) >> 16
    content = safetensors.numpy.save({"x": bits.astype(np.uint16)})
    path = tmp_path / "a.safetensors"
    path.write_bytes(content.replace(b'"U16"', b'"BF16"').replace(b"} ", b"}", 1))
    reader.expect(path, (bits << 16).view(np.float32))


@pytest.mark.parametrize("method", ["to_parquet", "to_feather", "to_csv"])
def test_a_table_of_mixed_types(reader, tmp_path, method):
    frame = pd.DataFrame(
        {
            "count": pd.array([3, -1, 2], "Int8"),
            "big": np.array([2**63, 1, 5], np.uint64),
            "when": pd.date_range("2024-01-30", periods=3),
            "flag": [True, False, True],
            "name": ["a", "b, c", "d\ne"],
            "price": [decimal.Decimal(text) for text in ("1.25", "-0.10", "3.00")],
            "kind": pd.Categorical(["y", "x", "y"], ["z", "y", "x"]),
        }
    )
    getattr(frame, method)(tmp_path / "table")
    expected = frame[["count", "big", "flag", "price"]].astype(float)
    summary = reader.expect(tmp_path / "table", expected, ["y", "x", "y"], label_column="kind")
    assert "3 rows, 4 columns ('count', 'big', 'flag', 'price'); 2 classes in 'kind'" in summary
    assert all(name in summary.split("left out")[1] for name in ("'when'", "'name'"))


@pytest.mark.parametrize("name", ["list.parquet", "stream.arrow", "pandas.csv", "a.npy", "csr.npz"])
def test_shards_are_read_in_natural_order(reader, tmp_path, features, name):
    for number, part in enumerate(np.split(features, [5, 10, 17, 23, 30, 35]), start=7):
        WRITERS[name](part, tmp_path / f"part-{number}-{name}")
    for other in "state.json", "_SUCCESS", ".part-7.crc", "README.txt":
        (tmp_path / other).write_text("1")
    summary = reader.expect(tmp_path, features)
    assert "from 7 shards ('part-7-" in summary
    assert "'README.txt', 'state.json' (not shards)" in summary


def test_shards_share_their_classes_and_may_be_empty(reader, tmp_path, features):
    frame = named(features).assign(y=np.repeat([10, 9, -2, 10], 10))
    for number, rows in enumerate([slice(0), slice(10), slice(10, 40)]):
        frame[rows].to_parquet(tmp_path / f"{number}.parquet")
    reader.expect(tmp_path, features, frame.y, label_column="y")


def test_shards_must_be_of_one_table(reader, tmp_path, features):
    frame = named(features)
    frame.to_parquet(tmp_path / "train-0.parquet")
    frame.iloc[:, ::-1].to_parquet(tmp_path / "train-1.parquet")
    reader.refuse(tmp_path, "train-1.parquet", "--columns")
    reader.expect(tmp_path, np.vstack([features, features]), columns=list(frame))
    frame.to_parquet(tmp_path / "test-0.parquet")
    reader.refuse(tmp_path, "'test-0.parquet' and 'train-0.parquet'")
    (tmp_path / "year=2024").mkdir()
    reader.refuse(tmp_path, "holds the folder 'year=2024'")


@pytest.mark.parametrize("name", ["list.parquet", "stream.arrow", "pandas.CSV.GZ"])
def test_rows_keep_their_order_across_blocks(reader, tmp_path, name):
    features = np.random.default_rng(0).normal(size=(5000, 6)).astype(np.float32)
    WRITERS[name](features, tmp_path / name)
    reader.expect(tmp_path / name, features)


@pytest.mark.parametrize("name", ["a.npy", "a.safetensors", "stream.arrow"])
def test_a_loaded_file_may_be_overwritten(reader, tmp_path, features, name):
    WRITERS[name](features, tmp_path / name)
    reader.expect(tmp_path / name, features)
    (tmp_path / name).write_bytes(b"")
    reader.client.delete("arrays")
    reader.client.upload("other", features[1:])
    assert draw(reader.client, "file", 7, 2, method="kdpp").shape == (2, 7)
