"""Reads the columns of pandas, Polars, Arrow and Hugging Face datasets, importing none of them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import CHUNK_BYTES, invalid_data, to_numbers, to_numpy

# Larger than a chunk, since each block costs a call for each column.
_BLOCK_BYTES = 4 * CHUNK_BYTES


@dataclass
class Column:
    name: str
    rows: int
    # The rows from `first` up to `last`. Only those are copied.
    read: Callable[[int, int], NDArray[Any]]
    is_index: bool = False

    def begins_as(self, values: Any) -> bool:
        """Whether `values` are this column, as in labels=frame["kind"], to judge by their start."""
        other = values if isinstance(values, Column) else as_column(values)
        rows = min(self.rows, 1000)
        start = to_numpy(values[:rows], self.name) if other is None else other.read(0, rows)
        return np.array_equal(self.read(0, rows).astype(str), start.astype(str))


def _is(values: Any, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return isinstance(values, tuple(getattr(module, name, ()) for name in classes))


def columns_of(table: Any) -> list[Column] | None:
    """None for what is no table."""
    if _is(table, "pandas", "DataFrame"):
        return [_column(str(name), series) for name, series in table.items()]
    if _is(table, "polars", "DataFrame"):
        return [_column(series.name, series) for series in table.get_columns()]
    if _is(table, "pyarrow", "Table", "RecordBatch"):
        index = (table.schema.pandas_metadata or {}).get("index_columns", ())
        columns = list(map(_column, table.schema.names, table.columns))
        for column in columns:
            column.is_index = column.name in index
        return columns
    if _is(table, "datasets", "Dataset"):
        return _dataset_columns(table)
    if _is(table, "polars", "LazyFrame") or _is(
        table, "datasets", "DatasetDict", "IterableDataset", "IterableDatasetDict"
    ):
        raise invalid_data(
            f"a {type(table).__name__} is not one table with its rows at hand; collect it, or "
            "give one split"
        )
    return None


def as_column(values: Any) -> Column | None:
    """None for what is neither a library's column nor a NumPy vector of objects."""
    if _is(values, "datasets", "Column") and _is(values.source, "datasets", "Dataset"):
        return _dataset_columns(values.source.select_columns([values.column_name]))[0]
    if (
        _is(values, "pandas", "Series")
        or _is(values, "polars", "Series")
        or _is(values, "pyarrow", "Array", "ChunkedArray")
        or (type(values) is np.ndarray and values.dtype == object and values.ndim == 1)
    ):
        return _column("", values)
    return None


def plain_values(values: Any) -> Any:
    """A library's column as a NumPy array, and anything else as it is."""
    column = values if isinstance(values, Column) else as_column(values)
    return values if column is None else column.read(0, column.rows)


def _dataset_columns(dataset: Any) -> list[Column]:
    # Through the dataset, because shuffle() and select() leave its table as it was.
    arrow = dataset.with_format("arrow")
    block = functools.lru_cache(maxsize=1)(lambda first, last: arrow[first:last])

    def read(name: str, first: int, last: int) -> NDArray[Any]:
        if last - first < len(dataset):
            return _from_arrow(block(first, last)[name])
        return _from_arrow(arrow.select_columns([name])[:][name])

    return [Column(n, len(dataset), functools.partial(read, n)) for n in dataset.column_names]


def _column(name: str, values: Any) -> Column:
    if _is(values, "pandas", "Series"):
        values = values.array
        if hasattr(values.dtype, "pyarrow_dtype"):
            values = values.__arrow_array__()
    convert: Callable[[Any], NDArray[Any]] = np.asarray
    if _is(values, "pyarrow", "Array", "ChunkedArray"):
        convert = _from_arrow
    elif _is(values, "polars", "Series"):
        convert = _from_polars
    return Column(name, len(values), lambda first, last: convert(values[first:last]))


def _objects(values: Sequence[Any]) -> NDArray[Any]:
    array = np.empty(len(values), object)
    for row, value in enumerate(values):
        array[row] = value
    return array


def _from_polars(series: Any) -> NDArray[Any]:
    # to_numpy would spread a struct's fields, and round integers beside a null.
    if series.null_count() or _is(series.dtype, "polars", "Struct"):
        return _objects(series.to_list())
    return np.asarray(series.to_numpy())


def _from_arrow(array: Any) -> NDArray[Any]:
    if hasattr(array, "chunks"):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if hasattr(array, "storage"):
        array = array.storage
    if hasattr(array, "dictionary"):
        array = array.dictionary_decode()
    if array.null_count or "decimal" in str(kind):
        return _objects(array.to_pylist())
    if getattr(kind, "permutation", None):
        stored = array.flatten().to_numpy(zero_copy_only=False).reshape(-1, *kind.shape)
        return np.asarray(stored.transpose(0, *(axis + 1 for axis in kind.permutation)))
    return np.asarray(array.to_numpy(zero_copy_only=False))


class ColumnMatrix:
    """Columns of numbers or vectors side by side, converted to float32 a block at a time."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.rows = columns[0].rows
        if self.rows == 0:
            raise invalid_data("features have no rows; give at least one")
        self._columns = [(each, _vectors(each, 0, 1, None).shape[1]) for each in columns]
        self.columns = sum(width for _, width in self._columns)

    def chunks(self) -> Iterator[bytes]:
        """Little-endian float32 values, row after row."""
        block_bytes = _BLOCK_BYTES if len(self._columns) > 1 else CHUNK_BYTES
        step = max(1, block_bytes // (4 * self.columns))
        for first in range(0, self.rows, step):
            last = min(first + step, self.rows)
            block = np.empty((last - first, self.columns), "<f4")
            at = 0
            for column, width in self._columns:
                block[:, at : at + width] = _vectors(column, first, last, width)
                at += width
            data = block.data.cast("B")
            for start in range(0, len(data), CHUNK_BYTES):
                yield data[start : start + CHUNK_BYTES].tobytes()


def _vectors(column: Column, first: int, last: int, width: int | None) -> NDArray[Any]:
    what = f"the features in column {column.name!r}" if column.name else "features"
    values = column.read(first, last)
    if values.dtype != object or values.ndim > 1:
        return to_numbers(values, what, "<f4").reshape(len(values), -1)
    rows = [_flatten(value, f"{what} in row {row}") for row, value in enumerate(values, first)]
    for row, vector in enumerate(rows, first):
        if len(vector) != (width or len(vector)) or not len(vector):
            raise invalid_data(
                f"{what} have {len(vector)} values in row {row} (counting from 0)"
                f"{f' and {width} in row 0' if width else ''}; pad or pool them to one length"
            )
    return np.stack(rows)


def is_spark_vector(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"type", "size", "indices", "values"}


def _flatten(value: Any, what: str) -> NDArray[Any]:
    if value is None:
        raise invalid_data(f"{what} are missing; fill them in")
    if is_spark_vector(value):
        if value["type"] == 1:
            return _flatten(value["values"], what)
        indices = np.asarray(value["indices"], np.int64)
        size = int(value["size"])
        if len(indices) != len(value["values"]) or ((indices < 0) | (indices >= size)).any():
            raise invalid_data(f"{what} are a damaged sparse vector; save them again")
        return np.bincount(indices, _flatten(value["values"], what), size).astype("<f4")
    if isinstance(value, str):  # The text of one number. to_numbers refuses any other.
        value = np.array(value, object)
    array = to_numpy(value, what)
    if array.dtype == object and array.ndim == 1 and len(array):
        return np.concatenate([_flatten(each, what) for each in array])
    return to_numbers(array, what, "<f4").ravel()
