"""Makes a micro-batch as the trainer would, and says how large it is."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from varibatch.torch._packing import join_rows, real_tokens, restarts
from varibatch.torch._weighted import fetch_items

Shapes = Mapping[str, tuple[int, ...]]


class Collated(NamedTuple):
    inputs: Any
    rows: int
    spans: list[int] | None = None
    """Each row's tokens, if the rows are joined into one sequence."""
    padded: Collated | None = None
    """What the collator gave, if attach has joined the rows."""
    padding: int = 0
    """How many tokens at the end of the last span only fill the pack."""


class Joining(NamedTuple):
    """How attach packs rows."""

    is_the_collators: bool
    """Whether the collator joins them itself."""
    accepted: Collection[str] | None
    """The keywords that the model takes, unless it takes any."""

    def __call__(self, padded: Collated, real: torch.Tensor, pad_to: int | None = None) -> Collated:
        pack = join_rows(padded.inputs, real, pad_to)
        inputs = {k: v for k, v in pack.items() if k in padded.inputs or self.accepts(k)}
        spans = real.sum(1).tolist()
        padding = pack["input_ids"].shape[1] - sum(spans)
        return Collated(inputs, padded.rows, [*spans[:-1], spans[-1] + padding], padded, padding)

    def accepts(self, keyword: str) -> bool:
        return self.accepted is None or keyword in self.accepted


class Collation:
    """The dataset and the collator of the trainer's own loader."""

    def __init__(self, dataset: Any, collator: Any, withheld: Collection[str] = ()) -> None:
        self.dataset = dataset
        self._collator = collator
        self._withheld = withheld
        self.joining: Joining | None = None

    def fetch(self, rows: Sequence[int]) -> list[Any]:
        items = fetch_items(self.dataset, rows)
        if not self._withheld:
            return items
        return [{k: v for k, v in item.items() if k not in self._withheld} for item in items]

    def collate(self, items: list[Any], pad_to: int | None = None) -> Collated:
        inputs = self._collator(items)
        if self.joining is not None and not self.joining.is_the_collators:
            return self.joining(Collated(inputs, len(items)), real_tokens(inputs, items), pad_to)
        if self.joining is not None and self.joining.accepts("use_cache"):
            inputs = {"use_cache": False, **inputs}  # With a cache, rows see each other.
        return Collated(inputs, len(items), _spans(inputs, items))

    def __call__(self, rows: Sequence[int], pad_to: int | None = None) -> Collated:
        return self.collate(self.fetch(rows), pad_to)


def tensors_of(inputs: Any, prefix: str = "") -> dict[str, torch.Tensor]:
    """By their paths through any dicts and lists."""
    if torch.is_tensor(inputs):
        return {prefix: inputs}
    items: Any = inputs.items() if isinstance(inputs, Mapping) else ()
    if isinstance(inputs, (list, tuple)):
        items = enumerate(inputs)
    found: dict[str, torch.Tensor] = {}
    for name, value in items:
        found |= tensors_of(value, f"{prefix}.{name}" if prefix else str(name))
    return found


def shapes_of(inputs: Any) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors_of(inputs).items()}


class Ruler:
    """Counts the padded tokens or frames of a micro-batch's longest input or target.

    Besides token ids, that is any tensor in which just one axis grows with a row.
    """

    def __init__(self, single_rows: Sequence[Shapes] = ()) -> None:
        self._axes: dict[str, int] = {}
        for name, first in (single_rows[0] if single_rows else {}).items():
            shapes = [each[name] for each in single_rows if len(each.get(name, ())) == len(first)]
            growing = [axis for axis, sizes in enumerate(zip(*shapes)) if len(set(sizes)) > 1]
            if len(growing) == 1 and growing[0] > 0:
                self._axes[name] = growing[0]

    def measure(self, shapes: Shapes, sequences: int = 1) -> int:
        sizes = [torch.Size(s).numel() for name, s in shapes.items() if name.endswith("input_ids")]
        for name, axis in self._axes.items():
            sizes += [sequences * size for size in shapes.get(name, ())[axis : axis + 1]]
        return max(sizes, default=0)

    def __call__(self, collated: Collated) -> int:
        return self.measure(shapes_of(collated.inputs), 1 if collated.spans else collated.rows)


def _spans(inputs: Any, items: Sequence[Any]) -> list[int] | None:
    tensors = tensors_of(inputs)
    tokens, positions = tensors.get("input_ids"), tensors.get("position_ids")
    if tokens is None or positions is None or tokens.ndim != 2 or len(tokens) != 1:
        return None
    total = tokens.shape[1]
    starts = restarts(positions.reshape(-1, total)[0])
    spans = [end - start for start, end in zip([0, *starts], [*starts, total])]
    if len(spans) > len(items) and all("input_ids" in item for item in items):
        spans = [len(item["input_ids"]) for item in items]  # A row is itself several sequences.
    if len(spans) < len(items):
        return None
    spans = spans[: len(items) - 1]
    return [*spans, total - sum(spans)] if sum(spans) < total else None
