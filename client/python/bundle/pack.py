"""Packs the Python client and the built programs into one manylinux wheel. See ./dev wheel."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from audit import PLATFORM, faults
from licences import copy_licences
from packaging.licenses import canonicalize_license_expression

HERE = Path(__file__).resolve().parent
PACKAGE = "_varibatch_programs"
COMMANDS = f"""\
[console_scripts]
varibatch = {PACKAGE}:client
varibatch-server = {PACKAGE}:server
"""


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stdout}{result.stderr}failed: {' '.join(map(str, command))}")
    return result.stdout


def python(*arguments: str | Path) -> str:
    return run(sys.executable, "-I", "-m", *arguments)


def unpack_client(scratch: Path) -> Path:
    """Builds the pure wheel, and returns the folder of its content."""
    # From a copy, because setuptools packs whatever an earlier build has left.
    leftovers = shutil.ignore_patterns("build", "*.egg-info", "__pycache__")
    source = shutil.copytree(HERE.parent, scratch / "source", ignore=leftovers)
    python("pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", scratch, source)
    python("wheel", "unpack", "--dest", scratch / "content", *scratch.glob("*.whl"))
    [content] = (scratch / "content").iterdir()
    return content


def add_programs(build: Path, toolchain: Path, package: Path) -> list[str]:
    """Returns the names of the libraries that came with them."""
    cmake = toolchain / "bin/cmake"
    run(cmake, "--install", build, "--component=programs", "--strip", "--prefix", package)
    shutil.rmtree(package / "share")
    # A wheel holds no links, so each library takes the name by which it is loaded.
    for link in [path for path in package.glob("lib/varibatch/*") if path.is_symlink()]:
        link.resolve().replace(link)
    libraries = list(package.glob("lib/varibatch/*"))
    for path in (*package.glob("bin/*"), *libraries):
        forget_prefix(path, toolchain)
    shutil.copyfile(HERE / "launcher.py", package / "__init__.py")
    return [path.name for path in libraries]


def forget_prefix(binary: Path, toolchain: Path) -> None:
    """Points the paths that conda wrote into a library at nothing.

    OpenSSL would otherwise take its configuration, and the code that it names, from whoever owns
    the toolchain's path on the user's machine. The length is kept, so that no offset moves.
    """
    prefix = os.fsencode(toolchain)
    nowhere = b"/nonexistent".ljust(len(prefix), b"/")[: len(prefix)]
    binary.write_bytes(binary.read_bytes().replace(prefix, nowhere))


def describe(dist_info: Path, expressions: set[str]) -> None:
    """Declares the platform, the commands and every licence."""
    (dist_info / "entry_points.txt").write_text(COMMANDS)
    (dist_info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: varibatch\nRoot-Is-Purelib: false\n"
        f"Tag: py3-none-{PLATFORM}\n"
    )
    with (dist_info / "top_level.txt").open("a") as names:
        names.write(f"{PACKAGE}\n")
    licences = dist_info / "licenses"
    files = sorted(path for path in licences.glob("bundled/**/*") if path.is_file())
    fields = "".join(f"License-File: {path.relative_to(licences)}\n" for path in files)
    metadata = dist_info / "METADATA"
    text = metadata.read_text().replace("License-File:", f"{fields}License-File:", 1)
    every = " AND ".join(f"({each})" if " " in each else each for each in sorted(expressions))
    expression = f"License-Expression: {canonicalize_license_expression(every)}"
    metadata.write_text(text.replace("License-Expression: Apache-2.0", expression, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", type=Path, help="the conda environment of the build")
    parser.add_argument("build", type=Path, help="CMake's build folder")
    parser.add_argument("destination", type=Path, help="the folder for the wheel")
    arguments = parser.parse_args()
    toolchain = arguments.toolchain.resolve()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        content = unpack_client(scratch)
        [dist_info] = content.glob("*.dist-info")
        libraries = add_programs(arguments.build, toolchain, content / PACKAGE)
        describe(dist_info, copy_licences(toolchain, libraries, dist_info / "licenses/bundled"))
        python("wheel", "pack", "--dest-dir", scratch, content)
        [wheel] = scratch.glob("*manylinux*.whl")
        report = json.loads(python("auditwheel", "show", "--json", wheel))
        if found := faults(report, libraries, wheel.stat().st_size):
            sys.exit("\n".join([f"{wheel.name} was not written:", *found]))
        arguments.destination.mkdir(parents=True, exist_ok=True)
        print(shutil.move(wheel, arguments.destination / wheel.name))


if __name__ == "__main__":
    main()
