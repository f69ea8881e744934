"""Lets pip install the repository's root, by running ./dev wheel (PEP 517)."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import NoReturn

_CLIENT_ALONE = 'for the client alone, add "#subdirectory=client/python" to the URL'
# They would send the toolchain's own packages to where the user wants Varibatch.
_PLACES = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_REQUIRE_VIRTUALENV")
# They name this backend, and ./dev wheel runs a pip that needs another.
_HOOKS = ("_PYPROJECT_HOOKS_", "PEP517_")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if (machine := f"{platform.system()} on {platform.machine()}") != "Linux on x86_64":
        raise SystemExit(f"Varibatch builds on Linux on x86_64, not {machine}; {_CLIENT_ALONE}")
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        raise SystemExit(f"Varibatch needs micromamba, mamba or conda on PATH; {_CLIENT_ALONE}")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_PLACES + _HOOKS)
    }
    built = subprocess.run(["./dev", "wheel"], env=environment, stdout=subprocess.PIPE, text=True)
    if built.returncode:
        raise SystemExit("Varibatch could not be built; the reason is above")
    return Path(shutil.copy(built.stdout.splitlines()[-1], wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> NoReturn:
    raise SystemExit("Varibatch has no source archive; build a wheel, or install from its git URL")
