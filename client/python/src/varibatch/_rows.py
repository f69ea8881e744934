"""Reads a set of rows that is given as indices or as a mask."""

from __future__ import annotations

from collections.abc import Set
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import to_numpy
from varibatch._errors import InvalidArgumentError
from varibatch.v1 import sampler_pb2 as pb

_MOST_LISTED = 100_000


def make_subset(rows: Any, count_rows: Callable[[], int]) -> pb.RowSubset:
    """`count_rows` asks for the dataset's size, which only a long list of indices needs."""
    array = _indices_or_mask(rows, "rows")
    if array.size == 0 or (array.dtype == bool and not array.any()):
        raise InvalidArgumentError("rows holds no row; give at least one, or None for all")
    if array.dtype != bool:
        if len(array) <= _MOST_LISTED:
            return pb.RowSubset(indices=array.tolist())
        mask = np.zeros(count_rows(), bool)
        if array.max() >= len(mask):
            raise InvalidArgumentError(
                f"rows has row {array.max()}, but the dataset has {len(mask)} rows"
            )
        mask[array] = True
        array = mask
    return pb.RowSubset(mask=np.packbits(array, bitorder="little").tobytes(), mask_rows=len(array))


def list_rows(rows: Any, what: str, count_rows: Callable[[], int]) -> list[int]:
    """The indices, of which there may be none."""
    array = _indices_or_mask(rows, what)
    if array.dtype == bool:
        if len(array) != (size := count_rows()):
            raise InvalidArgumentError(
                f"{what} is a mask of {len(array)} rows, but the dataset has {size}"
            )
        array = np.flatnonzero(array)
    return list(array.tolist())


def _indices_or_mask(rows: Any, what: str) -> NDArray[Any]:
    if isinstance(rows, range):
        rows = np.arange(rows.start, rows.stop, rows.step)
    array = to_numpy(sorted(rows) if isinstance(rows, Set) else rows, what)
    if array.shape == (0,):  # An empty list has no type of its own.
        return np.empty(0, np.int64)
    if array.ndim != 1 or array.dtype.kind not in "biu":
        raise InvalidArgumentError(
            f"{what} has type {array.dtype} and shape {array.shape}; give a list of row numbers, "
            "or a boolean for each row"
        )
    if array.dtype != bool:
        ordered = np.sort(array)
        for row in ordered[0], ordered[-1]:
            if not 0 <= int(row) < 2**63:
                raise InvalidArgumentError(f"{what} has row {row}; rows are counted from 0")
        if (repeated := ordered[1:][ordered[1:] == ordered[:-1]]).size:
            raise InvalidArgumentError(
                f"{what} has row {repeated[0]} twice; list it once, or give a mask as booleans"
            )
    return array
