"""Keeps a curriculum in its checkpoint's folder, with the features that the policy gave."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from varibatch._errors import InvalidArgumentError, PlanChangedError

_VERSION = 1
_STATE_FILE, _FEATURES_FILE = "varibatch_curriculum.json", "varibatch_features.npy"


class Saved(NamedTuple):
    curriculum: dict[str, Any]
    prompts: str
    """Their digest."""
    last_rows: list[int]
    """Of the last generation, which the trainer repeats if it resumes within it."""
    features: Any
    """None unless they are the policy's."""


def write(folder: Path, saved: Saved) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if saved.features is not None:
        np.save(folder / _FEATURES_FILE, saved.features)
    state = {"version": _VERSION, **saved._asdict(), "features": saved.features is not None}
    (folder / _STATE_FILE).write_text(json.dumps(state), encoding="utf-8")


def read(folder: Path, prompts: str, may_change: bool) -> Saved | None:
    if folder.is_dir() and not (folder / _STATE_FILE).exists():
        if may_change:
            return None
        raise PlanChangedError(
            f"{folder} has no {_STATE_FILE}, so what its run learnt of the prompts is unknown; "
            "restore the file, or give attach allow_plan_change=True to begin learning here",
            "PLAN_CHANGED",
        )
    try:
        state = json.loads((folder / _STATE_FILE).read_text(encoding="utf-8"))
        if (version := state.pop("version")) != _VERSION:
            raise ValueError(f"it has version {version}, which needs a newer varibatch")
        features = np.load(folder / _FEATURES_FILE) if state.pop("features") else None
        saved = Saved(**state, features=features)
    except (OSError, EOFError, KeyError, TypeError, ValueError) as error:
        raise InvalidArgumentError(
            f"{folder} is no whole checkpoint ({error}); resume from another"
        ) from None
    if saved.prompts == prompts:
        return saved
    if not may_change:
        raise PlanChangedError(
            f"{folder} was saved with other prompts, or in another order; restore them. If you "
            "only added prompts at the end, give attach allow_plan_change=True",
            "PLAN_CHANGED",
        )
    return saved._replace(features=None)
