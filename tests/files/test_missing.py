"""Missing labels and attributes, and spellings of one word: in files and from Python alike."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import varibatch
from tests.support import protocol
from tests.support.cli import assert_refused, cli_at
from tests.support.server import BIN_DIR, run

X = np.arange(12) + 0.5
SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def saved(tmp_path, values):
    for extension, save in SAVERS.items():
        save(pd.DataFrame({"x": X, "kind": values}), tmp_path / f"a.{extension}")
        yield tmp_path / f"a.{extension}"


@pytest.mark.parametrize(
    "four",
    [
        *(["a", "b", "c", gap] for gap in ("NA", "", None, "nan", "NULL", "\\N", "-1")),
        *([0, 1, 2, gap] for gap in (-1, -100, np.nan)),
        [0, 1, 1, -1],
    ],
)
def test_a_missing_label_is_a_class_only_on_request(reader, tmp_path, four):
    values = four * 3
    cause = "the label of rows 3, 7, 11 (counting from 0) is missing"
    reader.refuse_upload(X, cause, "keep_missing=True", labels=values)
    kept = reader.client.upload("kept", X, values, keep_missing=True)
    assert kept.classes["" if pd.isna(four[3]) else str(four[3])] == 3
    for path in saved(tmp_path, values):
        reader.refuse(path, "column 'kind'", cause, "--keep-missing", label_column="kind")
        info = reader.load(path, label_column="kind", keep_missing=True)
        assert (info.content_id, info.classes) == (kept.content_id, kept.classes)


@pytest.mark.parametrize("four", [["a", "b", "c", "NA"], ["a", "b", "c", None], [0, 1, 2, -1]])
def test_so_is_a_missing_attribute(reader, tmp_path, four):
    columns = {"kind": four * 3}
    cause = "the attribute 'kind' of rows 3, 7, 11 (counting from 0) is missing"
    reader.refuse_upload(X, cause, "keep_missing=True", attributes=columns)
    kept = reader.client.upload("kept", X, attributes=columns, keep_missing=True)
    for path in saved(tmp_path, four * 3):
        reader.refuse(path, cause, "--keep-missing", attributes="kind")
        assert reader.load(path, attributes="kind", keep_missing=True).content_id == kept.content_id


@pytest.mark.parametrize("four", [[-1, 1, 1, -1], [-2, -1, 0, 1], ["None", "na", "-", "."]])
def test_values_that_only_resemble_them(reader, tmp_path, four):
    assert reader.client.upload("x", X, four * 3).class_count == len(set(four))
    expected = reader.client.upload("x", X, attributes={"kind": four * 3}).content_id
    for path in saved(tmp_path, four * 3):
        reader.expect(path, X, four * 3, label_column="kind")
        assert reader.load(path, attributes="kind").content_id == expected


def test_every_way_in_keeps_them_on_request(start_server, tmp_path):
    np.save(x := tmp_path / "x.npy", X)
    np.save(y := tmp_path / "y.npy", np.full(12, -1))
    server = start_server("--dataset", x, "--labels", y, "--keep-missing", "--data-root", tmp_path)
    for command in "upload", "load":
        refused = cli_at(server, command, command, x, "--labels", y, check=False)
        assert_refused(refused, "y.npy: the label of rows 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more")
        kept = cli_at(server, command, command, x, "--labels", y, "--keep-missing")
        assert "is missing" not in kept.stderr
    with server.client() as client:
        assert [client.describe(name).classes for name in ("x", "upload", "load")] == [
            {"-1": 12}
        ] * 3


def test_unicode_spellings_of_one_word_are_one_value(reader, tmp_path):
    words = ["café", "한국", "Ångström"] * 4
    values = words[:6] + [unicodedata.normalize("NFD", word) for word in words[6:]]
    upload = reader.client.upload
    expected = upload("x", X, words, attributes={"kind": words})
    assert upload("x", X, values, attributes={"kind": values}) == expected
    for path in saved(tmp_path, values):
        info = reader.load(path, label_column="kind", attributes="kind")
        assert (info.content_id, info.classes) == (expected.content_id, dict.fromkeys(words, 4))
    np.savez(tmp_path / "a.npz", x=X, kind=values)
    reader.expect(tmp_path / "a.npz", X, words, label_column="kind")


def test_a_value_or_a_name_may_be_given_in_either_spelling(reader, text):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    path = text(f"x,{decomposed}\n" + f"0.5,{decomposed}\n1.5,tea\n" * 6)
    reader.load(path, attributes=composed)
    client = reader.client
    plans = [
        client.plan("file", 4, mix_by=word, mix={word: 0.75, "tea": 0.25})
        for word in (composed, decomposed)
    ]
    assert plans[0].plan_id == plans[1].plan_id
    batch = next(client.batches("file", 4, mix_by=composed, mix={decomposed: 0.75, "tea": 0.25}))
    assert sorted(batch.indices % 2) == [0, 0, 0, 1]
    with pytest.raises(varibatch.InvalidArgumentError, match="two Unicode spellings"):
        client.plan("file", 4, mix_by=composed, mix={composed: 0.5, decomposed: 0.5})


def test_the_bare_protocol_has_the_same_rule(server, client):
    def summary(labels, sources, **header):
        announced = [{"name": "source", "type": "ATTRIBUTE_TYPE_TEXT"}]
        values = [{"name": "source", "integers": range(3), "texts": sources}]
        messages = [protocol.header("raw", 3, 1, has_labels=True, attributes=announced, **header)]
        messages += [protocol.chunk(X[:3], labels=labels, attributes=values)]
        with protocol.connect(server) as channel:
            return protocol.upload(channel, messages).result().dataset.read_summary

    assert summary([-1, 1, 1], ["a", "b", "c"]) == ""
    said = (
        "the label of row 2 (counting from 0) is missing ('-1'); "
        "the attribute 'source' of row 1 (counting from 0) is missing ('NA')"
    )
    with protocol.refused("INVALID_ARGUMENT", "INVALID_DATA", said):
        summary([0, 1, -1], ["a", "NA", "c"])
    assert client.describe("raw").classes == {"-1": 1, "1": 2}
    assert said in summary([0, 1, -1], ["a", "NA", "c"], keep_missing=True)


def test_so_has_the_cpp_client(server):
    def upload(keep_missing, *labels):
        return run(BIN_DIR / "upload-labels", server.address, keep_missing, *labels).stdout

    assert "the label of row 2 (counting from 0) is missing ('-1')" in upload("refuse", 0, 1, -1)
    assert upload("keep", 0, 1, -1) == upload("refuse", 0, 1, 2) == ""


def test_a_label_that_is_not_utf8_is_refused(reader, tmp_path, text):
    values = [b"tea", "café".encode("latin-1")]
    np.savez(tmp_path / "a.npz", x=X[:2], kind=values)
    pq.write_table(pa.table({"x": X[:2], "kind": values}), tmp_path / "a.parquet")
    text(b"x,kind\n1.5,%s\n2.5,%s\n" % tuple(values))
    text(b'{"x": 1.5, "kind": "%s"}\n{"x": 2.5, "kind": "%s"}\n' % tuple(values), "a.jsonl")
    for path in list(tmp_path.iterdir()):
        reader.refuse(path, "the label of row 1", "save the file as UTF-8", label_column="kind")
    for labels in values, np.array(values), ["tea", "caf\udce9"]:
        reader.refuse_upload(X[:2], "the label of row 1", "not UTF-8", labels=labels)


def test_a_stored_dataset_keeps_its_missing_labels(start_server, tmp_path):
    server = start_server("--state-dir", tmp_path)
    messages = [protocol.header("old", 3, 1, has_labels=True, keep_missing=True)]
    messages += [protocol.chunk(X[:3], labels=[0, 1, -1])]
    with protocol.connect(server) as channel:
        content_id = protocol.upload(channel, messages).result().dataset.content_id
    server.kill()
    server.start()
    info = server.client().describe("old")
    assert (info.content_id, info.classes) == (content_id, {"-1": 1, "0": 1, "1": 1})
