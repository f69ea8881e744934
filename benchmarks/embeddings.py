"""Generated stand-ins for a model's embeddings."""

import os

import numpy as np

CLUSTERS, CHUNK = 1000, 50_000


def write(path, rows, columns, dtype=np.float32):
    """A .npy file of Gaussian clusters with Zipf sizes, in random order.

    The centres' variance falls with the axis, as embeddings' does; a third of all is even noise.
    """
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    spread = np.arange(1, columns + 1) ** -0.5
    centres = rng.normal(size=(CLUSTERS, columns)) * spread / np.linalg.norm(spread) @ axes
    centres, shares = centres.astype(np.float32), 1 / np.arange(1, CLUSTERS + 1)
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (rows, columns)}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for first in range(0, rows, CHUNK):
            shape = min(CHUNK, rows - first), columns
            noise = rng.standard_normal(shape, np.float32) * np.float32((2 * columns) ** -0.5)
            part = centres[rng.choice(CLUSTERS, len(noise), p=shares / shares.sum())] + noise
            part.astype(dtype).tofile(file)
            # The file may be larger than memory, so unwritten pages must not pile up.
            os.fdatasync(file.fileno())
    return np.load(path, mmap_mode="r+")
