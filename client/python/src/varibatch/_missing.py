"""Refuses labels and attributes that stand for no value, as core/data/missing_values.cc does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import invalid_data

_WORDS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"}
_NUMBERS = {"-1", "-99", "-100", "-999", "-9999"}
_NEGATIVE = re.compile(r"-[0-9]")
_MOST_LISTED = 10


def is_null(value: Any) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def refuse_missing_texts(what: str, positions: NDArray[Any], texts: Sequence[str]) -> None:
    """Row i has the value texts[positions[i]]."""
    missing = [place for place, text in enumerate(texts) if text in _WORDS]
    negatives = [place for place, text in enumerate(texts) if _NEGATIVE.match(text)]
    if len(negatives) == 1 and texts[negatives[0]] in _NUMBERS:
        signs = len(texts) - len(missing) == 2 and {"-1", "1"} <= {t.lstrip("+") for t in texts}
        missing += [] if signs else negatives
    if missing:
        _refuse(what, np.isin(positions, missing), [texts[place] for place in missing])


def refuse_missing_integers(what: str, integers: NDArray[Any]) -> None:
    least = integers.min(initial=0)
    if str(least) not in _NUMBERS:
        return
    others = integers[integers != least]
    signs = least == -1 and others.size > 0 and (others == 1).all()
    if not signs and others.min(initial=0) == 0:
        _refuse(what, integers == least, [str(least)])


def _refuse(what: str, missing: NDArray[np.bool_], spellings: list[str]) -> None:
    rows = np.flatnonzero(missing)
    listed = ", ".join(map(str, rows[:_MOST_LISTED].tolist()))
    more = f" and {len(rows) - _MOST_LISTED} more" if len(rows) > _MOST_LISTED else ""
    values = ", ".join(repr(each) if each else "no value" for each in spellings)
    raise invalid_data(
        f"{what} of row{'s' * (len(rows) > 1)} {listed}{more} (counting from 0) is missing "
        f"({values}); fill it in or remove such rows, or give keep_missing=True to keep it as a "
        "value like any other"
    )
