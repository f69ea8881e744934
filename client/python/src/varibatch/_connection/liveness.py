"""Tells a server that is working from one that is away.

Waits are counted in small steps and not by a clock, so that the time which this process spends
suspended, or with another thread holding the interpreter, counts as one step.
"""

from __future__ import annotations

import threading
from typing import Any, Callable

import grpc

_STEP = 0.1
_CHECK_AFTER = 1.0
# A health check needs time to be sent and answered.
_LEAST_PATIENCE_WITH_CHECKS = 3.0
_last_wait = threading.local()

StartCheck = Callable[[], "grpc.Future[Any]"]


class Silence(Exception):
    """A replica gave no sign of life for as long as it was allowed."""


def wait_until(
    arrives_within: Callable[[float], bool], patience: float, check: StartCheck | None = None
) -> None:
    """Raises Silence after `patience` seconds. Any answer to a health `check` renews them."""
    if check is not None:
        patience = max(patience, _LEAST_PATIENCE_WITH_CHECKS)
    asked = None
    _last_wait.silence = 0.0
    try:
        while not arrives_within(_STEP):
            _last_wait.silence += _STEP
            if asked is not None and asked.done():
                # A proxy that refuses the check says nothing against the server.
                if asked.code() != grpc.StatusCode.UNAVAILABLE:  # type: ignore[attr-defined]
                    _last_wait.silence = 0.0
                asked = None
            if _last_wait.silence >= patience:
                raise Silence
            if check is not None and asked is None and _last_wait.silence >= _CHECK_AFTER:
                asked = check()
    finally:
        if asked is not None:
            asked.cancel()


def take_last_silence() -> float:
    """The seconds without a sign of life that this thread's last wait ended with."""
    return float(vars(_last_wait).pop("silence", 0.0))


def ends_within(call: grpc.Future[Any], seconds: float) -> bool:
    try:
        call.exception(seconds)
    except grpc.FutureTimeoutError:
        return False
    return True
