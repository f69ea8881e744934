"""One local server for all of a machine's ranks."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import socket
import tempfile
import threading
import weakref

from varibatch._client import Client
from varibatch._errors import Error, InvalidArgumentError
from varibatch._ranks import find_rank
from varibatch._serve import serve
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
    server = _KeptServer(tempfile.mkdtemp(prefix="varibatch-") if keeps_state else None)
    weakref.finalize(owner, server.stop)
    return Client(server.address, tls=False, token="")


class _KeptServer:
    """A server that is started again on its port if it dies, since nobody else would."""

    def __init__(self, state_dir: str | None) -> None:
        self._state_dir = state_dir
        self._process = os.getpid()
        self._running = contextlib.ExitStack()
        self.address = self._running.enter_context(serve(state_dir=state_dir)).server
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
        if self._state_dir is not None:
            shutil.rmtree(self._state_dir, ignore_errors=True)

    def _keep(self) -> None:
        while not self._stopping.wait(_SECONDS_BETWEEN_CHECKS):
            if self._is_dead():
                _log.warning("the local server has ended; starting it again")
                self._running.close()
                try:
                    self._running.enter_context(
                        serve(listen=self.address, state_dir=self._state_dir)
                    )
                except Error as error:
                    _log.warning("%s", error)
        self._running.close()

    def _is_dead(self) -> bool:
        host, _, port = self.address.rpartition(":")
        try:
            socket.create_connection((host, int(port)), _SECONDS_BETWEEN_CHECKS).close()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)  # Otherwise it may only be busy.
        return False
