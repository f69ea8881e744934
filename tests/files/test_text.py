"""Text tables as people save them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

CLEAN = "height,weight,age,kind\n1.5,60.25,31,cat\n1.75,1200.5,45,dog\n-0.25,70,22,cat\n"
HEADER, BODY = CLEAN.split("\n", 1)
FEATURES = [[1.5, 60.25, 31], [1.75, 1200.5, 45], [-0.25, 70, 22]]
KINDS = ["cat", "dog", "cat"]
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "no header": BODY,
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", " | "),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace("cat", ' "cat"'),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "title": "Animals, by size\n\n" + CLEAN,
    "title with a number": "Survey 2024\n2024\n" + CLEAN,
    "padded title": "Animals,,,\nRows,3,,\n,,,\n" + CLEAN,
    "title, no header": "All the animals\n" + BODY,
    "group names": "size,,life,\n" + CLEAN,
    "comments": "# Exported: 2023-10-08\n" + CLEAN + "# 3 rows\n",
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "last separators": CLEAN.replace("\n", ",\n"),
    "last separators on rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty last rows": CLEAN + ",,,\n,,,\n",
    "a column with no name": CLEAN.replace("weight", ""),
    "other spellings": CLEAN.replace("1.5", "+15E-1").replace("-0.25", "\u2212.25"),
    "Latin-1 names": CLEAN.replace("height", "größe").encode("latin-1"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_is_read_as_the_clean_file(reader, text, variant):
    reader.expect(text(SAME[variant]), FEATURES, KINDS, label_column=-1)


def test_the_summary_says_what_was_left_out(reader, text):
    summary = reader.expect(text("Zoo\x1b[2J\n" + CLEAN.replace("dog\n", "dog\n\n")), FEATURES)
    assert summary == (
        "3 rows, 3 columns ('height', 'weight', 'age'); no labels; left out: "
        "1 line above the table ('Zoo\\x1b[2J'), column 'kind' (text), 1 blank line"
    )


def test_the_summary_points_out_labels_that_differ_in_their_spaces(reader, text):
    for other in "sea\u00a0lion", "sea  lion":
        path = text(f"x,kind\n0.5,sea lion\n1.5,{other}\n")
        assert "are two" in reader.load(path, label_column="kind").read_summary


def test_the_summary_points_out_labels_that_nearly_match(reader, text):
    info = reader.load(text(CLEAN.replace("dog", "Cat.")), label_column="kind")
    assert "2 classes in 'kind' ('Cat.' and 'cat' are two)" in info.read_summary


ROW_1 = "row 1 (counting from 0; line 3)"
REFUSED = {
    "empty cell": (CLEAN.replace("45", ""), ROW_1, "column 'age' is missing"),
    "NA": (CLEAN.replace("45", "NA"), ROW_1, "column 'age' is missing ('NA')"),
    "NaN": (CLEAN.replace("45", "nan"), ROW_1, "column 'age' is missing"),
    "word": (CLEAN.replace("45", "old"), ROW_1, "column 'age' is 'old'"),
    "too large": (CLEAN.replace("45", "1e39"), ROW_1, "too large for float32"),
    "first row's cell": (CLEAN.replace("1.5,", "?,"), "row 0", "column 'height'"),
    "first row's cell, no header": (BODY.replace("60.25", ""), "row 0", "column '1' is missing"),
    "first row's word, no header": (BODY.replace("31", "x"), "row 0", "'2' is 'x'", "--header"),
    "first row all missing": ("NA,NA\n1.5,2\n3,4\n", "row 0", "column '0' is missing"),
    "first row short": ("1.5,2\n1,2,3\n4,5,6\n", "row 0", "has 2 cells"),
    "first row empty": (",\n1.5,2\n3,4\n", "row 0", "like the whole row"),
    "empty row": (CLEAN.replace("1.75,1200.5,45,dog", ",,,"), ROW_1, "like the whole row"),
    "short row": (CLEAN.replace(",45", ""), ROW_1, "has 3 cells where the table has 4"),
    "long row": (CLEAN.replace("dog", "dog,5"), ROW_1, "has 5 cells"),
    "far longer quoted row": ('"a",1\n' * 5 + '"a"' + ",1" * 10**6 + "\n", "has 1000001 cells"),
    "header again": (CLEAN + CLEAN, "row 3", "is 'height'"),
    "units": (HEADER + "\nm,kg,years,-\n" + BODY, "row 0", "--skip-lines"),
    "thousands": (CLEAN.replace("1200.5", '"1,200.5"'), ROW_1, "separator of thousands"),
    "thousands points": ("1.234,5;2.345,5\n3.456,5;4.567,5\n", "row 0", "separator of thousands"),
    "two marks": (SEMICOLONS.replace("1.75", "1,75"), ROW_1, "another decimal mark than '1.5'"),
    "percentages": ("a,b\n1,12%\n2,15%\n", "row 0", "column 'b' is '12%'"),
    "decimal commas among commas": ("x,y\n1,5,2,5\n3,5,4,5\n", "has 2 cells where the table has 4"),
    "open quote": (CLEAN.replace("dog", '"dog'), ROW_1, "quote"),
    "rows between quotes": (CLEAN.replace("cat", '"cat', 1).replace("dog", 'dog"'), "quote"),
    "late first number": ("a,b\n" + "1.5,\n" * 2000 + "1.5,2\n", "row 2000", "column 'b'"),
    "header only": (HEADER, "no rows"),
    "text only": ("a,b\nc,d\n", "no rows of numbers"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "JSON": ('{"a": [1, 2]}', "JSON"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_a_fault_is_named(reader, text, variant):
    content, *causes = REFUSED[variant]
    reader.refuse(text(content), "table.csv: ", *causes)


@pytest.mark.parametrize(
    ("content", "option", "readings"),
    [
        ("0,1,2\n3,4,5\n", "header", {True: [[3, 4, 5]], False: [[0, 1, 2], [3, 4, 5]]}),
        ("0\n0.5\n", "header", {True: [[0.5]], False: [[0], [0.5]]}),
        ("x,2020\n1,2\n3,4\n", "header", {True: [[1, 2], [3, 4]]}),
        ("land,2019,2020,2021\nA,5,6,9\n", "header", {True: [[5, 6, 9]]}),
        ("400,450,500\n0.5,1.5,2.5\n", "header", {True: [[0.5, 1.5, 2.5]]}),
        ("a;b\n1,250;3\n2,500;4\n", "decimal", {",": [[1.25, 3], [2.5, 4]]}),
        ("a;b\n1.250;3\n2.500;4\n", "decimal", {".": [[1.25, 3], [2.5, 4]]}),
        ("1,5\n2,05\n", "delimiter", {";": [[1.5], [2.05]], ",": [[1, 5], [2, 5]]}),
        ("size\n1,5\n2,5\n", "delimiter", {";": [[1.5], [2.5]], ",": [[1, 5], [2, 5]]}),
        ("a,b\nm,kg\n1.5,2\n", "skip_lines", {1: [[1.5, 2]], 2: [[1.5, 2]]}),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(reader, text, content, option, readings):
    reader.refuse(text(content), "--" + option.replace("_", "-"))
    for value, features in readings.items():
        reader.expect(text(content), features, **{option: value})


@pytest.mark.parametrize(
    ("content", "features"),
    [
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("0,0\n0.5,1.5\n", [[0, 0], [0.5, 1.5]]),
        ("1,5\n2,7\n", [[1, 5], [2, 7]]),
        ("1.5\n2.5", [[1.5], [2.5]]),
        ("x\n1\n2\n", [[1], [2]]),
        ("1 2 3", [[1, 2, 3]]),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("#ff0000,1.5\n# tag,2.5\n#00ff00,3.5\n", [[1.5], [2.5], [3.5]]),
        ("1.5,\n2.5,b\n3.5,c\n", [[1.5], [2.5], [3.5]]),
        ("day;x\n31.01.2024;1,5\n01.02.2024;2\n", [[1.5], [2]]),
        ("x\tnote\n1\tsee 1,2,3,4,5\n2\tsee 6,7,8,9,0\n", [[1], [2]]),
        ('note,x\n"a, b\nc",1\nd,2\n', [[1], [2]]),
        ('x,a,y,b,z\n1,"a,",2,"b,\n",3\n4,5" nail,5,"",6', [[1, 2, 3], [4, 5, 6]]),
        ("x,title\n" + "1,Emma\n" * 20 + "1,1984\n", [[1]] * 21),
        ('note,x\n"a\n\nb, 7",1\n"c ""d""",2\n', [[1], [2]]),
    ],
)
def test_rows_that_could_be_mistaken_are_kept(reader, text, content, features):
    reader.expect(text(content), features)


@pytest.mark.parametrize(("columns", "index"), [(1, True), (3, True), (20, False)])
def test_pandas_numbers_above_whole_numbers(reader, text, columns, index):
    counts = np.random.default_rng(0).poisson(2, (30, columns))
    summary = reader.expect(text(pd.DataFrame(counts).to_csv(index=index)), counts)
    assert "line 1 (the header)" in summary


@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 12), st.integers(2, 5)),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    top=st.sampled_from(["", "header", "title"]),
    note=st.text('ab ,;"\n#', max_size=8),
)
def test_any_mix_of_variants(
    reader, tmp_path_factory, seed, shape, delimiter, mark, quoting, line_end, top, note
):
    features = np.random.default_rng(seed).normal(0, 100, shape)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    names = [*"abcde"[: shape[1]], "note"]
    writer.writerows({"": [], "header": [names], "title": [["Our data"], [], names]}[top])
    for row in features:
        writer.writerow([*(str(value).replace(".", mark) for value in row), "n" + note])
    path = tmp_path_factory.getbasetemp() / "mix.csv"
    path.write_bytes(file.getvalue().encode())
    reader.expect(path, features)


def test_rows_after_a_cell_of_many_lines_are_read_whole(reader, text):
    """They fill the parser's largest block, whose last row is then cut."""
    long = b'0.5,"' + b"word\n" * (4 << 20) + b'"\n'
    rest = b"".join(b"%d.5,%s\n" % (row, b"w" * 9_999) for row in range(1_500))
    info = reader.load(text(b"x,t\n" + long + rest), columns="x", header=True, delimiter=",")
    assert (
        info.content_id == reader.client.upload("same", np.r_[0, :1_500][:, None] + 0.5).content_id
    )
