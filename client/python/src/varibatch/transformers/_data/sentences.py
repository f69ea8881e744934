"""What Sentence Transformers' own batch samplers ask for, and which columns are its inputs."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError
from varibatch.transformers._data.columns import Columns

NO_DUPLICATES = "no_duplicates", "no_duplicates_hashed"
GROUP_BY_LABEL = "group_by_label"
_SHOWN_LETTERS = 60
_ROWS_PER_BLOCK = 10_000
_NAMES_AN_ID = re.compile(r"(^|[\W_])(q|p|doc|uu|gu|u)?(ids?|key|hash)$", re.IGNORECASE)


def batch_sampler_of(args: Any) -> str:
    sampler = getattr(args.batch_sampler, "value", args.batch_sampler)
    if sampler not in ("batch_sampler", GROUP_BY_LABEL, *NO_DUPLICATES):
        raise InvalidArgumentError(
            f"batch_sampler={sampler!r} and attach would both choose the batches; use one of "
            "BatchSamplers, or do not attach"
        )
    return str(sampler)


def group_by_label(
    options: dict[str, Any], columns: Columns, names: Sequence[str], features: Any
) -> NDArray[Any]:
    """Sets options and returns features under which a batch is made of pairs of one class."""
    if features is not None or options.keys() & {"method", "group_size", "hard_core"}:
        raise InvalidArgumentError(
            "GROUP_BY_LABEL chooses the rows of a batch by their labels; leave out features and "
            "method, or use another batch_sampler"
        )
    label = next(name for name in names if name in columns.names)
    classes, of_row = np.unique(columns.values(label), return_inverse=True)
    options.update(method="neighbors", group_size=2, hard_core=0)
    return np.random.default_rng(0).normal(size=(len(classes), 16)).astype(np.float32)[of_row]


def id_columns(first: Mapping[str, Any], distinct: Sequence[str]) -> list[str]:
    """Those of `distinct` that the model must not get, though the trainer takes all for inputs."""
    ids = [x for x in distinct if not isinstance(first.get(x), str) or _NAMES_AN_ID.search(x)]
    inputs = [name for name in first if name not in ids]
    phrases = [name for name in inputs if " " in str(first[name]).strip()]
    for name in set(distinct) & set(inputs):
        # A loss needs its first two columns, unless two others look more like text.
        leads = name in inputs[:2] and (name in phrases or len(phrases) < 2)
        if not leads and not name.startswith("neg"):
            raise InvalidArgumentError(
                f"distinct names the column {name!r}, which may be an id or a text to train on; "
                f"rename an id to {name + '_id'!r}, or for a text leave it out of distinct and use "
                "BatchSamplers.NO_DUPLICATES"
            )
    return ids


def read(dataset: Any, names: Sequence[str]) -> list[list[Any]]:
    """Columns as the collator gets them, after any transform."""
    columns: list[list[Any]] = [[] for _ in names]
    for block in dataset.iter(_ROWS_PER_BLOCK):
        for column, name in zip(columns, names):
            column.extend(block[name])
    return columns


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
