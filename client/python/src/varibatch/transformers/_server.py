"""One local server for all of a machine's ranks."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
import threading
import weakref

from varibatch._client import Client
from varibatch._errors import Error, InvalidArgumentError
from varibatch._ranks import find_rank
from varibatch._serve import private_folder, run_server
from varibatch.transformers._ranks import failing_together, gather

_log = logging.getLogger("varibatch")
_SECONDS_BETWEEN_CHECKS = 2.0


def local_client(owner: object, *, keeps_state: bool) -> Client:
    """Rank 0 starts the server, which ends with its owner or with the process.

    With `keeps_state`, signals outlive a crash of the server.
    """
    hosts = gather(socket.gethostname())
    # Containers on several machines may have one name.
    ranks_here = min(gather(int(os.environ.get("LOCAL_WORLD_SIZE", len(hosts)))))
    if len(set(hosts)) > 1 or ranks_here < len(hosts):
        raise InvalidArgumentError(
            "this job runs on several machines, which a local server cannot serve; start "
            'varibatch-server where all can reach it, and give attach client="HOST:PORT"'
        )
    address = ""
    with failing_together():
        if len(hosts) == 1 or find_rank()[0] == 0:
            address = own_client(owner, keeps_state=keeps_state).server
    return Client(gather(address)[0], tls=False, token="")


def own_client(owner: object, *, keeps_state: bool = False) -> Client:
    """Of a server that this process starts, whatever its rank."""
    server = _KeptServer(keeps_state)
    weakref.finalize(owner, server.stop)
    return Client(server.address, tls=False, token="")


class _KeptServer:
    """A server that is started again at its address if it dies, since nobody else would."""

    def __init__(self, keeps_state: bool) -> None:
        self._process = os.getpid()
        self._lasting, self._running = contextlib.ExitStack(), contextlib.ExitStack()
        self._folder = self._lasting.enter_context(private_folder())
        # A checkpoint holds its own signals, so past rounds are of no use.
        self._flags = {
            "state_dir": self._folder / "state" if keeps_state else None,
            "max_past_rounds": 4,
        }
        self.address = self._start()
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="varibatch-server", daemon=True)
        self._keeper.start()

    def stop(self) -> None:
        if os.getpid() != self._process:  # A loader's worker, collecting garbage.
            return
        self._stopping.set()
        if threading.current_thread() is not self._keeper:
            self._keeper.join()
        self._running.close()
        self._lasting.close()

    def _start(self) -> str:
        return self._running.enter_context(run_server(self._folder, None, self._flags)).server

    def _keep(self) -> None:
        while not self._stopping.wait(_SECONDS_BETWEEN_CHECKS):
            if self._is_dead():
                _log.warning("the local server has ended; starting it again")
                self._running.close()
                try:
                    self._start()
                except Error as error:
                    _log.warning("%s", error)
        self._running.close()

    def _is_dead(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(_SECONDS_BETWEEN_CHECKS)
                probe.connect(self.address.removeprefix("unix:"))
        except OSError as error:
            # Otherwise it may only be busy.
            return isinstance(error, (ConnectionRefusedError, FileNotFoundError))
        return False
