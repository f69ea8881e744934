"""Files for the `varibatch` program, and its output."""

import json
import subprocess

import numpy as np

from tests.support.server import BIN_DIR, environment, run

PROGRAM = BIN_DIR / "varibatch"


def save(folder, **arrays):
    """Writes NAME.npy for each keyword, and returns the paths in order."""
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [folder / f"{name}.npy" for name in arrays]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def cli_at(server, *arguments, **options):
    return run(PROGRAM, *arguments, "--server", server.address, **options)


def start(*arguments, stderr=subprocess.PIPE):
    """The program, running in the background."""
    command = [str(part) for part in (PROGRAM, *arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, env=environment(), text=True
    )


def assert_refused(result, *causes):
    assert result.returncode in (1, 2), result.stderr
    for cause in causes:
        assert cause in result.stderr
