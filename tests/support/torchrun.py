"""Launches data-parallel jobs on loopback."""

import socket
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.support.server import ROOT

TRAINERS_PYTHON = Path(sys.executable) if find_spec("torch") else ROOT / ".env/trainers/bin/python"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}


def torchrun(world_size, *command):
    """The command line. Run it with LOOPBACK in its environment."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--nproc-per-node={world_size}", "--master-addr=127.0.0.1", f"--master-port={port}"
    return [
        str(part) for part in (TRAINERS_PYTHON, "-m", "torch.distributed.run", *flags, *command)
    ]
