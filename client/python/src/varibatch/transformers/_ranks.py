"""What the ranks of a job must do together."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, TypeVar

import torch.distributed

from varibatch._errors import Error

_Value = TypeVar("_Value")


def gather(value: _Value) -> list[_Value]:
    """Each rank's value, in order of rank."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return [value]
    values: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(values, value)
    return values


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """Waits for all ranks. If the block raised on one, it raises on all, so that none hangs."""
    try:
        yield
    except Exception as error:
        gather(f"{type(error).__name__}: {error}")
        raise
    for rank, failure in enumerate(gather("")):
        if failure:
            raise Error(f"rank {rank} failed with {failure}", "RANK_FAILED")
