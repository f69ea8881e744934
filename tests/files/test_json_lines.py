"""JSON Lines, whose blocks of 1,000 rows are parsed apart."""

import json

import numpy as np
import pandas as pd
import pytest


def jsonl(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


CLEAN = jsonl([{"text": 'a "[{', "v": [1, 2.5], "kind": "é"}, {"kind": "b", "v": [-3e-2, 4]}])
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "no last line end": CLEAN.strip(),
    "unescaped": CLEAN.replace("\\u00e9", "é"),
    "other keys with nulls or Latin-1": CLEAN.replace('"kind"', '"n": [null, "à"], "kind"').encode(
        "latin-1"
    ),
    "nested keys": CLEAN.replace('"kind"', '"meta": {"page": [1], "at": null}, "kind"'),
}


@pytest.mark.parametrize("variant", SAME)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.txt"])
def test_a_variant_is_read_as_the_clean_file(reader, text, variant, name):
    path = text(SAME[variant], name)
    reader.expect(path, [[1, 2.5], [-0.03, 4]], ["é", "b"], label_column="kind")


def test_text_that_is_not_utf8_hides_no_vectors(reader, text):
    reader.expect(text(b'{"text": "\xe9", "tokens": 5, "v": "[1, 2]"}\n' * 2), [[1, 2]] * 2)


def test_types_and_keys_may_change_between_blocks(reader, text):
    rows = np.arange(2500)
    columns = {"day": [f"2024-01-0{1 + row % 9}" for row in rows], "key": 2**60 + rows}
    columns["weight"] = np.where(rows < 1500, 2, 0.5)
    records = [
        {"a": 3, "b": 1, "weight": 2} if row < 1500 else {"weight": 0.5, "b": 0.5, "a": 3, "c": "x"}
        for row in rows
    ]
    for row, record in enumerate(records):
        record |= {"day": columns["day"][row], "key": 2**60 + row}
    info = reader.load(text(jsonl(records)), attributes=list(columns))
    features = np.c_[np.full(2500, 3), np.where(rows < 1500, 1, 0.5)]
    assert info.content_id == reader.client.upload("x", features, attributes=columns).content_id


def test_labels_and_shards(reader, tmp_path, features, labels):
    (tmp_path / "data").mkdir()
    for number, part in enumerate([features[:1], features[1:]]):
        (tmp_path / f"data/part-{number}.jsonl").write_text(jsonl({"v": x.tolist()} for x in part))
    (tmp_path / "data/info.json").write_text('{"rows": 40}')
    pd.DataFrame({"kind": labels}).to_json(tmp_path / "y.jsonl", orient="records", lines=True)
    reader.expect(tmp_path / "data", features, labels, labels=tmp_path / "y.jsonl")


ROW = '{"v": [1, 2]}\n'
REFUSED = {
    "missing key": (ROW * 1200 + '{"w": "a"}\n', "column 'v': row 1200", "missing"),
    "null": (ROW + '{"v": [1, null]}\n', "column 'v': row 1", "missing"),
    "null first": ('{"v": [null, 2]}\n' + ROW, "column 'v': row 0", "null"),
    "only nulls": (ROW * 1000 + '{"v": [null, null]}\n', "column 'v': row 1000"),
    "title": ("// Exported today\n" + ROW * 2, "line 1", "--skip-lines"),
    "NaN": (ROW + '{"v": [1, NaN]}\n', "column 'v': row 1"),
    "short": (ROW + '{"v": [1]}\n', "row 1", "1 value where row 0 has 2"),
    "another type": (ROW * 1200 + '{"v": "none"}\n', "row 1200", "one type for each key"),
    "cut off": (ROW + '{"v": [1, 2', "line 2", "not a whole JSON object"),
    "syntax": (ROW + "{'v': [1, 2]}\n", "row 1", "valid JSON"),
    "late vectors": ('{"tokens": 5}\n' * 1000 + ROW, "under 'v'", "--columns"),
    "one array": (json.dumps([{"v": [1, 2]}] * 2), "lines=True"),
    "one matrix": (json.dumps([[1, 2]] * 2, indent=1), "lines=True"),
    "whole columns": (json.dumps({"a": [1, 2], "b": "c"}), "lines=True"),
    "indented": (json.dumps({"v": [1, 2]}, indent=1), "an object on each line"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_a_fault_is_named(reader, text, variant):
    content, *causes = REFUSED[variant]
    reader.refuse(text(content, "a.json"), *causes)
