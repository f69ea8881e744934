"""What Sentence Transformers' own batch samplers ask for, as attributes."""

from __future__ import annotations

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from varibatch._errors import InvalidArgumentError

_SHOWN_LETTERS = 60


def wants_no_duplicates(args: Any) -> bool:
    sampler = getattr(args.batch_sampler, "value", args.batch_sampler)
    if sampler not in ("batch_sampler", "no_duplicates", "no_duplicates_hashed"):
        raise InvalidArgumentError(
            f"batch_sampler={sampler!r} and attach would both choose the batches; use "
            "BATCH_SAMPLER or NO_DUPLICATES, or do not attach"
        )
    return bool(sampler != "batch_sampler")


def duplicate_attributes(columns: Sequence[Sequence[Any]]) -> dict[str, list[str]]:
    """Attributes such that two rows agree in one just if they share a value, in any two columns.

    `distinct` compares within an attribute, but one row's anchor may be another's positive. So each
    repeated value goes to the first attribute that is still free in all of its rows.
    """
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, values in enumerate(zip(*columns)):
        for name in dict.fromkeys(map(_name_of, values)):
            rows_of[name].append(row)
    repeated = [name for name, rows in rows_of.items() if len(rows) > 1]
    attributes: list[dict[int, str]] = []
    for name in sorted(repeated, key=lambda name: -len(rows_of[name])):
        for place in itertools.count():
            if place == len(attributes):
                attributes.append({})
            if attributes[place].keys().isdisjoint(rows_of[name]):
                attributes[place].update(dict.fromkeys(rows_of[name], name))
                break
    return {
        f"no_duplicates_{place}": [names.get(row, str(row)) for row in range(len(columns[0]))]
        for place, names in enumerate(attributes)
    }


def _name_of(value: Any) -> str:
    """Short, yet enough to recognise the value by in a refusal."""
    text = str(value)
    return f"{text[:_SHOWN_LETTERS]} #{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}"
