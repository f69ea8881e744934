"""A mixture in a trainer's terms: names of classes, fractions of the run, and trained labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from varibatch._errors import InvalidArgumentError
from varibatch._spec import phases_of
from varibatch.transformers._data.collation import Collated, tensors_of
from varibatch.transformers._data.columns import IGNORED_LABEL, Columns


def numbered_mix(mix: Any, mix_by: str, columns: Columns) -> Any:
    """The names of a ClassLabel's values stand for their numbers."""
    if isinstance(mix, (list, tuple)) and mix:
        return [(step, numbered_mix(shares, mix_by, columns)) for step, shares in phases_of(mix)]
    if not isinstance(mix, Mapping):
        return mix
    numbers = columns.class_numbers(mix_by)
    numbered = {numbers.get(source, source): share for source, share in mix.items()}
    if len(numbered) < len(mix):
        raise InvalidArgumentError("mix has a source by name and by number; give it once")
    return numbered


def has_fractions(mix: Any) -> bool:
    return any(0 < step < 1 for step, _ in phases_of(mix))


def in_steps(mix: Any, step_at: Callable[[float], int]) -> list[tuple[int, Any]]:
    """The schedule, with a step of its own for each fraction of the run."""
    phases: list[tuple[int, Any]] = []
    fraction = 0.0
    for step, shares in phases_of(mix):
        if not 0 < step < 1:
            phases.append((step, shares))
        elif step > fraction:
            phases.append((max(step_at(fraction := step), phases[-1][0] + 1), shares))
        else:
            raise InvalidArgumentError(
                f"mix changes at {step} of the run after {fraction}; give them in rising order"
            )
    return phases


def label_counter(model: Any) -> Callable[[Collated], int]:
    """Counts the labels that a collated row is trained on."""
    # A decoder predicts each token from those before it, so never the first.
    shifts = getattr(model, "can_generate", bool)() and not model.config.is_encoder_decoder

    def count(row: Collated) -> int:
        if (labels := tensors_of(row.inputs).get("labels")) is None:
            raise InvalidArgumentError(
                'mix_unit="labels" needs a collator that gives labels; use "tokens", or the name '
                "of a column of numbers"
            )
        return int((labels[..., 1:] if shifts else labels).ne(IGNORED_LABEL).sum())

    return count
