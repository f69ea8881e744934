"""Runs libFuzzer on all targets at once. ./dev fuzz builds them first."""

import argparse
import subprocess
import sys

from tests.robustness.fuzz.seeds import FINDINGS, TARGETS, write_corpus
from tests.support.server import ROOT

BUILD = ROOT / "build/fuzz"

parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
parser.add_argument("--seconds", type=int, default=600)
arguments = parser.parse_args()
if unknown := set(arguments.targets) - set(TARGETS):
    parser.error(f"there is no target {unknown.pop()}")

FINDINGS.mkdir(exist_ok=True)
runs = {}
for target in arguments.targets or TARGETS:
    corpus = BUILD / "corpus" / target
    write_corpus(target, corpus)
    flags = [f"-max_total_time={arguments.seconds}", "-timeout=60", "-report_slow_units=60"]
    command = [
        BUILD / f"bin/fuzz-{target}",
        *flags,
        f"-artifact_prefix={FINDINGS}/{target}-",
        corpus,
    ]
    with (BUILD / f"{target}.log").open("w") as log:
        runs[target] = subprocess.Popen(command, stderr=log)

for target, process in runs.items():
    log = BUILD / f"{target}.log"
    failed = process.wait() != 0
    print(f"{target}:", f"FAILED, see {log}" if failed else log.read_text().splitlines()[-1])
sys.exit(any(process.returncode for process in runs.values()))
