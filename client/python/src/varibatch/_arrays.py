"""Turns NumPy arrays, torch tensors and sequences into what the protocol carries."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError

CHUNK_BYTES = 1 << 20


def invalid_data(message: str) -> InvalidArgumentError:
    return InvalidArgumentError(message, "INVALID_DATA")


def _is_tensor(values: object) -> bool:
    return hasattr(values, "detach")


def to_numpy(values: Any, what: str) -> NDArray[Any]:
    if _is_tensor(values):
        values = values.detach().cpu()
        # NumPy has no bfloat16 or float8.
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    if np.ma.is_masked(values):  # type: ignore[no-untyped-call,unused-ignore]
        raise invalid_data(f"{what} have masked values; fill them first")
    try:
        return np.asarray(values)
    except (TypeError, ValueError) as error:
        raise invalid_data(f"{what} do not form an array: {error}") from None


def to_numbers(values: Any, what: str, dtype: str) -> NDArray[Any]:
    array = to_numpy(values, what)
    if array.dtype.kind in "cmMSU":
        raise invalid_data(f"{what} have type {array.dtype}; they must be real numbers")
    try:
        # A value too large for the type becomes infinite, and the server says where it is.
        with np.errstate(over="ignore"):
            return array.astype(dtype, copy=False)
    except (TypeError, ValueError) as error:
        raise invalid_data(f"{what} must be real numbers: {error}") from None


def to_rows(values: Any, what: str) -> list[int]:
    array = to_numpy(values, what)
    if array.ndim != 1 or array.size == 0 or array.dtype.kind not in "iu":
        raise InvalidArgumentError(
            f"{what} must be a non-empty list of row numbers; for a mask, use numpy.flatnonzero"
        )
    return list(array.tolist())


class Matrix:
    """Rows that are converted to float32 a block at a time, so that no full copy is made."""

    def __init__(self, values: Any, what: str) -> None:
        self._what = what
        self._values = values if _is_tensor(values) else to_numpy(values, what)
        shape = tuple(self._values.shape)
        if not shape or 0 in shape:
            raise invalid_data(f"{what} have shape {shape}; they need rows and columns")
        self.rows: int = shape[0]
        self.columns: int = math.prod(shape[1:])

    def chunks(self) -> Iterator[bytes]:
        """Little-endian float32 values, row after row."""
        rows_per_block = max(1, CHUNK_BYTES // (4 * self.columns))
        for first in range(0, self.rows, rows_per_block):
            rows = self._values[first : first + rows_per_block]
            block = to_numbers(rows, self._what, "<f4").tobytes()
            for start in range(0, len(block), CHUNK_BYTES):
                yield block[start : start + CHUNK_BYTES]


def is_null(value: Any) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
