"""Training on Fashion-MNIST's pixels: as they are, and cut to a long tail."""

from __future__ import annotations

from demo.files import save_task

from .lab import Lab, long_tail, print_comparison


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
    files = save_task(lab.folder / "task", *long_tail(features, labels), *test)
    methods = (
        "herded_epochs",
        "herded_epochs --target balanced",
        "herded_epochs --target flat",
        "poisson_disk",
        "poisson_disk --center --label-weight 0.5",
        "kdpp --center --label-weight 0.5",
    )
    for model in ("softmax", "mlp"):
        flags = (f"--model={model}", "--batch-size=50", "--steps=600", "--learning-rate=4")
        print(f"\n{model}:")
        results = lab.compare(f"long-tail-{model}", methods, *files, *flags)
        print_comparison(results, "test_balanced_accuracy")
