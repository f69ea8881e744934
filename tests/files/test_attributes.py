"""Columns of a file as attributes. A file must give the content id of an upload of its values."""

import decimal
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from tests.support.cli import cli_at

X = [[0.5], [1.5], [2.5], [4.5]]
COLUMNS = {
    "source": ["web", "code, é", "web", "n/s"],
    "id": [2**63 - 1, 2**63 - 2, -5, 0],
    "weight": [0.1, 2.0, 1e-9, 0.1],
    "flag": [True, False, True, True],
    "hash": np.array([2**64 - 1, 2**64 - 2, 1, 1], np.uint64),
}
FRAME = pd.DataFrame({"x": np.ravel(X), **COLUMNS, "y": list("abab")})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "parquet": lambda frame, path: frame.astype({"source": "category"}).to_parquet(path),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "npz": lambda frame, path: np.savez(
        path,
        **{
            name: column.to_numpy(str if name in ("source", "y") else None)
            for name, column in frame.items()
        },
    ),
}


def expect(reader, path, features, labels, columns, /, **options):
    info = reader.load(path, **options)
    expected = reader.client.upload("arrays", features, labels, attributes=columns)
    assert info.attributes == expected.attributes
    assert info.content_id == expected.content_id
    return info.read_summary


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("shards", [False, True])
def test_every_format_gives_the_same_attributes(reader, tmp_path, extension, shards):
    for number, part in enumerate([FRAME[:2], FRAME[2:]] if shards else [FRAME]):
        WRITERS[extension](part, path := tmp_path / f"part-{number}.{extension}")
    path = tmp_path if shards else path
    options = {"attributes": list(COLUMNS), "label_column": "y"}
    summary = expect(reader, path, X, FRAME.y, COLUMNS, **options)
    assert "'flag', 'id' (whole numbers), 'weight' (real numbers), 'hash', 'source' (t" in summary
    summary = expect(reader, path, None, FRAME.y, COLUMNS, no_features=True, **options)
    assert "4 rows, no features" in summary
    expect(reader, path, None, FRAME.y, {}, no_features=True, label_column="y")
    options = {"columns": ["weight", "x"], "attributes": "w*"}
    expect(reader, path, np.c_[FRAME.weight, X], None, {"weight": FRAME.weight}, **options)


def test_arrays_and_decimals(reader, tmp_path):
    matrix = np.array([[1, 2**60 + 1, 3], [4, 2**60, 6]])
    for order in "CF":
        np.save(path := tmp_path / "a.npy", np.asarray(matrix, order=order))
        expect(reader, path, matrix[:, ::2], None, {"1": matrix[:, 1]}, attributes=[1])
    arrays = {"x": np.float32(X), "n": np.int16([3, 1, 3, 2]), "short": np.int16([1, 2])}
    safetensors.numpy.save_file(arrays, path := tmp_path / "a.safetensors")
    expect(reader, path, X, None, {"n": arrays["n"]}, attributes="n")
    reader.refuse(path, "array 'short': has the shape (2)", attributes="short")
    ids = [2**60, 2**60 + 1]
    pq.write_table(pa.table({"id": [*map(decimal.Decimal, ids)]}), path := tmp_path / "a.parquet")
    expect(reader, path, None, None, {"id": ids}, attributes="id", no_features=True)


def test_a_pattern_passes_over_labels_and_dropped_columns(reader, tmp_path):
    FRAME.to_parquet(path := tmp_path / "a.parquet")
    options = {"label_column": "y", "drop_columns": "x", "no_features": True}
    expect(reader, path, None, FRAME.y, COLUMNS, attributes="*", **options)
    expect(reader, path, None, FRAME.y, {"y": FRAME.y}, attributes="y", **options)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("007 7", None),
        ("007 008", None),
        ("1.1 1.10", None),
        ("1e3 1000", None),
        ("9223372036854775808 1", None),
        ("9007199254740993 0.5", None),
        ("12 twelve", None),
        ("9007199254740993 -4", [2**53 + 1, -4]),
        ("1 0.5", [1, 0.5]),
        ("-0.0 0.0", [0.0, 0.0]),
    ],
)
def test_text_is_read_as_numbers_only_if_no_id_changes(reader, text, cells, values):
    # In shards of one row, since the type must be told from them all.
    for number, cell in enumerate(cells.split()):
        path = text(f"x,a\n{number},{cell}\n", f"{number}.csv")
    expect(reader, path.parent, [0, 1], None, {"a": values or cells.split()}, attributes="a")


def test_a_table_without_numbers(reader, text):
    path = text('source,question\nweb,is 2 + 2 4\ncode,"why,\nor, why not"\nweb,how; when\n')
    columns = {"source": ["web", "code", "web"]}
    expect(reader, path, None, None, columns, attributes="source", no_features=True)
    reader.refuse(path, "--header yes", attributes=[0], no_features=True)
    expect(reader, path, None, None, columns, attributes=[0], no_features=True, header=True)
    path = text("source\nweb\ncode\nweb\n")
    expect(reader, path, None, None, columns, attributes="source", no_features=True)


def test_refusals(reader, text, tmp_path):
    for cell in "", "NA", "inf":
        path = text(f"a,x\n1,1\n2,2\n{cell},3\n")
        reader.refuse(path, "'a' of row 2 (counting from 0) is missing or infinite", attributes="a")
    reader.refuse(text(b"a,x\nb,1\n\xe9,2\n"), "'a' of row 1", "not UTF-8", attributes="a")
    reader.refuse(text("a,a,x\n1,2,3\n"), "two attributes are named 'a'", attributes="a")
    reader.refuse(text(f"{'a' * 201},x\n1,2\n"), "name is 201 bytes", attributes=[0])
    reader.refuse(text("1 1:2\n0 2:1\n"), "svmlight", attributes=[0])
    path = text("a,label\n1,2\n")
    reader.refuse(path, "no column 'b'; give --attributes", attributes="b")
    reader.refuse(path, "give --no-features", attributes="*")
    reader.refuse(path, "nothing to read", no_features=True)
    reader.refuse(path, "excludes --columns", no_features=True, attributes="a", columns="a")
    reader.refuse(path, "already go by", attributes="label", label_column="a", no_features=True)

    table = pa.table({"null": ["a", None], "nan": [1, np.nan], "list": [[1], [2]]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    for name, cause in ("null", "of row 1"), ("nan", "of row 1"), ("list", "has the type"):
        reader.refuse(path, f"'{name}'", cause, attributes=name, no_features=True)


def test_shards_must_agree(reader, tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": ["1"], "c": [1]}), tmp_path / "1.parquet")
    reader.refuse(tmp_path, "1.parquet", "another type", attributes="a", no_features=True)
    reader.refuse(tmp_path, "has the attributes ('c')", attributes=[1], no_features=True)


@pytest.mark.parametrize("no_features", [False, True])
def test_every_way_in_gives_one_content_id(start_server, text, tmp_path, no_features):
    FRAME.to_csv(path := tmp_path / "flags.csv", index=False)
    options = {"attributes": list(COLUMNS), "no_features": no_features}
    flags = ["--attributes", ",".join(COLUMNS), *["--no-features"] * no_features]
    config = {"datasets": [{"name": "config", "features": path.name, **options}]}
    config_flags = ["--config", text(json.dumps(config), "config.json"), "--data-root", tmp_path]
    server = start_server("--dataset", path, *flags, *config_flags)
    for command in "upload", "load":
        cli_at(server, command, *flags, command, path)
    with server.client() as client:
        client.load("python", path.name, **options)
        expected = client.upload("arrays", None if no_features else X, attributes=COLUMNS)
        ids = {info.name: info.content_id for info in client.datasets()}
    names = ["arrays", "config", "flags", "load", "python", "upload"]
    assert ids == dict.fromkeys(names, expected.content_id)
    shown = " ".join(cli_at(server, "datasets", "describe", "upload").stdout.split())
    assert "source text 3 'code, é' (1), 'n/s' (1), 'web' (2) weight real 3 1e-09 to 2" in shown


def test_the_command_line_uploads_many_chunks(server, reader, tmp_path):
    rows = np.arange(150_000)
    columns = {"n": rows * 2**40, "r": rows / 7, "t": [f"{row // 2:060}" for row in rows]}
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    expect(reader, path, None, None, columns, attributes="*", no_features=True)
    output = cli_at(server, "upload", "chunks", path, "--attributes", "*", "--no-features").stdout
    assert reader.client.describe("arrays").content_id in output
