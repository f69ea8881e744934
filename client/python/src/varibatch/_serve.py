"""Runs a local server for the length of a `with` block."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from varibatch._client import Client
from varibatch._connection.security import StrPath
from varibatch._errors import Error

_READY = "listening on "
# Where the wheel of ./dev wheel puts the programs.
_BUNDLED = Path(__file__).parents[1] / "_varibatch_programs/bin"


@contextlib.contextmanager
def serve(*, binary: StrPath | None = None, **flags: object) -> Iterator[Client]:
    """Starts a server on a free loopback port and yields a client of it.

    The server ends with the block, or with this process. `client.server` is its address.

    Args:
        binary: The server program. Default: varibatch-server in $VARIBATCH_BIN_DIR, else the one
            that was installed with this package, else the one on PATH.
        flags: The server's flags. `threads=2, state_dir="d"` is `--threads 2 --state-dir d`.
    """
    command = [_find_server(binary)]
    for name, value in {"listen": "127.0.0.1:0", **flags}.items():
        if value is not None:
            command.append(f"--{name.replace('_', '-')}={value}")
    # Those variables describe some other server, or this process as its client.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("VARIBATCH_")}
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        # A session of its own keeps a notebook's interrupt from reaching the server.
        server = stack.enter_context(
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                text=True,
                start_new_session=True,
            )
        )
        stack.callback(_stop, server)
        # The pipe closes when this process ends, even by SIGKILL.
        guard = stack.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", f"read -r _; kill {server.pid}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )
        stack.callback(guard.kill)
        assert server.stdout is not None
        line = server.stdout.readline()
        if not line.startswith(_READY):
            _stop(server)
            log.seek(0)
            raise Error(f"the server did not start: {log.read().strip()}", "SERVER_FAILED")
        address = line.removeprefix(_READY).strip()
        yield stack.enter_context(Client(address, tls=False, token=""))


def _find_server(binary: StrPath | None) -> str:
    folders = os.environ.get("VARIBATCH_BIN_DIR"), str(_BUNDLED), os.environ.get("PATH")
    name = os.fspath(binary or "varibatch-server")
    if found := shutil.which(name, path=os.pathsep.join(filter(None, folders))):
        return found
    remedy = (
        "check that binary= names an executable file, such as ./dev build writes"
        if binary
        else "this installation has only the client. Install the wheel that ./dev wheel writes "
        "(Linux on x86-64), name the folder of a built server in VARIBATCH_BIN_DIR or on PATH, or "
        "connect to a running server with varibatch.Client(address)"
    )
    raise Error(f"cannot find {name}; {remedy}", "SERVER_FAILED")


def _stop(server: subprocess.Popen[str]) -> None:
    server.terminate()
    try:
        server.wait(10)
    except subprocess.TimeoutExpired:
        server.kill()
