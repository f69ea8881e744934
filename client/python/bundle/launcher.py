"""The commands of the wheel that holds the programs, where this is _varibatch_programs.

It is outside the package varibatch so that a command does not wait for NumPy and gRPC to load.
"""

import os
import signal
import sys
from typing import NoReturn


def client() -> NoReturn:
    _become("varibatch")


def server() -> NoReturn:
    _become("varibatch-server")


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", name), [name, *sys.argv[1:]])
