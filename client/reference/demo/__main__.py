"""Runs `varibatch demo`, or with FILE `varibatch compare`, and writes a report in build/demo.

Arguments after FILE, such as --labels, go to `varibatch compare`.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .files import BIN_DIR


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--output", type=Path, default=BIN_DIR.parent / "demo", metavar="FOLDER")
    parser.add_argument("file", nargs="?", metavar="FILE", help="a feature matrix")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="as for varibatch compare")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    command = ["compare", args.file, *args.flags] if args.file else ["demo"]
    if not any(flag.startswith("--report") for flag in args.flags):
        command += ["--report", str(args.output / "report.html")]
    # With no server named, the command starts its own.
    os.environ.pop("VARIBATCH_SERVER", None)
    os.execv(BIN_DIR / "varibatch", ["varibatch", *command])


if __name__ == "__main__":
    main()
