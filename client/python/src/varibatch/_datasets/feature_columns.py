"""Chooses the features among a table's columns, by the rules of core/io/non_features.cc."""

from __future__ import annotations

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import invalid_data, is_null
from varibatch._datasets.tables import Column, is_spark_vector

_ID = re.compile(
    r"(?i:(.*[_. -])?(ids?|idx|[ug]?uid)|id[_. -].*|_?index|level_0|key|pk|#|n[or]\.?|row"
    r"|(row|line|record|sample)[_. -]?(id|index|n[or]|num|number|names?))|.*[a-z]I[dD]s?"
)
_INDEX = re.compile(r"Unnamed: 0(\..*)?|__index_level_.*")
_LABEL = re.compile(r"(?i:(.*[_. -])?labels?|label[_. -].*|class|targets?|category)|.*[a-z]Label")
_FEATURES = re.compile(
    r"(?i)(.*[_. -])?(emb|embeddings?|vec|vectors?|features)(_(b64|base64|bytes|json|str))?"
)
# Numbers in brackets, several fractions in a row, or base64.
_VECTOR_TEXT = re.compile(
    r"\s*[\w.]*[\[({][\s\[({'\"]*[-+.\de]+[\s,;|'\"\[]+[-+.\d]|[\w.]*[\[({<](\D*\d+\.\d){3}"
    r"|[-+]?\d*\.\d[-+\de]*[\s,;|]+[-+]?\d*\.\d|(-?\d+[\s,;|]+){7}|\{\d+:|\[\s*(True|False)|[\w+/=-]{170,}$"
)
_SAMPLE_ROWS = 1000
_FEWEST_ROWS = 5


def find(columns: Sequence[Column], name: Any, keyword: str) -> Column:
    found = [column for column in columns if column.name == str(name)]
    if len(found) != 1:
        raise invalid_data(
            f"the table has {len(found) or 'no'} columns named {name!r}; give {keyword}= one of "
            + list_names(columns)
        )
    return found[0]


def list_names(columns: Sequence[Column]) -> str:
    return ", ".join([repr(each.name) for each in columns[:8]] + ["..."] * (len(columns) > 8))


def choose_features(columns: Sequence[Column], labelled: bool) -> tuple[list[Column], list[Column]]:
    """The features, and the columns of numbers that were passed over as ids or labels."""
    columns = [each for each in columns if not (each.is_index or _INDEX.fullmatch(each.name))]
    kinds = [(each, _kind(each.read(0, min(each.rows, _SAMPLE_ROWS)))) for each in columns]
    vectors = [each for each, kind in kinds if kind == "vectors"]
    if len(vectors) > 1:
        raise _unclear("has several columns of vectors", vectors)
    sole = vectors[0].name if vectors else ""
    if _ID.fullmatch(sole) or _LABEL.fullmatch(sole):
        raise _unclear("has no vectors but ids or labels", vectors)
    others = [(each, kind) for each, kind in kinds if kind not in ("vectors", "numbers")]
    unreadable = [
        each
        for each, kind in others
        if _FEATURES.fullmatch(each.name)
        and (kind == "encoded" or not each.name.lower().endswith("features"))
    ]
    if not vectors:
        unreadable += [c for c, kind in others if kind == "encoded" and not _ID.fullmatch(c.name)]
    if unreadable and not _FEATURES.fullmatch(sole):
        raise _unclear(
            "could hold its features as text, bytes or objects, which must first be made arrays",
            unreadable[:1],
        )
    if vectors:
        return vectors, []
    numeric = [each for each, kind in kinds if kind == "numbers"]
    has_x = any(each.name.lower() == "x" for each in columns)
    features = [
        each
        for each in numeric
        if not _LABEL.fullmatch(each.name) and (has_x or each.name.lower() != "y")
    ]
    if len(columns) > 1 or any(_ID.fullmatch(each.name) for each in features):
        features = _without_ids(features, labelled)
    if not features:
        raise _unclear("has no numbers to use as features", columns)
    chosen = set(map(id, features))
    return features, [each for each in numeric if id(each) not in chosen]


def _unclear(cause: str, columns: Sequence[Column]) -> Exception:
    return invalid_data(
        f"the table {cause} ({list_names(columns)}); name the features with columns="
    )


def _kind(sample: NDArray[Any]) -> str:
    if sample.dtype.kind in "biuf":
        return "numbers" if sample.ndim == 1 else "vectors"
    values = [each for each in sample.ravel().tolist() if not is_null(each)]
    if sample.dtype.kind in "mM" or not values:
        return "other"
    if all(isinstance(each, str) for each in values):
        if 10 * sum(bool(_VECTOR_TEXT.match(each[:1000])) for each in values) > len(values):
            return "encoded"
        return "numbers" if 2 * sum(map(_is_number, values)) > len(values) else "other"
    if any(isinstance(each, (numbers.Number, np.bool_)) for each in values):
        return "numbers" if sample.ndim == 1 else "vectors"
    first = values[0]
    if is_spark_vector(first) or hasattr(first, "detach"):
        return "vectors"
    if not isinstance(first, (list, tuple, np.ndarray)):
        return "encoded" if isinstance(first, (bytes, dict)) or hasattr(first, "shape") else "other"
    leaf = next((each for each in values if len(each)), None)
    while isinstance(leaf, (list, tuple, np.ndarray)) and len(leaf):
        leaf = leaf[0]
    if isinstance(leaf, str):
        return "encoded" if _is_number(leaf) else "other"
    return "vectors" if isinstance(leaf, (numbers.Number, np.bool_)) else "encoded"


def _is_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False


def _whole_values(column: Column) -> NDArray[Any] | None:
    for rows in min(column.rows, _SAMPLE_ROWS), column.rows:
        try:
            values = column.read(0, rows).astype(np.float64)
        except (TypeError, ValueError):
            return None  # Sending it will name the row.
        if not (np.isfinite(values) & (values == np.floor(values))).all():
            return None
    return values


def _without_ids(columns: list[Column], labelled: bool) -> list[Column]:
    kept, whole = [], []
    for column in columns:
        values = _whole_values(column)
        if values is None or not (_ID.fullmatch(column.name) or _counts_rows(values)):
            kept.append(column)
            whole += [] if values is None else [column]
    fractions = len(kept) - len(whole)
    for column in whole[:1] + whole[1:][-1:] if columns and columns[0].rows >= _FEWEST_ROWS else ():
        values = column.read(0, column.rows).astype(np.float64)
        distinct = np.unique(values)
        least, most = distinct[0], distinct[-1]
        gapless = most - least + 1 == len(distinct) or (least, most) == (-1, 1)
        codes = abs(least) <= 1 and len(distinct) > 1 and gapless
        unnamed = column.name.isdigit()
        alone = len(whole) == 1 and not labelled and (column is kept[0] or column is kept[-1])
        if codes and len(distinct) == len(values) >= 2 * _FEWEST_ROWS:
            doubt = "row numbers in another order"
        elif unnamed and column is columns[0] and fractions and (np.diff(values) > 0).all():
            doubt = "ids"
        elif codes and alone and fractions >= (2 if unnamed else 4):
            doubt = "labels"
        else:
            continue
        raise _unclear(f"has a column that could hold {doubt} or a feature", [column])
    return kept


def _counts_rows(values: NDArray[Any]) -> bool:
    first = values[:_SAMPLE_ROWS]
    return len(first) >= _FEWEST_ROWS and first[0] in (0, 1) and bool((np.diff(first) == 1).all())
