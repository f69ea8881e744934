"""Turns labels into what the protocol carries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import invalid_data, is_null, to_numbers, to_numpy
from varibatch._datasets.tables import plain_values


def encode_labels(labels: Any, rows: int) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's integer, and the names that the integers stand for if the labels are text."""
    array = _to_vector(plain_values(labels), rows)
    if array.dtype.kind in "OT":
        array = _from_objects(array.tolist())
    elif array.dtype.kind == "f" and np.isnan(array).any():
        array = _with_gaps(array, np.isnan(array))
    if array.dtype.kind not in "SU":
        return _to_integers(array), []
    distinct, positions = np.unique(array, return_inverse=True)
    names = []
    for place, name in enumerate(distinct.tolist()):
        try:
            names.append((name if isinstance(name, bytes) else name.encode()).decode())
        except UnicodeError:
            raise invalid_data(
                f"the label of row {np.argmax(positions == place)} is {name!r:.80}, which is not "
                "UTF-8; decode the labels by their own encoding first"
            ) from None
    return positions, names


def _to_vector(labels: Any, rows: int) -> NDArray[Any]:
    # As objects, or NumPy would turn a NaN among text into the text "nan".
    kinds = set(map(type, labels)) if isinstance(labels, (list, tuple)) else set()
    mixed = any(issubclass(kind, (str, bytes)) for kind in kinds)
    array = np.array(labels, object) if mixed else to_numpy(labels, "labels")
    if array.shape not in ((rows,), (rows, 1)):
        raise invalid_data(
            f"labels have shape {array.shape} but the features have {rows} rows; "
            "give one label for each row"
        )
    return array.reshape(rows)


def _from_objects(labels: list[Any]) -> NDArray[Any]:
    gaps = np.fromiter(map(is_null, labels), bool, len(labels))
    for row, label in enumerate(labels):
        if gaps[row]:
            labels[row] = False  # Whatever the others' type is, it stays.
        elif isinstance(label, bytes):
            labels[row] = label.decode(errors="surrogateescape")
        elif not isinstance(label, (str, int, float, np.generic)):
            raise invalid_data(f"the label of row {row} is {label!r:.80}; give text or an integer")
    return _with_gaps(np.array(labels), gaps) if gaps.any() else np.array(labels)


def _with_gaps(array: NDArray[Any], gaps: NDArray[np.bool_]) -> NDArray[Any]:
    """As text, which is empty where a label is missing."""
    if array.dtype.kind != "U":
        array = _to_integers(np.where(gaps, 0, array)).astype(str)
    return np.where(gaps, "", array)


def _to_integers(array: NDArray[Any]) -> NDArray[np.int64]:
    with np.errstate(invalid="ignore"):
        integers = to_numbers(array, "labels", "int64")
    if (wrong := np.flatnonzero(integers != array)).size:
        raise invalid_data(
            f"the label of row {wrong[0]} is {array[wrong[0]]}; labels are classes, so give "
            "text or 64-bit integers"
        )
    return integers
