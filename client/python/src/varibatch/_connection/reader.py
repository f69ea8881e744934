"""Reads a server stream ahead on a thread, which also lets a wait for it time out."""

from __future__ import annotations

import contextlib
import os
import queue
import threading
import weakref
from typing import Any

from varibatch._connection.liveness import StartCheck, wait_until


class Reader:
    """Stays at most two messages ahead. Dropping it cancels the call."""

    def __init__(self, call: Any) -> None:
        self._arrived: queue.Queue[Any] = queue.Queue(maxsize=1)
        closed = threading.Event()
        threading.Thread(
            target=_read, args=(call, self._arrived, closed), name="varibatch", daemon=True
        ).start()
        self.close = weakref.finalize(self, _cancel, call, self._arrived, closed, os.getpid())

    def next(self, patience: float, check: StartCheck | None = None) -> Any:
        """The next message, or None after the last. Raises what the call raised."""
        taken: list[Any] = []

        def take(seconds: float) -> bool:
            with contextlib.suppress(queue.Empty):
                taken.append(self._arrived.get(timeout=seconds))
            return bool(taken)

        wait_until(take, patience, check)
        if isinstance(taken[0], Exception):
            raise taken.pop()
        return taken[0]

    def rest(self, patience: float, check: StartCheck) -> list[Any]:
        try:
            return list(iter(lambda: self.next(patience, check), None))
        finally:
            self.close()


def _read(call: Any, arrived: queue.Queue[Any], closed: threading.Event) -> None:
    ending = None
    try:
        for message in call:
            if closed.is_set():
                return
            arrived.put(message)
    except Exception as error:
        ending = error
    if not closed.is_set():
        arrived.put(ending)


def _cancel(call: Any, arrived: queue.Queue[Any], closed: threading.Event, owner: int) -> None:
    if os.getpid() != owner:
        return  # A forked child must leave its parent's call alone.
    closed.set()
    call.cancel()
    with contextlib.suppress(queue.Empty):
        arrived.get_nowait()  # Makes room for the one message that the thread may still put.
