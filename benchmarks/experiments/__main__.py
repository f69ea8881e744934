"""Reruns the experiments of docs/experiments.md. Prints their tables and saves their plots."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import varibatch

from . import embeddings, marginals, pixels, quadrature, timing, topics, variance
from .files import BIN_DIR
from .lab import Lab

EXPERIMENTS = {
    "marginals": marginals.run,
    "topics": topics.run,
    "embeddings": embeddings.run,
    "timing": timing.run,
    "variance": variance.run,
    "quadrature": quadrature.run,
    "balanced": pixels.run_balanced,
    "long-tail": pixels.run_long_tail,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXPERIMENTS)}")
    parser.add_argument("--output", type=Path, default=BIN_DIR.parent / "experiments")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--features", type=Path, help="run `embeddings` on your own features")
    parser.add_argument("--labels", type=Path, help="their labels")
    args = parser.parse_args()
    if unknown := set(args.names) - set(EXPERIMENTS):
        parser.error(f"no experiment is named {min(unknown)}; choose from {', '.join(EXPERIMENTS)}")
    if (args.features is None) != (args.labels is None):
        parser.error("give both --features and --labels")
    if args.seeds < 2:
        parser.error("a spread needs --seeds of 2 or more")
    args.output.mkdir(parents=True, exist_ok=True)

    with varibatch.serve(threads=1) as client:
        lab = Lab(client, args.output, args.seeds)
        if args.features:
            embeddings.compare_label_weights(lab, "own", [args.features, "--labels", args.labels])
        for name in args.names or ([] if args.features else EXPERIMENTS):
            print(f"\n## {name}", flush=True)
            started = time.monotonic()
            EXPERIMENTS[name](lab)
            print(f"\n({time.monotonic() - started:.0f} s)")
    print(f"\nPlots and reports are in {args.output}")


if __name__ == "__main__":
    main()
