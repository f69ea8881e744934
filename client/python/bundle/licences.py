"""Finds the licences of bundled libraries in the conda packages that they came from.

As a script, it adds them to the programs that are installed under a prefix.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

# Compiled into the programs, so no file of theirs shows that they are there.
HEADER_ONLY = ("cli11", "eigen", "nlohmann_json")
# GCC's libraries come with their exception to the GPL, but not with the GPL. The linker does.
GPL_3 = ("ld_impl_linux-64", "COPYING3")
# libgrpc comes without gRPC's notice. Its Go library has the same one.
GRPC_NOTICE = ("grpcurl", "license-files/google.golang.org/grpc/NOTICE.txt")
# These licences ask that users be told where the source is.
COPYLEFT = re.compile("GPL|MPL")


def copy_licences(toolchain: Path, libraries: Collection[str], folder: Path) -> set[str]:
    """Writes each package's licences and notices to folder/PACKAGE, and lists them in INDEX.txt.

    Returns their SPDX expressions.
    """
    records = [json.loads(path.read_text()) for path in toolchain.glob("conda-meta/*.json")]
    packages = {record["name"]: record for record in records}
    owners = {file: record["name"] for record in records for file in record["files"]}
    if strays := sorted(name for name in libraries if f"lib/{name}" not in owners):
        raise SystemExit(
            f"no package in {toolchain} holds {', '.join(strays)}, so the licence is unknown; "
            "link only with the libraries of environment.yml"
        )
    index = ["The programs come with these packages, as conda-forge built them.\n"]
    names = sorted({*HEADER_ONLY, *(owners[f"lib/{library}"] for library in libraries)})
    for name in names:
        package = packages[name]
        files = _licence_files(toolchain, package)
        if package["license"].startswith("GPL-3.0"):
            holder, file = GPL_3
            files[file] = _licence_files(toolchain, packages[holder])[file]
        if name == "libgrpc":
            holder, file = GRPC_NOTICE
            files["NOTICE.txt"] = _licence_files(toolchain, packages[holder])[file]
        for file, source in files.items():
            (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name / file)
        index.append(f"{name} {package['version']} {package['build']}: {package['license']}")
        if COPYLEFT.search(package["license"]):
            index += _sources(package)
    (folder / "INDEX.txt").write_text("\n".join(index) + "\n")
    return {packages[name]["license"] for name in names}


def _sources(package: dict[str, Any]) -> list[str]:
    """Lines that say where its source and the recipe that built it are."""
    info = Path(package["extracted_package_dir"], "info")
    recipe = next(
        filter(Path.exists, (info / f"recipe/{x}.yaml" for x in ("rendered_recipe", "meta")))
    )
    source = re.findall(r"(?ms)^\s*source:.*?(https?://\S+)", recipe.read_text())[0]
    extra = json.loads((info / "about.json").read_text())["extra"]
    return [f"  source: {source}", f"  recipe and patches: {extra['remote_url']} at {extra['sha']}"]


def _licence_files(toolchain: Path, package: dict[str, Any]) -> dict[str, Path]:
    cached = Path(package["extracted_package_dir"], "info/licenses")
    files = {str(path.relative_to(cached)): path for path in cached.rglob("*") if path.is_file()}
    for file in package["files"]:
        if re.match(r"share/licenses/|share/doc/.*/NOTICE", file):
            files[Path(file).name] = toolchain / file
    if not files:
        raise SystemExit(
            f"the licence of {package['name']} is not in {cached}; if conda's package cache was "
            f"cleaned, delete {toolchain} and run ./dev again"
        )
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolchain", type=Path, help="the conda environment of the build")
    parser.add_argument("prefix", type=Path, help="where the programs are installed")
    arguments = parser.parse_args()
    libraries = [path.name for path in (arguments.prefix / "lib/varibatch").iterdir()]
    copy_licences(arguments.toolchain, libraries, arguments.prefix / "share/varibatch/licenses")


if __name__ == "__main__":
    main()
