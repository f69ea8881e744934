"""What every experiment needs: a server, the reference client, tables and plots."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import varibatch

from .files import BIN_DIR, ROOT, Array
from .synthetic import long_tail_sizes


@dataclass
class Lab:
    client: varibatch.Client
    folder: Path
    seeds: int

    def run(self, *arguments: object) -> str:
        """Runs the `varibatch` program and returns its output."""
        command = [BIN_DIR / "varibatch", "--server", self.client.server, *arguments]
        result = subprocess.run([str(part) for part in command], capture_output=True, text=True)
        if result.returncode != 0:
            raise SystemExit(result.stderr)
        return result.stdout

    def compare(self, name: str, methods: Iterable[str], *arguments: object) -> Any:
        """Runs `varibatch compare`, keeps its report and returns its results."""
        results = self.folder / f"{name}.json"
        self.run(
            "compare",
            *arguments,
            *(f"--method={method}" for method in methods),
            f"--seeds={self.seeds}",
            f"--results={results}",
            f"--report={results.with_suffix('.html')}",
        )
        return json.loads(results.read_text())

    def draw(self, dataset: str, batch_size: int, count: int, **options: Any) -> Array:
        """The indices of `count` batches, one batch a row."""
        stream = self.client.batches(dataset, batch_size, count=count, progress=False, **options)
        return np.stack([batch.indices for batch in stream])

    def fashion_mnist(self) -> list[Array]:
        """Features and labels to train on, then to test on."""
        folder = self.folder / "fashion-mnist"
        if not (folder / "test-labels.npy").exists():
            script = ROOT / "client/examples/fashion_mnist.py"
            if subprocess.run([sys.executable, script, folder], stdout=sys.stderr).returncode != 0:
                raise SystemExit(1)
        names = ("train-features", "train-labels", "test-features", "test-labels")
        return [np.load(folder / f"{name}.npy", mmap_mode="r") for name in names]

    def figure(self, rows: int, columns: int, size: tuple[float, float]) -> tuple[Any, Any]:
        from matplotlib.figure import Figure

        figure = Figure(size, dpi=90, layout="constrained")
        return figure, figure.subplots(rows, columns)


def long_tail(features: Array, labels: Array) -> tuple[Array, Array]:
    """Keeps the first rows of each class, from all of class 0 to a hundredth of the last."""
    counts = np.bincount(labels)
    sizes = long_tail_sizes(int(counts.min()), len(counts))
    rows = np.sort(np.concatenate([np.flatnonzero(labels == c)[:n] for c, n in enumerate(sizes)]))
    return features[rows], labels[rows]


def spread(values: ArrayLike, form: str) -> str:
    array = np.asarray(values, dtype=np.float64)
    return f"{array.mean():{form}} ± {array.std(ddof=1):{form}}"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(str(cell) for cell in row), "|", flush=True)


def print_comparison(results: Any, *metrics: str) -> None:
    """Each method's final metrics over the seeds, and the recommendation."""
    rows = []
    for method in results["methods"]:
        ends = [run["curve"][-1] for run in method["runs"]]
        cells = [
            spread([end[metric] for end in ends], ".2%" if "accuracy" in metric else ".4f")
            for metric in metrics
        ]
        seconds = np.mean([end["seconds"] for end in ends])
        rate = method["learning_rate"]
        rows.append([f"`{method['name']}`", *cells, f"{rate:.2g}", f"{seconds:.2f}"])
    print_table(["method", *(m.replace("_", " ") for m in metrics), "rate", "seconds"], rows)
    print(f"\n{results['recommendation']}")
