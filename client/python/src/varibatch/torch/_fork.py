"""Lets ranks be forked. A child cannot use a gRPC that was running when it forked."""

from __future__ import annotations

import contextlib
import gc
import os
import time
from pathlib import Path

from varibatch._client import Client
from varibatch._errors import PreconditionError, UnavailableError

_GRPC_THREADS = ("event_engine", "grpc", "lifeguard")
_SECONDS_TO_STOP = 10


def stop_grpc(client: Client) -> None:
    """Closes the client's channels, and waits while gRPC stops. The next call starts it again."""
    client.close()
    if os.environ.get("GRPC_ENABLE_FORK_SUPPORT", "0").lower() in ("1", "true"):
        return
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while _is_grpc_running():
        if time.monotonic() > deadline:
            raise PreconditionError(
                "gRPC is in use in this process, so forked ranks could not reach the server; close "
                "every other Client, stream and sampler first, or spawn the ranks",
                "GRPC_IN_USE",
            )
        gc.collect()
        time.sleep(0.05)


def blame_fork(error: UnavailableError, client: Client) -> None:
    """Raises a better error if the client was in use before this process was forked."""
    if any(set(each._channels) - {os.getpid()} for each in client._connection.replicas):
        raise UnavailableError(
            f"{error}. This process was forked while gRPC was in use, which is the likely cause; "
            "spawn the ranks, or use varibatch.lightning.attach",
            error.reason,
        ) from None


def _is_grpc_running() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # The thread has ended.
            if name.read_text().startswith(_GRPC_THREADS):
                return True
    return False
