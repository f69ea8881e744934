"""./dev bench [NAME...]: runs NAME_bench.py of this folder, or all. Fails if a target is missed."""

import argparse
import importlib
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import hardware

names = sorted(
    path.stem.removesuffix("_bench") for path in Path(__file__).parent.glob("*_bench.py")
)
parser = argparse.ArgumentParser(prog="./dev bench")
parser.add_argument("names", nargs="*", choices=names, metavar="NAME", help=", ".join(names))
chosen = parser.parse_args().names or names

sys.stdout.reconfigure(line_buffering=True)
print(hardware())
missed = 0
for name in chosen:
    benchmark = importlib.import_module(f"benchmarks.{name}_bench")
    print(f"\n## {name}\n\n{benchmark.__doc__.strip()}\n")
    with threadpool_limits(1):
        targets = benchmark.run()
    print("", *targets, sep="\n")
    missed += sum(not target.met for target in targets)
sys.exit(f"\n{missed} missed" if missed else 0)
