"""How ./dev sets up the toolchain, against stand-ins for conda."""

import os
import re
import shutil

import pytest

from tests.support.server import ROOT, run

# Miniconda asks about each configured channel, whatever an environment file says.
MINICONDA = """
if [[ " $* " != *" --override-channels "* ]]; then
  echo "Do you accept the terms of the default channels?"
  read -r _ || exit 1
fi
printf '%s\\n' "$@" >arguments
mkdir -p .env/build/{bin,conda-meta}
ln -sf "$(type -P true)" .env/build/bin/python
"""


@pytest.fixture
def set_up(tmp_path):
    """set_up(conda=SCRIPT) runs a fresh copy of ./dev, with an input that never answers."""
    for name in ("dev", "environment.yml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "requirements", tmp_path / "requirements")
    (tmp_path / "proto").mkdir()
    (tmp_path / "client/python/src/varibatch/v1").mkdir(parents=True)
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("bash", "cmp", "cp", "dirname", "flock", "ln", "mkdir", "realpath", "sed", "true"):
        (tools / name).symlink_to(shutil.which(name))
    keyboard, unused = os.pipe()

    def command(**scripts):
        for name, script in scripts.items():
            (tools / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (tools / name).chmod(0o755)
        options = {"cwd": tmp_path, "stdin": keyboard, "check": False, "timeout": 30}
        return run(tmp_path / "dev", "stubs", env={"PATH": str(tools)}, **options)

    yield command
    os.close(keyboard)
    os.close(unused)


@pytest.mark.parametrize("tool", ["conda", "mamba", "micromamba"])
def test_it_asks_only_conda_forge_for_every_package(set_up, tmp_path, tool):
    packages = re.findall(r"- (\S+=\S+)", (ROOT / "environment.yml").read_text())
    flags = ["--yes", "--prefix", str(tmp_path / ".env/build"), "--override-channels"]
    flags += ["--channel", "conda-forge"]
    result = set_up(**{tool: MINICONDA})
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "arguments").read_text().split() == ["create", *flags, *packages]
    with (tmp_path / "environment.yml").open("a") as file:
        file.write("  # A comment.\n  - added=1  # Another.\n")
    assert set_up().returncode == 0
    assert (tmp_path / "arguments").read_text().split() == ["install", *flags, *packages, "added=1"]


def test_a_question_is_shown_and_not_waited_for(set_up, tmp_path):
    result = set_up(conda="echo 'Do you accept?'; read -r _")
    assert result.returncode == 1
    assert "Do you accept?\ndev: conda could not install environment.yml" in result.stderr
    assert not list(tmp_path.glob(".env/build/.installed-*"))


def test_a_silent_failure_is_named(set_up):
    result = set_up(
        conda="mkdir -p .env/build/bin; cp tools/fail .env/build/bin/python", fail="exit 7"
    )
    assert result.returncode == 1
    assert "requirements/build.txt failed with status 7" in result.stderr


def test_it_says_what_to_install_first(set_up):
    result = set_up()
    assert result.returncode == 1
    assert "needs micromamba, mamba or conda on PATH" in result.stderr
