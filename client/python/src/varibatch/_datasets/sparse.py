"""Turns SciPy's sparse matrices into what the protocol carries, without importing SciPy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from varibatch._arrays import CHUNK_BYTES, invalid_data, to_numbers

_ENTRIES_PER_CHUNK = CHUNK_BYTES // 8
_ROWS_PER_CHUNK = 100_000


def is_sparse(values: object) -> bool:
    return hasattr(values, "tocsr")


class SparseMatrix:
    """Compressed rows. The server sorts each row's entries and adds up any that repeat."""

    def __init__(self, values: Any) -> None:
        if len(values.shape) != 2 or 0 in values.shape:
            raise invalid_data(f"features have shape {values.shape}; they need rows and columns")
        self._csr = values.tocsr()
        self.rows: int = values.shape[0]
        self.columns: int = values.shape[1]
        self.entries = int(self._csr.indptr[-1])

    def chunks(self) -> Iterator[tuple[dict[str, Any], float]]:
        """The fields of each UploadChunk, with the share that is then sent."""
        for first in range(0, self.rows, _ROWS_PER_CHUNK):
            starts = self._csr.indptr[first : first + _ROWS_PER_CHUNK + 1]
            yield {"row_entries": np.diff(starts).tolist()}, 0.0
        for first in range(0, self.entries, _ENTRIES_PER_CHUNK):
            part = slice(first, min(first + _ENTRIES_PER_CHUNK, self.entries))
            values = to_numbers(self._csr.data[part], "features", "<f4").tobytes()
            columns = self._csr.indices[part].astype("<i4").tobytes()
            yield {"features": values, "entry_columns": columns}, part.stop / self.entries
