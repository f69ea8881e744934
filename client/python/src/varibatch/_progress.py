"""A one-line progress bar for terminals and notebooks."""

from __future__ import annotations

import sys
import time

_WIDTH = 30
_SECONDS_BETWEEN_DRAWS = 0.2


class ProgressBar:
    """Draws on stderr. `show=None` draws only where a person watches, and only for slow work."""

    def __init__(self, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._next_draw = 0.0 if show else time.monotonic() + _SECONDS_BETWEEN_DRAWS
        self._length = 0

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        if self._length:
            print("\r" + " " * self._length + "\r", end="", file=sys.stderr, flush=True)

    def update(self, stage: str, fraction: float) -> None:
        if not self._show or time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _SECONDS_BETWEEN_DRAWS
        line = f"{stage} [{'#' * round(_WIDTH * fraction):{_WIDTH}}] {fraction:4.0%}"
        self._length = max(self._length, len(line))
        print("\r" + line.ljust(self._length), end="", file=sys.stderr, flush=True)
