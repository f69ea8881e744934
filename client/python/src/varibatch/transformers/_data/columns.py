"""Reads whole columns of a training set."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError

_ROWS_PER_BLOCK = 10_000
IGNORED_LABEL = -100


class Columns:
    """Of a datasets.Dataset, its stored columns. Of any other dataset, the keys of its items."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        library = sys.modules.get("datasets")
        self.is_table = library is not None and isinstance(dataset, library.Dataset)
        if self.is_table:
            self._first = dataset.with_format("arrow")[:1].to_pylist()[0]
        else:
            first = dataset[0]
            self._first = dict(first) if isinstance(first, Mapping) else {}
        self.names, self.rows = list(self._first), len(dataset)

    def first(self, name: str) -> Any:
        if name not in self._first:
            raise InvalidArgumentError(
                f"train_dataset has no column {name!r}; it has {', '.join(self.names) or 'none'}"
            )
        return _plain(self._first[name])

    def values(self, name: str) -> list[Any]:
        self.first(name)
        if self.is_table:
            return _values_of(self._dataset, name)
        return [_plain(value) for value in self._of_items(name)]

    def lengths(self, name: str) -> Any:
        """A column of numbers as it is, or the length of each of a column's lists."""
        if not isinstance(self.first(name), list):
            return self.values(name)
        if self.is_table:
            chunks = self._dataset.data.column(name).chunks
            lengths = in_order(self._dataset, np.concatenate([_list_lengths(x) for x in chunks]))
            if lengths.min() < 0:
                raise InvalidArgumentError(
                    f"the column {name!r} lacks values; filter those rows out"
                )
            return lengths
        # A tokeniser's tensor for one text has the shape (1, length).
        return np.array([np.shape(value)[-1] for value in self._of_items(name)])

    def stored_sizes(self) -> dict[str, NDArray[Any]]:
        """Of a table, the length of every list and the bytes of every text, by column.

        Of another dataset, that of any tokens, since each column costs a pass.
        """
        if not self.is_table:
            has_tokens = "input_ids" in self._first and isinstance(self.first("input_ids"), list)
            return {"input_ids": self.lengths("input_ids")} if has_tokens else {}
        compute, sizes = importlib.import_module("pyarrow.compute"), {}
        for name, first in self._first.items():
            if isinstance(first, (list, str)):
                measure = (
                    compute.list_value_length if isinstance(first, list) else compute.binary_length
                )
                with contextlib.suppress(NotImplementedError):  # Such as a tensor's type.
                    whole = measure(self._dataset.data.column(name)).fill_null(0).to_numpy()
                    sizes[name] = in_order(self._dataset, whole.astype(np.int64))
        return sizes

    def stored_label_counts(self) -> dict[str, NDArray[Any]]:
        """Of a table, how many entries of each list of labels or of each mask are in use."""
        counts = {}
        for name, first in self._first.items() if self.is_table else ():
            is_flat = isinstance(first, list) and np.ndim(first) == 1
            if is_flat and (name == "labels" or "mask" in name):
                unused = IGNORED_LABEL if name == "labels" else 0
                chunks = self._dataset.data.column(name).chunks
                counts[name] = in_order(
                    self._dataset, np.concatenate([_count(x, unused) for x in chunks])
                )
        return counts

    def class_numbers(self, name: str) -> dict[str, int]:
        """By name, if the column is a ClassLabel."""
        feature = self._dataset.features.get(name) if self.is_table else None
        return {text: number for number, text in enumerate(getattr(feature, "names", ()))}

    def vectors(self, name: str) -> NDArray[Any]:
        first = self.first(name)
        if isinstance(first, (str, bytes, dict)):
            raise InvalidArgumentError(
                f"the column {name!r} does not hold numbers; give features embeddings of it"
            )
        matrix = np.empty((len(self._dataset), *(np.shape(first) or (1,))), np.float32)
        for rows, values in self._blocks(name):
            if (block := _to_matrix(values, np.shape(first))) is not None:
                matrix[rows] = block.reshape(len(rows), *matrix.shape[1:])
                continue
            for row, value in zip(rows, values.to_pylist() if self.is_table else values):
                if value is None or np.shape(value) != np.shape(first):
                    raise InvalidArgumentError(
                        f"the column {name!r} has another shape in row {row} than in row 0; give "
                        "every row as many numbers"
                    )
                matrix[row] = _plain(value)
        return matrix

    def _blocks(self, name: str) -> Iterator[tuple[Any, Any]]:
        """Some rows and their values. A table is read in its stored order."""
        if not self.is_table:
            yield range(self.rows), self._of_items(name)
            return
        column = self._dataset.data.column(name)
        places = in_order(self._dataset, np.arange(len(column)))
        rows, start = np.argsort(places), 0
        places = places[rows]
        for chunk in column.chunks:
            first, last = np.searchsorted(places, [start, start + len(chunk)])
            for at in range(first, last, _ROWS_PER_BLOCK):
                some = slice(at, min(last, at + _ROWS_PER_BLOCK))
                yield rows[some], chunk.take(places[some] - start)
            start += len(chunk)

    def _of_items(self, name: str) -> Iterator[Any]:
        return (self._dataset[row][name] for row in range(len(self._dataset)))


class JoinedColumns(Columns):
    """Of a DatasetDict's rows, one dataset after another: the columns that all of them have, and
    the dataset's name."""

    SOURCE = "dataset_name"

    def __init__(self, datasets: Mapping[str, Any]) -> None:
        self._parts = {name: Columns(each) for name, each in datasets.items() if len(each)}
        parts = list(self._parts.values())
        common = {k: v for k, v in parts[0]._first.items() if all(k in x.names for x in parts)}
        self._first = common | {self.SOURCE: next(iter(self._parts))}
        self.is_table, self.names, self.rows = False, list(self._first), sum(x.rows for x in parts)

    def values(self, name: str) -> list[Any]:
        self.first(name)
        values: list[Any] = []
        for source, part in self._parts.items():
            values += [source] * part.rows if name == self.SOURCE else part.values(name)
        return values

    def lengths(self, name: str) -> Any:
        self.first(name)
        return np.concatenate([part.lengths(name) for part in self._parts.values()])

    def vectors(self, name: str) -> NDArray[Any]:
        self.first(name)
        return np.concatenate([part.vectors(name) for part in self._parts.values()])


def is_dataset_dict(dataset: Any) -> bool:
    return isinstance(dataset, dict) and all(isinstance(name, str) for name in dataset)


def columns_of(dataset: Any) -> Columns:
    return JoinedColumns(dataset) if is_dataset_dict(dataset) else Columns(dataset)


def in_order(dataset: Any, stored: NDArray[Any]) -> NDArray[Any]:
    """A shuffled or split dataset keeps its table, and reading it row by row is slow."""
    order = dataset._indices
    return stored if order is None else stored[order.column(0).to_numpy()]


def _count(lists: Any, unused: int) -> NDArray[Any]:
    is_used = lists.flatten().to_numpy(zero_copy_only=False) != unused
    ends = np.cumsum(lists.value_lengths().fill_null(0).to_numpy())
    return np.asarray(np.diff(np.concatenate([[0], np.cumsum(is_used)])[ends], prepend=0))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _values_of(table: Any, name: str) -> list[Any]:
    """Arrow is slow to make objects, so NumPy makes the numbers, and each text is made once."""
    column, types = table.data.column(name), importlib.import_module("pyarrow.types")
    if column.null_count == 0 and (types.is_integer(column.type) or types.is_floating(column.type)):
        values = column.to_numpy()
    elif types.is_string(column.type) or types.is_large_string(column.type):
        chunks = column.dictionary_encode(null_encoding="encode").chunks
        texts = chunks[-1].dictionary.to_numpy(zero_copy_only=False)
        values = texts[np.concatenate([chunk.indices.to_numpy() for chunk in chunks])]
    else:
        order = table._indices
        return list((column if order is None else column.take(order.column(0))).to_pylist())
    return list(in_order(table, values).tolist())


def _list_lengths(lists: Any) -> Any:
    """A missing list has -1."""
    return getattr(lists, "storage", lists).value_lengths().fill_null(-1).to_numpy()


def _to_matrix(values: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    """Arrow's lists as one flat array, unless any of them is missing or has another shape."""
    if not hasattr(values, "null_count") or hasattr(values, "storage"):
        return None
    for width in shape:
        if (_list_lengths(values) != width).any():
            return None
        values = values.flatten()
    return None if values.null_count else np.asarray(values.to_numpy(zero_copy_only=False))
