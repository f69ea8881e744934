"""One local server for all of a machine's ranks."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
import threading
import weakref
from pathlib import Path

from varibatch._client import Client
from varibatch._errors import Error, InvalidArgumentError
from varibatch._serve import serve
from varibatch.torch._ranks import find_rank
from varibatch.transformers._ranks import failing_together, gather

_log = logging.getLogger("varibatch")
_SECONDS_BETWEEN_CHECKS = 2.0


def local_client(owner: object, state_dir: Path | None = None) -> Client:
    """Rank 0 starts the server, which ends with its last owner or with the process."""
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
            lease = _leases[owner] = _lease_on(state_dir.resolve() if state_dir else None)
            address = lease.address
    return Client(gather(address)[0], tls=False, token="")


class _Lease:
    def __init__(self, state_dir: Path | None) -> None:
        server = _KeptServer(state_dir)
        self.address, self.state_dir = server.address, state_dir
        weakref.finalize(self, server.stop)


_leases: weakref.WeakKeyDictionary[object, _Lease] = weakref.WeakKeyDictionary()


def _lease_on(state_dir: Path | None) -> _Lease:
    """Only one server can hold a state directory, so trainers that have the same share it."""
    for lease in list(_leases.values()):
        if state_dir is not None and lease.state_dir == state_dir:
            return lease
    return _Lease(state_dir)


class _KeptServer:
    """A server that is started again on its port if it dies, since nobody else would."""

    def __init__(self, state_dir: Path | None) -> None:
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
