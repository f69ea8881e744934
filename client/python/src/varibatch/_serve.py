"""Runs a local server for the length of a `with` block."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from varibatch._client import Client
from varibatch._connection.security import StrPath
from varibatch._errors import Error

_READY = "listening on "
# Where the wheel of ./dev wheel puts the programs.
_BUNDLED = Path(__file__).parents[1] / "_varibatch_programs/bin"
# A socket's path has at most 107 bytes.
_LONGEST_FOLDER = 70
# The ends of pipes that only this process may hold.
_lifelines: set[int] = set()


@contextlib.contextmanager
def serve(*, binary: StrPath | None = None, **flags: object) -> Iterator[Client]:
    """Starts a server on a socket that only this user can reach, and yields a client of it.

    The server ends with the block, or with this process. `client.server` is its address.

    Args:
        binary: The server program. Default: varibatch-server in $VARIBATCH_BIN_DIR, else the one
            that was installed with this package, else the one on PATH.
        flags: The server's flags. `threads=2, state_dir="d"` is `--threads 2 --state-dir d`.
    """
    with private_folder() as folder, run_server(folder, binary, flags) as client:
        yield client


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """It goes with the block or with this process."""
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    folder = tempfile.mkdtemp(prefix="varibatch-", dir=None if is_short else "/tmp")
    with _when_this_process_ends('sleep 2; rm -rf "$0"', folder):
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def run_server(
    folder: Path, binary: StrPath | None, flags: Mapping[str, object]
) -> Iterator[Client]:
    """Unless the flags say otherwise, it listens in that folder."""
    command = [_find_server(binary)]
    given = {name: value for name, value in flags.items() if value is not None}
    for name, value in {"listen": f"unix:{folder / 'socket'}", **given}.items():
        flag = f"--{name.replace('_', '-')}"
        command += [flag, ""] if value == "" else [f"{flag}={value}"]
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
        stack.enter_context(_when_this_process_ends('kill "$0"', str(server.pid)))
        assert server.stdout is not None
        line = server.stdout.readline()
        if not line.startswith(_READY):
            _stop(server)
            log.seek(0)
            raise Error(f"the server did not start: {log.read().strip()}", "SERVER_FAILED")
        address = line.removeprefix(_READY).strip()
        yield stack.enter_context(Client(address, tls=False, token=""))


@contextlib.contextmanager
def _when_this_process_ends(script: str, argument: str) -> Iterator[None]:
    """Runs a shell's script if that happens within the block, even by SIGKILL."""
    waited_on, lifeline = os.pipe()
    _lifelines.add(lifeline)
    guard = subprocess.Popen(
        ["/bin/sh", "-c", f"read -r _; {script}", argument],
        stdin=waited_on,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(waited_on)
    try:
        yield
    finally:
        if lifeline in _lifelines:
            guard.kill()
            guard.wait()
            _lifelines.remove(lifeline)
            os.close(lifeline)


def _let_go_of_lifelines() -> None:
    while _lifelines:
        os.close(_lifelines.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_of_lifelines)


def _find_server(binary: StrPath | None) -> str:
    folders = os.environ.get("VARIBATCH_BIN_DIR"), str(_BUNDLED), os.environ.get("PATH")
    name = os.fspath(binary or "varibatch-server")
    if found := shutil.which(name, path=os.pathsep.join(filter(None, folders))):
        return found
    remedy = (
        "check that binary= names an executable file, such as ./dev build writes"
        if binary
        else "this installation has only the client. Install the repository's root with pip "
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
