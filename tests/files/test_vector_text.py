"""Vectors that are written as text in a cell, and the text formats of word vectors."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest


def joined(separator, form="{}"):
    return lambda x: form.format(separator.join(map(str, x)))


def in_full(print_array):
    def write(x):
        with np.printoptions(floatmode="unique", linewidth=30):
            return print_array(x)

    return write


SPELLINGS = {
    "Python list": lambda x: str(x.tolist()),
    "Python tuple": lambda x: str(tuple(x.tolist())),
    "list of NumPy scalars": lambda x: str(list(x)),
    "list of strings": lambda x: json.dumps([str(each) for each in x]),
    "NumPy str": in_full(str),
    "NumPy repr": in_full(repr),
    "NumPy matrix": in_full(lambda x: str(x.reshape(2, 3))),
    "JSON": lambda x: json.dumps([x.tolist()], separators=(",", ":")),
    "indented JSON": lambda x: json.dumps(x.tolist(), indent=2),
    "PostgreSQL": joined(",", "{{{}}}"),
    "PyTorch": joined(", ", "tensor([{}], device='cuda:0', grad_fn=<DivBackward0>)"),
    "R": joined(", ", "c({})"),
    "Julia": joined(", ", "Float32[{}]"),
    "spaces": joined(" "),
    "commas": joined(","),
    "semicolons": joined(";"),
    "bars": joined("|"),
}
SAVERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "txt": lambda frame, path: frame.to_csv(path, sep=";", header=False, lineterminator="\r\n"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.astype({"v": "category"}).to_feather(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_in_every_format(reader, tmp_path, features, spelling):
    features[0, 0] = 1e-9
    cells = [SPELLINGS[spelling](row) for row in features]
    frame = pd.DataFrame({"text": "one, two 3", "tokens": np.arange(40) % 7 + 5, "v": cells})
    for extension, save in SAVERS.items():
        save(frame, path := tmp_path / f"a.{extension}")
        assert "(beside a column of vectors)" in reader.expect(path, features)
    for header in True, False:
        frame[["v"]].to_csv(path := tmp_path / "alone.csv", index=False, header=header, quoting=1)
        reader.expect(path, features)


@pytest.mark.parametrize(("kind", "write"), [(int, joined(" ")), (bool, str)])
def test_whole_numbers_and_booleans(reader, tmp_path, kind, write):
    pixels = np.random.default_rng(0).integers(3, size=(20, 16)).astype(kind)
    frame = pd.DataFrame({"emotion": np.arange(20) % 7, "v": [*map(write, pixels)]})
    for extension, save in SAVERS.items():
        save(frame, tmp_path / f"a.{extension}")
        reader.expect(tmp_path / f"a.{extension}", pixels)
    reader.refuse_upload(frame, "as text")


@pytest.mark.parametrize("form", ["[{}]", "{{{}}}"])
def test_a_vector_on_each_line(reader, text, features, form):
    reader.expect(text("\n".join(map(joined(", ", form), features)), "a.jsonl"), features)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (str(np.arange(2000) / 7), "cut short with '...'"),
        ("[0.5, 1.5]", "2 values where row 0 has 3"),
        ("[0.5, 1.5, 2.", "not a whole vector"),
        ("[0.5, nan, 2.5]", "not a whole vector"),
        ("[0.5, None, 2.5]", "not a whole vector"),
        ("[0.5,, 1.5, 2.5]", "not a whole vector"),
        ("[0,5 1,5]", "not a whole vector"),
        ("[0.5] [1.5, 2.5]", "not a whole vector"),
        ("1,234,567", "not a whole vector"),
        ("[0.5, 1e39, 2.5]", "too large"),
        ("", "missing"),
    ],
)
def test_a_damaged_vector_is_named(reader, tmp_path, cell, cause):
    frame = pd.DataFrame({"tokens": [9, 7, 8], "v": ["[1, 2, 3]", "[4.5, 5, 6]", cell]})
    for extension in "csv", "parquet":
        SAVERS[extension](frame, path := tmp_path / f"a.{extension}")
        reader.refuse(path, "row 2 (counting from 0", "column 'v'", cause, "--columns")


def test_arrays_that_numpy_cut_short(reader, tmp_path):
    pd.DataFrame({"tokens": 5, "v": list(np.ones((3, 2000)))}).to_csv(tmp_path / "a.csv")
    reader.refuse(tmp_path / "a.csv", "row 0", "cut short", "tolist()")


@pytest.mark.parametrize(
    "line", ["a,[{}]", "a,{{{}}}", "a,array([{}])", 'a "{}"', "'a': 1, 'v': [{}]}}"]
)
def test_a_vector_that_its_separators_cut_apart_loses_no_end(reader, text, features, line):
    separator = " " if '"' in line else ", "
    reader.refuse(text("\n".join(map(joined(separator, line), features))), "row 0")


def test_vectors_beside_named_columns(reader, text):
    path = text('a,v,kind\n7,"[1, 2]",x\n8,"[3, 4]",y\n')
    reader.expect(path, [[1, 2, 7], [3, 4, 8]], list("xy"), columns=["v", "a"], label_column="kind")


TOKENS = ["#", '"', ",", "1", "nan", "NA", "3:30", "{", "[[", "</s>", ". . .", "\u00a0", "", "é"]


def word_lines(tokens, features, end=""):
    return "".join(f"{t} {joined(' ')(x)}{end}\n" for t, x in zip(tokens, features, strict=True))


@pytest.mark.parametrize("first", [token for token in TOKENS if re.fullmatch(r"\S+", token)])
def test_any_token_may_be_a_word(reader, text, features, first):
    tokens = [first, *TOKENS, *(f"word{i}" for i in range(25))]
    reader.expect(text(word_lines(tokens, features), "glove.txt"), features)
    fasttext = "40 6\n" + word_lines(tokens, features, end=" ")
    reader.expect(text(gzip.compress(fasttext.encode()), "cc.vec.gz"), features)


def test_tokens_may_all_be_numbers_and_may_be_the_labels(reader, text, features):
    nodes = np.arange(40) * 7 % 40
    path = text("40 6\n" + word_lines(nodes, features), "graph.emb")
    reader.expect(path, features)
    reader.expect(path, features, nodes, label_column=0)


def test_damaged_word_vectors(reader, text, features):
    lines = word_lines([f"w{i}" for i in range(40)], features)
    path = text("2000 6\n" + lines)
    reader.refuse(path, "has 40 rows where its first line says 2000", "--skip-lines 1")
    reader.expect(path, features, skip_lines=1)
    reader.refuse(text(lines + "w 1 2 3 4 5 6 7\n"), "row 40", "has 8 cells")
    reader.refuse(text(lines.replace("\nw9", " w9")), "row 8", "has 14 cells")
    reader.refuse(text(lines + "w 1 2 3 4 5\n"), "row 40", "has 6 cells")
    reader.refuse(text("land 2019 2020 2021\nA 5.5 6.5 9.5\nB 1.5 2.5 3.5\n"), "--header")
