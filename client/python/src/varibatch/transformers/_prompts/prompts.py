"""Reads a trainer's prompts, and the columns that may say how hard they are."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from varibatch._arrays import is_null
from varibatch._errors import InvalidArgumentError
from varibatch.torch._untouched import seeded
from varibatch.transformers._data.columns import Columns

_LENGTH = "prompt length"
# The server's limit, less room for the length and the source.
_MOST_COLUMNS = 30


def read_texts(dataset: Any, columns: Columns) -> list[str]:
    """Of a conversation, the text of its messages. Empty where an environment makes the prompt."""
    if columns.is_table and dataset.format["type"] != "custom":
        has_prompts = "prompt" in columns.names
        return list(map(_text, columns.values("prompt"))) if has_prompts else [""] * len(dataset)
    with seeded(0):  # The ranks, and a resume, must read the same.
        return [_text(dataset[row].get("prompt")) for row in range(len(dataset))]


def digest_of(texts: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(f"{len(text)}:{text}".encode(errors="replace"))
    return digest.hexdigest()


def read_attributes(
    columns: Columns, texts: Sequence[str], named: str | Sequence[str] | None
) -> dict[str, Any]:
    """As ranks, so no text leaves the process. By default, every column of numbers or classes."""
    attributes = {_LENGTH: np.array([len(text) for text in texts])}
    chosen = [named] if isinstance(named, str) else named
    for name in columns.names if chosen is None else chosen:
        first = columns.first(name)
        if chosen is None and (name == "prompt" or not _is_plain(first)):
            continue
        values = columns.values(name)
        if not all(map(_is_plain, values)):
            if chosen is None:
                continue
            raise InvalidArgumentError(
                f"attributes names {name!r}, which has no number or text for each row; leave it out"
            )
        present = {value for value in values if not is_null(value)}
        # Such as the answers.
        is_free_text = 2 * len(present) > len(values) and any(isinstance(x, str) for x in present)
        if len(present) > 0 and not is_free_text:
            ordered = sorted(present, key=lambda value: (isinstance(value, str), value))
            ranks = {value: rank for rank, value in enumerate(ordered, 1)}
            attributes[f"column {len(attributes)}"] = np.array([ranks.get(x, 0) for x in values])
    if len(attributes) > 1 + _MOST_COLUMNS:
        raise InvalidArgumentError(
            f"train_dataset has over {_MOST_COLUMNS} columns that may say how hard a prompt is; "
            "give attach attributes= the names of fewer"
        )
    return attributes


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, (str, int, float))


def _text(prompt: Any) -> str:
    if isinstance(prompt, Mapping):
        return _text(prompt.get("content") or prompt.get("text"))
    if isinstance(prompt, (list, tuple)):
        return "\n".join(map(_text, prompt))
    return prompt if isinstance(prompt, str) else ""
