"""Choosing columns, reading labels and standardising, by every way in."""

import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from tests.support.cli import assert_refused, cli_at, lines
from tests.support.server import BIN_DIR, run

NAMES = ["id", "pixel_0", "pixel_1", "pixel_2", "Age", "size"]


@pytest.fixture(params=["csv", "parquet", "npz"])
def table(request, tmp_path, features, labels):
    frame = pd.DataFrame(features, columns=NAMES).assign(kind=labels)
    path = tmp_path / f"table.{request.param}"
    if request.param == "npz":
        np.savez(path, **dict(zip(NAMES, features.T, strict=True)), kind=labels)
    else:
        getattr(frame, f"to_{request.param}")(path, index=False)
    return path


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ({"columns": ["size", "id"]}, [5, 0]),
        ({"columns": ["pixel_*", "age"]}, [1, 2, 3, 4]),
        ({"columns": ["1:"], "drop_columns": [-2, "pixel_1"]}, [1, 3, 4]),
        ({"drop_columns": "id"}, [1, 2, 3, 4, 5]),
    ],
)
def test_columns_are_chosen_and_dropped(reader, table, features, labels, options, positions):
    summary = reader.expect(table, features[:, positions], labels, label_column="kind", **options)
    left_out = summary.split("left out")[1]
    assert [f"'{name}'" not in left_out for name in NAMES] == [i in positions for i in range(6)]


def test_a_wrong_choice_is_named(reader, table):
    reader.refuse(table, "no column 'knd'", "--label-column", "'kind'", label_column="knd")
    reader.refuse(table, "no column '9'", "--drop-columns", drop_columns=[9])
    reader.refuse(table, "'kind'", columns="kind")
    reader.refuse(table, "no column of numbers", drop_columns=":-1")
    reader.refuse(table, "the label of row 0", "whole numbers", label_column="size")


def test_one_array_of_several(reader, tmp_path, features):
    arrays = {"x_train": features, "y_train": np.arange(40) % 3, "x_test": features[:5]}
    np.savez(tmp_path / "a.npz", **arrays)
    safetensors.numpy.save_file(arrays, tmp_path / "a.safetensors")
    for path in tmp_path.iterdir():
        reader.refuse(path, "'x_test'", "--columns")
        reader.refuse(path, "array 'x_test' has 5 rows", columns=["x_train", "x_test"])
        reader.expect(path, features, arrays["y_train"], columns="x_train", label_column="y_train")


@pytest.mark.parametrize("order", "CF")
def test_labels_in_a_matrix(reader, tmp_path, features, order):
    codes = 2**30 + np.arange(40) % 3
    np.save(tmp_path / "a.npy", np.array(np.column_stack([features, codes]), order=order))
    reader.expect(tmp_path / "a.npy", features, codes, label_column=-1)


LABEL_WRITERS = {
    "y.npy": lambda y, p: np.save(p, y),
    "y.npz": lambda y, p: np.savez(p, y),
    "lines.txt": lambda y, p: p.write_text("\ufeff" + "\r\n".join(map(str, y)) + "\r\n\r\n"),
    "series.csv": lambda y, p: pd.Series(y).to_csv(p),
    "unnamed.csv": lambda y, p: pd.Series(y).to_csv(p, index=False),
    "named.csv": lambda y, p: pd.Series(y, name="species").to_csv(p, index=False),
    "y.parquet": lambda y, p: pd.DataFrame({"y": y}).to_parquet(p),
}


@pytest.mark.parametrize("name", LABEL_WRITERS)
@pytest.mark.parametrize("classes", [[10, -2, 2, 0], ["cat", "tench, Tinca tinca", "None", "猫"]])
def test_labels_in_a_file(reader, tmp_path, features, name, classes):
    np.save(tmp_path / "x.npy", features)
    y = np.resize(classes, 40)
    LABEL_WRITERS[name](y, tmp_path / name)
    reader.expect(tmp_path / "x.npy", features, y, labels=tmp_path / name)
    for wrong in y[:39], np.resize(y, 41):
        LABEL_WRITERS[name](wrong, tmp_path / name)
        if name != "unnamed.csv" or len(wrong) > 40:  # Its header is a 40th label to any reader.
            reader.refuse(tmp_path / "x.npy", name, "labels for 40 rows", labels=tmp_path / name)


def test_labels_as_text_numbers(reader, text):
    x = text("1.5\n2.5\n3.5\n")
    reader.expect(x, [1.5, 2.5, 3.5], [1, 1, -2], labels=text("1.000e+00\n+1\n-2\n", "y.txt"))
    reader.refuse(x, "row 1 (counting from 0) is missing", labels=text("1\nNA\n2\n", "y.txt"))
    reader.refuse(x, "row 2 (counting from 0) is missing", labels=text('a\nb\n""\n', "y.txt"))
    y = text("id,kind\n1,a\n2,b\n3,a\n", "y.csv")
    reader.refuse(x, "--label-column", labels=y)
    reader.expect(x, [1.5, 2.5, 3.5], list("aba"), labels=y, label_column="kind")


def test_standardising(reader, tmp_path, features):
    features = features * np.float32([1, 1e6, 1e-6, 3, 1, 0]) + np.float32([0, 0, 0, 0, 1e4, 0.1])
    exact = features.astype(np.float64)
    expected = (exact - exact.mean(axis=0))[:, :5] / exact.std(axis=0)[:5]
    np.save(tmp_path / "a.npy", features)
    summary = reader.expect(tmp_path / "a.npy", np.c_[expected, np.zeros(40)], standardize=True)
    assert "standardised" in summary


def test_every_way_in_takes_every_option(start_server, text, tmp_path):
    path = text("2 4\n0:1:2:3\n1,250:7:2,500:5\n3,250:7:1,500:6\n", "odd.csv.txt")
    options = {
        "skip_lines": 1,
        "header": True,
        "delimiter": ":",
        "decimal": ",",
        "label_column": "3",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--columns", "2,1,0", "--drop-columns", "1", "--standardize"]
    options |= {"columns": ["2", "1", "0"], "drop_columns": ["1"], "standardize": True}
    config = {"datasets": [{"name": "config", "features": path.name, **options}]}
    config_flags = ["--config", text(json.dumps(config), "config.json"), "--data-root", tmp_path]
    server = start_server("--dataset", path, *flags, *config_flags)
    summary = (
        "2 rows, 2 columns ('2', '0'), standardised; 2 classes in '3'; left out: 1 skipped line"
    )
    assert summary in server.log
    for command in "upload", "load":
        assert summary in cli_at(server, command, *flags, command, path).stderr
    with server.client() as client:
        client.load("python", path.name, **options)
        expected = client.upload("arrays", [[1, -1], [-1, 1]], [5, 6]).content_id
        ids = {info.name: info.content_id for info in client.datasets()}
    assert ids == dict.fromkeys(["arrays", "config", "load", "odd", "python", "upload"], expected)


def test_an_unreadable_start_up_file_ends_the_server(text):
    flags = ["--listen", "127.0.0.1:0", "--dataset", text("a,b\n1,2\n3,x\n")]
    result = run(BIN_DIR / "varibatch-server", *flags, check=False, timeout=30)
    assert result.returncode == 1
    assert "row 1 (counting from 0; line 3), column 'b' is 'x'" in result.stderr


def test_test_rows_are_read_like_the_training_rows(cli, tmp_path):
    # Scaled by their own mean, half of these test rows would land among the other class.
    x = np.linspace(0, 1, 200)
    frame = pd.DataFrame({"x": 1000 * x, "z": np.sin(99 * x), "y": np.where(x > 0.5, "hi", "lo")})
    train, test = tmp_path / "train.csv", tmp_path / "test.parquet"
    frame.to_csv(train)
    frame[130:].to_parquet(test)
    command = ["train", "sgd", train, "--test-features", test, "--label-column=y", "--standardize"]
    assert lines(cli(*command))[-1]["test_accuracy"] == 1
    frame[["z", "x", "y"]].to_parquet(test)
    assert_refused(cli(*command, check=False), "test.parquet", "('z', 'x')", "--columns")
