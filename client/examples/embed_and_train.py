"""From raw images to a trained network: embed with a pretrained model, upload, train.

python embed_and_train.py [--images 6000]

The embeddings only decide which images share a batch. The network trains on the pixels.
"""

from __future__ import annotations

import argparse

import timm
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import fashion_mnist
import varibatch
from varibatch.torch import BatchSampler


def load(split: str, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    pixels, labels = fashion_mnist.load(split)
    return torch.from_numpy(pixels[:count]).view(-1, 1, 28, 28), torch.from_numpy(labels[:count])


def embed(images: torch.Tensor) -> torch.Tensor:
    """ResNet-18's pooled features. The weights come from huggingface.co on first use."""
    encoder = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0, in_chans=1)
    encoder.eval()
    with torch.no_grad():
        enlarged = (nn.functional.interpolate(part, size=64) for part in images.split(250))
        return torch.cat([encoder((part - 0.45) / 0.225) for part in enlarged])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=6000)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    images, labels = load("train", args.images)
    test_images, test_labels = load("test", 10_000)

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 16, 5, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 12 * 12, 10)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)

    with varibatch.serve() as client:
        client.upload("clothes", embed(images), labels)
        sampler = BatchSampler(client, "clothes", global_batch_size=50)
        loader = DataLoader(TensorDataset(images, labels), batch_sampler=sampler)
        for epoch in range(args.epochs):
            for x, y in sampler.follow(loader):
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(x), y)
                loss.backward()
                optimizer.step()
            with torch.no_grad():
                accuracy = (model(test_images).argmax(1) == test_labels).float().mean()
            print(f"epoch {epoch}: test accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
