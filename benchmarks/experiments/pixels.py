"""Training on Fashion-MNIST's pixels: as they are, and cut to a long tail."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from .files import save_task
from .lab import Lab, long_tail, print_comparison, print_table, spread


def run_balanced(lab: Lab) -> None:
    files = save_task(lab.folder / "task", *lab.fashion_mnist())
    methods = ["uniform --batch-size 200", "herded_epochs", "herded_epochs --feedback"]
    for name, more_methods, flags in (
        ("softmax-uncentered", ["uniform --batch-size 400"], ["--uncentered", "--learning-rate=8"]),
        ("softmax", ["uniform --batch-size 400", "poisson_disk"], ["--learning-rate=16"]),
        ("mlp", [], ["--model=mlp", "--learning-rate=2"]),
    ):
        flags += ["--batch-size=100", "--steps=1800", "--metric=train_loss"]
        print(f"\n{name}:")
        results = lab.compare(f"balanced-{name}", methods + more_methods, *files, *flags)
        print_comparison(results, "train_loss", "test_loss", "test_accuracy")


def run_long_tail(lab: Lab) -> None:
    features, labels, *test = lab.fashion_mnist()
    train = long_tail(features, labels)
    files = save_task(lab.folder / "task", *train, *test)
    tailed_files = save_task(lab.folder / "tailed-task", *train, *long_tail(*test))
    methods = (
        "herded_epochs",
        "herded_epochs --target balanced",
        "herded_epochs --target flat",
        "poisson_disk",
        "poisson_disk --center --label-weight 0.5",
        "kdpp --center --label-weight 0.5",
    )
    for model in ("softmax", "mlp"):
        flags = (f"--model={model}", "--batch-size=50", "--steps=600")
        print(f"\n{model}:")
        results = lab.compare(f"long-tail-{model}", methods, *files, *flags, "--learning-rate=4")
        print_comparison(results, "test_balanced_accuracy")
        rows = [
            [
                f"`{method['name']}`",
                spread(_accuracies(lab, method, [*tailed_files, *flags]), ".2%"),
            ]
            for method in results["methods"]
        ]
        print_table(["method", "plain accuracy on a long-tailed test set"], rows)


def _accuracies(lab: Lab, method: Any, flags: Sequence[object]) -> list[float]:
    """Trains a comparison's models again, to score them on other test rows."""
    sampler = ["--method", *method["name"].split(), f"--learning-rate={method['learning_rate']}"]
    accuracies = []
    for seed, run in enumerate(method["runs"]):
        output = lab.run("train", "sgd", *flags, *sampler, f"--seed={seed}", "--evaluations=1")
        end = json.loads(output.splitlines()[-1])
        if abs(end["train_loss"] - run["curve"][-1]["train_loss"]) > 1e-4:
            raise SystemExit(f"{method['name']} gave another model than in the comparison")
        accuracies.append(end["test_accuracy"])
    return accuracies
