"""Decides whether a trainer's rows are packed, and what a row then costs."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from varibatch._errors import InvalidArgumentError
from varibatch.torch._untouched import seeded
from varibatch.transformers._attention import base_model, is_by_row
from varibatch.transformers._data.collation import Collation, Joining
from varibatch.transformers._refusals import check_packable


def choose_joining(
    trainer: Any, collation: Collation, rows: Sequence[int], given: Mapping[str, Any]
) -> None:
    """A collator that joins rows gets balanced packs without being asked."""
    is_asked, has_lengths = given.get("pack"), given.get("length", True) is not None
    if is_asked and not has_lengths:
        raise InvalidArgumentError("pack=True needs the rows' lengths; leave length=None out")
    if is_asked is False or not has_lengths:
        return
    with seeded(0):
        try:
            items = collation.fetch(rows)
            is_the_collators = len(items) > 1 and collation.collate(items).spans is not None
        except Exception:
            if is_asked:
                raise
            return  # It may take only one row. If it is broken, training will say so.
        if is_asked and not is_the_collators:
            check_packable(trainer)
        if is_asked or is_the_collators:
            parameters = inspect.signature(base_model(trainer).forward).parameters
            takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
            collation.joining = Joining(is_the_collators, None if takes_any else set(parameters))
            collation.collate(items)  # It says so if these rows cannot be joined.


def attention_length(trainer: Any) -> float | None:
    """The length at which a row's attention takes as long as its products with the weights.

    None where attention runs over the whole pack, whose tokens then decide its cost.
    """
    if not is_by_row(trainer):
        return None
    config = base_model(trainer).config.get_text_config()
    width, layers = getattr(config, "hidden_size", 0), getattr(config, "num_hidden_layers", 0)
    if not width or not layers:
        return None
    inner = getattr(config, "moe_intermediate_size", 0) or getattr(config, "intermediate_size", 0)
    inner = inner if isinstance(inner, int) and inner else 4 * width
    experts = getattr(config, "num_experts_per_tok", 0) or 1
    # A token takes two operations for each weight, and 2 * width for each layer and place.
    return float(4 * width + 3 * inner * experts + getattr(config, "vocab_size", 0) / layers)
