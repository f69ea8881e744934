"""Turns a column of numbers or text into an attribute's messages, without changing a value."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import CHUNK_BYTES, invalid_data, is_null, to_numpy
from varibatch._datasets.tables import plain_values
from varibatch._errors import LimitError
from varibatch._spec import build
from varibatch.v1 import dataset_pb2 as pb

_NUMBERS_PER_CHUNK = 100_000
_LONGEST_TEXT = 1 << 20
_INTEGERS = (int, np.integer, np.bool_)
_REALS = (float, np.floating)


class AttributeColumn:
    """One value for each row. Text is held as its distinct values and each row's position."""

    def __init__(self, name: str, values: Any) -> None:
        if not isinstance(name, str):
            raise invalid_data(f"an attribute is named {name!r:.80}; name each with text")
        self._name = name
        self._what = f"the attribute {name!r}"
        self._texts: list[bytes] = []
        kind, self._numbers = self._encode(plain_values(values))
        self.rows = len(self._numbers)
        self.header = build(pb.AttributeHeader, name=name, type=kind)

    def chunks(self) -> Iterator[pb.AttributeChunk]:
        first = size = 0
        for last, text in enumerate(self._texts, start=1):
            size += len(text) + 4
            if size >= CHUNK_BYTES or last == len(self._texts):
                texts = [each.decode() for each in self._texts[first:last]]
                yield pb.AttributeChunk(name=self._name, texts=texts)
                first, size = last, 0
        for at in range(0, self.rows, _NUMBERS_PER_CHUNK):
            numbers = self._numbers[at : at + _NUMBERS_PER_CHUNK]
            if self.header.type == pb.ATTRIBUTE_TYPE_REAL:
                yield pb.AttributeChunk(name=self._name, reals=numbers.tolist())
            else:
                yield pb.AttributeChunk(name=self._name, integers=numbers.astype("i8").tolist())

    def _encode(self, values: Any) -> tuple[int, NDArray[Any]]:
        # NumPy would pad a list's texts to the longest, and round its integers among floats.
        if isinstance(values, (list, tuple)):
            return self._encode_objects(list(values))
        if (masked := np.flatnonzero(getattr(values, "_mask", False))).size:  # NumPy and pandas
            raise self._refusal(masked[0], None, "give every row a number or text")
        array = to_numpy(values, f"the values of {self._what}")
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise invalid_data(f"{self._what} has shape {array.shape}; give one value for each row")
        array = array.reshape(len(array))
        if array.dtype.kind == "f":
            return self._encode_reals(array)
        if array.dtype.kind in "biu" and (array.size == 0 or int(array.max()) < 2**63):
            return pb.ATTRIBUTE_TYPE_INTEGER, array
        if array.dtype.kind in "uOSUT":
            return self._encode_objects(array.tolist())
        raise invalid_data(f"{self._what} has type {array.dtype}; convert it to numbers or text")

    def _encode_objects(self, values: list[Any]) -> tuple[int, NDArray[Any]]:
        types = set(map(type, values))
        if all(issubclass(each, _INTEGERS) for each in types):
            try:
                return pb.ATTRIBUTE_TYPE_INTEGER, np.fromiter(map(int, values), np.int64)
            except OverflowError:
                return self._encode_texts([str(int(each)) for each in values])
        if all(issubclass(each, (str, bytes)) for each in types):
            return self._encode_texts(values)
        if any(issubclass(each, (str, bytes)) for each in types) and any(map(is_null, values)):
            texts = ["" if is_null(each) else each for each in values]
            if all(isinstance(each, (str, bytes)) for each in texts):
                return self._encode_texts(texts)
        if all(issubclass(each, _INTEGERS + _REALS) for each in types):
            encoded = self._encode_reals(np.array([_to_real(each) for each in values]))
            for row, value in enumerate(values):
                if isinstance(value, _INTEGERS) and _to_real(value) != int(value):
                    raise self._refusal(row, value, "a real number would round it, so give text")
            return encoded
        for row, value in enumerate(values):
            if not isinstance(value, (str, bytes, *_INTEGERS, *_REALS)) or value != value:
                raise self._refusal(row, value, "give every row a number or text")
        is_text = [isinstance(each, (str, bytes)) for each in values]
        row = is_text.index(not is_text[0])
        raise self._refusal(row, values[row], "give only numbers or only text")

    def _encode_reals(self, array: NDArray[Any]) -> tuple[int, NDArray[Any]]:
        reals = array.astype(np.float64, copy=False)
        if (wrong := np.flatnonzero(~np.isfinite(reals))).size:
            raise self._refusal(wrong[0], float(reals[wrong[0]]), "give every row a finite number")
        return pb.ATTRIBUTE_TYPE_REAL, reals

    def _encode_texts(self, values: list[Any]) -> tuple[int, NDArray[Any]]:
        places: dict[Any, int] = defaultdict(itertools.count().__next__)
        positions = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
        for value in places:
            try:
                text = (value.decode() if isinstance(value, bytes) else value).encode()
            except UnicodeError:
                raise self._refusal(values.index(value), value, "give valid UTF-8") from None
            if len(text) > _LONGEST_TEXT:
                raise LimitError(
                    f"{self._what} has a text of {len(text)} bytes in row {values.index(value)}, "
                    f"above the limit of {_LONGEST_TEXT}; give a hash of each text in its place",
                    "LIMIT_EXCEEDED",
                )
            self._texts.append(text)
        return pb.ATTRIBUTE_TYPE_TEXT, positions

    def _refusal(self, row: int, value: object, remedy: str) -> Exception:
        return invalid_data(
            f"{self._what} is {value!r:.80} in row {row} (counting from 0); {remedy}"
        )


def _to_real(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return float("inf")
