"""Generated stand-ins for a model's embeddings."""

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
    features = np.lib.format.open_memmap(path, "w+", dtype, (rows, columns))
    for first in range(0, rows, CHUNK):
        part = features[first : first + CHUNK]
        noise = rng.standard_normal(part.shape, np.float32) * np.float32((2 * columns) ** -0.5)
        part[:] = centres[rng.choice(CLUSTERS, len(part), p=shares / shares.sum())] + noise
    features.flush()
    return features
