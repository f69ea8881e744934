"""Compares samplers on generated imbalanced data, by SGD and by SVI, or on a file of yours.

Each comparison starts a server, streams its batches over gRPC and writes a report in build/demo.
Arguments after FILE, such as --labels, go to `varibatch compare`.
"""

from __future__ import annotations

import argparse
import os
import subprocess
from pathlib import Path

from . import synthetic
from .files import BIN_DIR, save_task


def compare(heading: str, report: Path, *arguments: object) -> None:
    print(f"\n== {heading} ==", flush=True)
    command = [BIN_DIR / "varibatch", "compare", *arguments]
    if not any(str(argument).startswith("--report") for argument in arguments):
        command += ["--report", report]
    # With no server named, the command starts its own.
    environment = {name: value for name, value in os.environ.items() if name != "VARIBATCH_SERVER"}
    status = subprocess.run([str(part) for part in command], env=environment).returncode
    if status != 0:
        raise SystemExit(status)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--output", type=Path, default=BIN_DIR.parent / "demo", metavar="FOLDER")
    parser.add_argument("file", nargs="?", metavar="FILE", help="a feature matrix")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="as for varibatch compare")
    args = parser.parse_args()
    folder = args.output
    folder.mkdir(parents=True, exist_ok=True)
    if args.file:
        compare(args.file, folder / "report.html", args.file, *args.flags)
        return

    documents, _ = synthetic.topic_corpus(seed=0)
    vocabulary = folder / "vocabulary.txt"
    vocabulary.write_text("\n".join(synthetic.VOCABULARY))
    compare(
        "SVI: five topics, two of them rare",
        folder / "svi.html",
        *save_task(folder / "documents", documents),
        *("--model=lda", "--topics=5", "--batch-size=10", "--steps=300"),
        f"--vocabulary={vocabulary}",
    )
    compare(
        "SGD: ten classes, the largest 100 times the smallest",
        folder / "sgd.html",
        *save_task(folder / "long-tail", *synthetic.long_tail_classes(seed=0)),
        *("--batch-size=50", "--steps=300"),
    )


if __name__ == "__main__":
    main()
