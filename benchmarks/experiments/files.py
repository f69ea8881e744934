"""Where the programs are, and datasets as the files that they read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("VARIBATCH_BIN_DIR", ROOT / "build/bin"))


def save_task(stem: Path, *arrays: Array) -> list[object]:
    """Saves features, then labels, test features and test labels if given. Returns the flags."""
    flags: list[object] = []
    for flag, array in zip(
        ("", "--labels", "--test-features", "--test-labels"), arrays, strict=False
    ):
        path = f"{stem}{flag[1:]}.npy"
        np.save(path, array)
        flags.append(f"{flag}={path}" if flag else path)
    return flags
