"""Which row of a micro-batch each entry of a tensor belongs to, and what a loss may count."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import torch

from varibatch.torch._packing import IGNORED
from varibatch.transformers._data.collation import Collated, tensors_of

ROWS = "rows"
SUM = "sum"
_SHIFTED = " after the first"


class Layout(enum.Enum):
    TOGETHER = enum.auto()
    """A row's entries follow each other, as several choices do."""
    IN_TURN = enum.auto()
    """Each row has one in turn, as when all chosen answers come before all rejected ones."""
    JOINED = enum.auto()
    """The rows are spans of one sequence."""

    def rows_of(self, shape: Sequence[int], part: Collated) -> torch.Tensor | None:
        """For the leading axes of a tensor of that shape. None if it cannot have this layout."""
        rows = torch.arange(part.rows)
        if not shape or (self is Layout.JOINED) != (part.spans is not None):
            return None
        if part.spans is None:
            each, left = divmod(shape[0], part.rows)
            if left or not each:
                return None
            return rows.repeat_interleave(each) if self is Layout.TOGETHER else rows.repeat(each)
        rows = rows.repeat_interleave(torch.tensor(part.spans))
        for axis, size in enumerate(shape[: 2 if shape[0] == 1 else 1]):
            if size in (len(rows), len(rows) - 1):  # Predictions are one fewer than tokens.
                return rows[:size].reshape(shape[: axis + 1])
        return None


def units_of(part: Collated) -> list[str]:
    """What a mean might be taken over, the likeliest first."""
    inputs = (part.padded or part).inputs
    tensors = {k: v for k, v in tensors_of(inputs).items() if not v.is_floating_point() and v.ndim}
    names = [name for name in tensors if "label" in name and not name.endswith("mask")]
    names += sorted((n for n in tensors if n.endswith("mask")), key=lambda n: "attention" in n)
    units = []
    for name in names:
        units += [name + _SHIFTED, name] if tensors[name].ndim > 1 else [name]
    return [*units, ROWS]


def counted(unit: str, part: Collated) -> torch.Tensor:
    """True for each entry that counts, as the collator gave them."""
    if unit in (ROWS, SUM):
        return torch.ones(part.rows, dtype=torch.bool)
    name = unit.removesuffix(_SHIFTED)
    counts = tensors_of((part.padded or part).inputs)[name].ne(
        0 if name.endswith("mask") else IGNORED
    )
    if name != unit:
        counts[..., 0] = False
    return counts


def spread(values: torch.Tensor, rows: torch.Tensor, over: torch.Tensor) -> torch.Tensor:
    """A value for each row, in a shape that multiplies `over`."""
    picked = values[rows].to(over.device, non_blocking=True)
    return picked.reshape(*rows.shape, *[1] * (over.ndim - rows.ndim))


def row_lengths(tensor: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    """The Euclidean length of each row's entries."""
    exact = torch.promote_types(tensor.dtype, torch.float32)
    lengths = torch.linalg.vector_norm(tensor.reshape(rows.numel(), -1), dim=1, dtype=exact)
    return torch.as_tensor(sum_by_row(lengths.square(), rows, count).sqrt())


def sum_by_row(entries: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    # A product, since index_add is not repeatable on a GPU.
    own = rows.flatten().to(entries.device) == torch.arange(count, device=entries.device)[:, None]
    with torch.autocast(entries.device.type, enabled=False):
        return torch.as_tensor(own.to(entries.dtype) @ entries)
