"""Python environments outside the checkout. Each function returns the interpreter."""

import shutil
import sys
import tomllib

import pytest

from tests.support.server import ROOT, run


def pip(python, *arguments):
    run(python, "-I", "-m", "pip", *arguments, timeout=280)


def new_environment(folder, *packages):
    run(sys.executable, "-m", "venv", folder)
    pip(folder / "bin/python", "install", *packages)
    return folder / "bin/python"


def oldest_environment(folder, *packages):
    """With the oldest Python and libraries that the client declares."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba to install an old Python")
    project = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]
    python = project["requires-python"].replace(">=", "python=")
    libraries = [dependency.replace(">=", "==") for dependency in project["dependencies"]]
    create = "micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge"
    run(*create, "--prefix", folder, python, "pip", timeout=280)
    pip(folder / "bin/python", "install", "--only-binary=:all:", *packages, *libraries)
    return folder / "bin/python"
