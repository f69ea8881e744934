"""Writes Fashion-MNIST as .npy files: float32 pixels from 0 to 1, and int64 labels.

The data is by Han Xiao, Kashif Rasul and Roland Vollgraf (Zalando Research, MIT licence). On Debian
and Ubuntu, `apt-get install dataset-fashion-mnist` provides it.
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SOURCE = Path("/usr/share/datasets/fashion-mnist")


def load(
    split: str = "train", source: Path = SOURCE
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The images, 784 pixels a row, and the labels of the split "train" or "test"."""

    def read(name: str, header_bytes: int) -> NDArray[np.uint8]:
        path = source / f"{'t10k' if split == 'test' else split}-{name}-ubyte.gz"
        if not path.exists():
            raise SystemExit(f"{path} is missing; run: apt-get install dataset-fashion-mnist")
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)

    pixels = read("images-idx3", 16).reshape(-1, 784)
    return np.divide(pixels, 255, dtype=np.float32), read("labels-idx1", 8).astype(np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the four files")
    parser.add_argument("--source", type=Path, default=SOURCE, help="the folder of .gz files")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for split in ("train", "test"):
        features, labels = load(split, args.source)
        np.save(args.folder / f"{split}-features.npy", features)
        np.save(args.folder / f"{split}-labels.npy", labels)
        print(f"{args.folder / split}-features.npy and -labels.npy: {len(labels):,} rows")


if __name__ == "__main__":
    main()
