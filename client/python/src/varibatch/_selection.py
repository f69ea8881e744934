"""Reads the stream of a selection."""

from __future__ import annotations

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varibatch._connection.reader import Reader
from varibatch._connection.replicas import EndedEarly, Replica
from varibatch._progress import ProgressBar
from varibatch.v1 import selection_pb2 as pb


class Selection(NamedTuple):
    """Chosen rows, and what each stands for."""

    rows: NDArray[np.int64]
    """In the order chosen."""
    counts: NDArray[np.int64]
    """For each of them, how many rows it is the nearest to, itself included."""
    nearest: NDArray[np.int64]
    """For each row of the dataset, the nearest of the given and the chosen rows. It is -1 for a row
    that `rows` or the target leaves out."""


def read_selection(
    replica: Replica, request: pb.StreamSelectionRequest, patience: float, progress: bool | None
) -> Selection:
    """One attempt. It has only rows, unless the request asks for the nearest."""
    call = replica.start("unary_stream", "StreamSelection", request, pb.StreamSelectionResponse)
    reader = Reader(call)
    with ProgressBar(progress) as bar, contextlib.closing(reader):
        while (first := reader.next(patience, replica.start_check)) and first.stage:
            bar.update(first.stage, first.fraction)
        rest = reader.rest(patience, replica.start_check) if first else []
    if not first or sum(len(reply.nearest) for reply in rest) != first.nearest_count:
        raise EndedEarly
    if filled := first.selection.filled:
        warnings.warn(
            f"the last {filled} rows were chosen for diversity alone, because the "
            "kernel's rank was used up; choose fewer, or use rbf with a smaller bandwidth",
            stacklevel=1,
        )
    rows = np.array(first.selection.rows, np.int64)
    nearest = np.concatenate([np.array(reply.nearest, np.int64) for reply in (first, *rest)])
    return Selection(rows, np.bincount(nearest + 1)[rows + 1] if rest else rows[:0], nearest)
