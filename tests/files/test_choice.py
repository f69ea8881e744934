"""No column becomes the features in place of another, and no id or label becomes one unasked."""

import base64
import json

import numpy as np
import pandas as pd
import pytest

from tests.files.writers import named
from tests.support.cli import lines

ROWS = 40


def save_npz(frame, path):
    with path.open("wb") as file:
        np.savez(file, **{name: np.array(column.tolist()) for name, column in frame.items()})


SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: path.write_text(
        "".join(json.dumps(row) + "\n" for row in frame.to_dict("records"))
    ),
    "npz": save_npz,
}


class Table:
    """Reads a frame as a file of one format, or as an upload from Python."""

    def __init__(self, reader, path):
        self.reader, self.path, self.kind = reader, path, path.suffix[1:]

    def expect(self, frame, features, **options):
        if self.kind in SAVERS:
            SAVERS[self.kind](frame, self.path)
            return self.reader.expect(self.path, features, **options)
        return self.reader.expect_upload(frame, features, **options)

    def refuse(self, frame, *causes):
        if self.kind in SAVERS:
            SAVERS[self.kind](frame, self.path)
            self.reader.refuse(self.path, "--columns", *causes)
        else:
            self.reader.refuse_upload(frame, "columns=", *causes)


@pytest.fixture(params=[*SAVERS, "frame"])
def table(request, reader, tmp_path):
    return Table(reader, tmp_path / f"table.{request.param}")


pytestmark = pytest.mark.filterwarnings("ignore:left out of the features")
SCATTERED = np.random.default_rng(0).integers(10**6, size=ROWS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(ROWS)),
        ("n", np.arange(ROWS) + 1.0),
        *((name, SCATTERED) for name in ("ID", "doc_id", "userId", "index", "Row Number")),
        *((name, SCATTERED % 3) for name in ("label", "Class", "fine_label", "y")),
        ("target", SCATTERED / 7),
    ],
)
def test_an_id_or_a_label_is_left_out_until_it_is_named(table, features, name, values):
    frame = named(features)
    frame.insert(2, name, values)
    summary = table.expect(frame, features)
    assert summary is None or f"left out: column '{name}' (" in summary
    table.expect(frame, frame.to_numpy(), columns=list(frame))
    table.refuse(frame[[name]].assign(text="words"), name)


@pytest.mark.parametrize(
    "extra",
    [
        {"year": np.arange(ROWS) + 1990},
        {"uv_index": SCATTERED % 7 + 3, "paid": SCATTERED % 2},
        {"paid": SCATTERED % 2, "index": SCATTERED / 7},
        {"x": SCATTERED % 640, "y": SCATTERED % 480},
    ],
)
def test_features_that_resemble_them_are_kept(table, features, extra):
    frame = named(features).assign(**extra)
    table.expect(frame, frame.to_numpy())


@pytest.mark.parametrize(
    ("values", "doubt"),
    [(SCATTERED % 3, "labels"), (SCATTERED % 2 * 2 - 1, "labels"), (SCATTERED.argsort(), "row")],
)
def test_a_doubtful_column_is_refused(table, features, values, doubt):
    table.refuse(named(features).assign(species=values), "'species'", f"could hold {doubt}")


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_columns_without_names(reader, tmp_path, features, delimiter):
    def saved(*columns):
        np.savetxt(tmp_path / "a.txt", np.column_stack(columns), delimiter=delimiter)
        return tmp_path / "a.txt"

    for first in 0, 1:
        path = saved(counts := np.arange(ROWS) + first, features)
        assert "column '0' (ids or row numbers)" in reader.expect(path, features)
        reader.expect(path, np.c_[counts, features], columns=":")
    reader.refuse(saved(np.sort(SCATTERED), features), "column '0' could hold ids", "--columns")
    path = saved(features[:, :2], SCATTERED % 3 + 1)
    reader.refuse(path, "column '2' could hold labels", "--label-column")
    reader.expect(path, features[:, :2], SCATTERED % 3 + 1, label_column=-1)


@pytest.mark.parametrize("anew", [False, True])
def test_shards_may_count_on_or_anew(reader, tmp_path, features, anew):
    for part in range(2):
        counts = np.arange(20) + (0 if anew else 20 * part)
        named(features[20 * part :][:20]).assign(n=counts).to_parquet(tmp_path / f"{part}.parquet")
    reader.expect(tmp_path, features)


def test_a_matrix_is_taken_whole(reader, tmp_path, features):
    np.save(tmp_path / "a.npy", matrix := np.c_[np.arange(ROWS), features, SCATTERED % 3])
    reader.expect(tmp_path / "a.npy", matrix)


def test_test_rows_lose_the_columns_that_the_training_rows_lost(cli, tmp_path, features):
    frame = named(features).assign(n=range(ROWS), kind=features[:, 0] > 0)
    frame[:30].to_csv(train := tmp_path / "train.csv", index=False)
    frame[30:].to_csv(test := tmp_path / "test.csv", index=False)
    result = cli("train", "sgd", train, "--test-features", test, "--label-column=kind", "--steps=5")
    assert result.stderr.count("column 'n' (ids or row numbers)") == 2
    assert "test_accuracy" in lines(result)[-1]


def in_base64(vector):
    return base64.b64encode(vector.tobytes()).decode()


@pytest.mark.parametrize(
    ("name", "encode", "kinds"),
    [
        ("v", np.ndarray.tobytes, "csv parquet frame"),
        ("v", lambda x: in_base64(np.tile(x, 8)), "csv parquet jsonl frame"),
        ("text_embedding", in_base64, "csv parquet jsonl frame"),
        ("v", lambda x: {"data": x.tolist()}, "csv parquet jsonl frame"),
        ("v", lambda x: [str(each) for each in x], "parquet jsonl frame"),
        ("v", lambda x: f"(6,[0,2],[{x[0]},{x[2]}])", "csv parquet jsonl frame"),
        ("v", lambda x: "{1:2,4:1}/6", "csv parquet jsonl frame"),
        ("v", lambda x: str(x[0]), "parquet jsonl"),
        ("embedding", lambda x: None, "csv parquet jsonl frame"),
        ("input_ids", lambda x: [101, 7, 102], "csv parquet jsonl frame"),
    ],
)
def test_token_counts_never_stand_in(reader, tmp_path, features, name, encode, kinds):
    frame = pd.DataFrame({"tokens": SCATTERED, name: [encode(row) for row in features]})
    for kind in kinds.split():
        table = Table(reader, tmp_path / f"table.{kind}")
        table.refuse(frame, f"'{name}'")
        table.expect(frame, SCATTERED, columns="tokens")


@pytest.mark.parametrize("kind", ["parquet", "frame"])
def test_beside_a_column_of_vectors(reader, tmp_path, features, kind):
    table = Table(reader, tmp_path / f"table.{kind}")
    image = {"bytes": b"\x89PNG", "path": "a.png"}
    frame = pd.DataFrame({"image": [image] * ROWS, "width": SCATTERED, "v": list(features)})
    table.expect(frame, features)
    table.refuse(frame.assign(embedding=[row.tobytes() for row in features]), "'embedding'")
    table.refuse(frame.assign(w=list(features)), "several", "'w'")


def test_what_describes_the_features_is_no_rival(reader, tmp_path, features):
    np.savez(tmp_path / "a.npz", x=features, features=list("abcdef"))
    reader.expect(tmp_path / "a.npz", features)
    pd.DataFrame({"span": "[3, 17]", "embedding": list(features)}).to_parquet(tmp_path / "a.pq")
    reader.expect(tmp_path / "a.pq", features)


def test_short_vectors_in_text_do_not_displace_numbers(reader, tmp_path, features):
    frame = named(features).assign(place="(48.1, 11.6)")
    frame.to_parquet(tmp_path / "a.parquet")
    reader.refuse(tmp_path / "a.parquet", "6 columns of numbers beside", "'place'", "--columns")


@pytest.mark.parametrize(
    "note", ["(555) 123-4567", "2024-01-31 12:00:00.5", "[1] Knuth", "0123", "9f" * 32, "10.0.0.1"]
)
def test_other_text_is_no_obstacle(reader, tmp_path, features, note):
    named(features).assign(note=note).to_parquet(tmp_path / "a.parquet")
    reader.expect(tmp_path / "a.parquet", features)
