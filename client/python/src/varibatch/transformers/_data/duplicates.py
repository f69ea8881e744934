"""Numbers the texts of a dataset, so that the server can keep equal ones apart and read none."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch.transformers._data.columns import in_order

_ROWS_PER_BLOCK = 10_000


class TextIds:
    """Texts are numbered row by row as they come, so appending rows changes no earlier id.

    Args:
        inputs: For each dataset, the columns that the model gets.
    """

    def __init__(self, datasets: Sequence[Any], inputs: Sequence[Sequence[str]]) -> None:
        arrow = importlib.import_module("pyarrow")
        self._datasets, self._inputs = datasets, inputs
        columns = [_texts(*each, arrow) for each in zip(datasets, inputs)]
        chunks = [chunk for own in columns for column, _ in own for chunk in column.chunks]
        codes = _number(arrow.chunked_array(chunks, arrow.large_string()))
        width, tables = max(map(len, inputs)), []
        for dataset, own in zip(datasets, columns):
            table = []
            for column, is_stored in own:
                mine, codes = codes[: len(column)], codes[len(column) :]
                table.append(in_order(dataset, mine) if is_stored else mine)
            tables.append(np.stack(table + table[:1] * (width - len(table)), 1))
        self._ids = _number(arrow.chunked_array([np.concatenate(tables).ravel()])).reshape(
            -1, width
        )

    def attributes(self) -> dict[str, NDArray[Any]]:
        return {f"no_duplicates_{place}": ids for place, ids in enumerate(self._ids.T)}

    @property
    def recur(self) -> bool:
        """Whether any text is in two rows."""
        newest = np.maximum.accumulate(self._ids.max(1))
        return bool((self._ids[1:].min(1) <= newest[:-1]).any())

    def __len__(self) -> int:
        return int(self._ids.max()) + 1

    def __getitem__(self, number: int) -> str:
        row, place = np.argwhere(self._ids == number)[0].tolist()
        for dataset, inputs in zip(self._datasets, self._inputs):
            if row < len(dataset):
                return str(dataset[row][inputs[place]])
            row -= len(dataset)
        raise IndexError(number)


def _number(values: Any) -> NDArray[Any]:
    return np.concatenate([x.indices.to_numpy() for x in values.dictionary_encode().chunks])


def _texts(dataset: Any, names: Sequence[str], arrow: Any) -> list[tuple[Any, bool]]:
    """Each column as the collator gets it, and whether it is in the stored table's order."""
    kinds = [getattr(dataset.features.get(name), "dtype", None) for name in names]
    if dataset.format["type"] != "custom" and set(kinds) <= {"string", "large_string"}:
        stored = [dataset.data.column(name).cast(arrow.large_string()) for name in names]
        return [(column.fill_null("None"), True) for column in stored]
    chunks: list[list[Any]] = [[] for _ in names]
    for block in dataset.iter(_ROWS_PER_BLOCK):
        for own, name in zip(chunks, names):
            own.append(arrow.array(list(map(str, block[name])), arrow.large_string()))
    return [(arrow.chunked_array(own), False) for own in chunks]
