"""Softmax on image embeddings, for several label weights (figure 4)."""

from __future__ import annotations

import numpy as np

from .files import Array, save_task
from .lab import Lab, long_tail, print_comparison

TRAINING_IMAGES = 20_000
TEST_IMAGES = 5_000
METHODS = (
    *(f"poisson_disk --center --label-weight {weight}" for weight in (0, 0.3, 0.5, 0.7, 0.9)),
    *(f"kdpp --center --label-weight {weight}" for weight in (0, 0.5, 0.9)),
    "herded_epochs",
    "herded_epochs --target balanced",
)


def embed(pixels: Array) -> Array:
    """ResNet-18's 512 pooled features, of images enlarged to 56 by 56."""
    import timm
    import torch

    encoder = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, in_chans=1)
    encoder.eval()
    images = (torch.tensor(pixels).reshape(-1, 1, 28, 28) - 0.45) / 0.225
    with torch.no_grad():
        parts = [
            encoder(torch.nn.functional.interpolate(part, size=56, mode="bilinear")).numpy()
            for part in images.split(250)
        ]
    features: Array = np.concatenate(parts)
    return features


def compare_label_weights(lab: Lab, name: str, files: list[object]) -> None:
    flags = (
        "--batch-size=50",
        "--steps=600",
        "--learning-rate=4",
        "--metric=test_balanced_accuracy",
    )
    results = lab.compare(f"embeddings-{name}", METHODS, *files, *flags)
    print(f"\n{name}, {results['rows']:,} rows:")
    print_comparison(results, "test_balanced_accuracy")


def run(lab: Lab) -> None:
    pixels, labels, test_pixels, test_labels = lab.fashion_mnist()
    kept = lab.folder / f"resnet18-{TRAINING_IMAGES}-{TEST_IMAGES}.npy"
    if not kept.exists():
        np.save(kept, embed(np.concatenate([pixels[:TRAINING_IMAGES], test_pixels[:TEST_IMAGES]])))
    features, test_features = np.split(np.load(kept), [TRAINING_IMAGES])
    balanced = (features, labels[:TRAINING_IMAGES])
    for name, training in (("balanced", balanced), ("long-tail", long_tail(*balanced))):
        files = save_task(lab.folder / "task", *training, test_features, test_labels[:TEST_IMAGES])
        compare_label_weights(lab, name, files)
