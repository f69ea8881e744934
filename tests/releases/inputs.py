"""The data that records were made from. Add to it, and never change what it gives.

It comes from a hash function by exact arithmetic, so no version of NumPy can alter it.
"""

import hashlib

import numpy as np
import scipy.sparse

import varibatch

ROWS = 96
BATCH_SIZE = 10
STEPS_PER_EPOCH = 10


def noise(name, rows, columns):
    """Bell-shaped multiples of 1/128, within ±4."""
    stream = hashlib.shake_128(name.encode()).digest(4 * rows * columns)
    sums = np.frombuffer(stream, np.uint8).reshape(rows, columns, 4).sum(axis=2, dtype=np.int64)
    return ((sums - 510) / 128).astype(np.float32)


def _cubed(values):
    """As in the records, on any CPU. Some cubes lie halfway between two floats, and NumPy's power
    breaks such ties by the instructions that it finds. These numerators went to the odd one."""
    odd = [261, 265, 269, 273, 277, 279, 281, 285, 289, 293, 297, 299, 301, 305, 311, 313]
    odd += [317, 319, 321]
    exact = np.square(values, dtype=np.float64) * values
    even = exact.astype(np.float32)
    return np.where(np.isin(np.abs(values) * 128, odd), 2 * exact - even, even).astype(np.float32)


def _clusters(rows, columns):
    labels = np.array([0, 1, 0, 0, 2, 0, 1, 0])[np.arange(rows) % 8]
    features = noise("centres", 3, columns)[labels] + noise("rows", rows, columns) / 2
    return features, np.array(["shirt", "coat", "bag"])[labels]


def _sparse(rows, columns):
    row, entry = np.divmod(np.arange(rows * 8), 8)
    places = row, (row % 5 + entry * entry * 7919) % columns
    return scipy.sparse.csr_array(
        (noise("entries", rows, 8).ravel(), places), (rows, columns)
    ), None


def _degenerate():
    """Zero rows and repeated ones, of a rank below the batch size."""
    features = noise("rows", 20, 3)
    features[:2] = 0
    return np.tile(features, (3, 1)), None


def _attributes(rows):
    row = np.arange(rows)
    return {
        "source": np.array(["web", "code", "web", "maths", "web"])[row % 5],
        "length": 1 + (16 * noise("lengths", rows, 1)[:, 0] ** 2).astype(np.int64),
        "author": row // 3,
        "topic": row * 7 % (rows // 2),
        "quality": 0.5 + row % 4,
    }


def _many_classes(rows, classes):
    """Labels that say nothing of the features, so that the features come first by default."""
    return _clusters(rows, 12)[0], np.arange(rows) * 7 % classes


DATASETS = {
    "labelled": lambda: _clusters(ROWS, 12),
    "unlabelled": lambda: (_clusters(ROWS, 12)[0], None),
    "wide": lambda: _clusters(300, 70),
    "wide-unlabelled": lambda: (_clusters(300, 70)[0], None),
    "degenerate": _degenerate,
    "long": lambda: _clusters(2100, 12),
    "large": lambda: _clusters(16500, 70),
    "sparse": lambda: _sparse(24, 40),
    "projected": lambda: _sparse(12, 2_000_000),
    "many-classes": lambda: _many_classes(2100, 60),
    # So many rows that their sketches are packed.
    "huge": lambda: _clusters(530_000, 40),
    "described": lambda: _clusters(ROWS, 12),
    "long-described": lambda: _clusters(2100, 12),
    "featureless": lambda: (None, _clusters(ROWS, 12)[1]),
    "attributes-only": lambda: (None, None),
}
ATTRIBUTES = {
    "described": _attributes(ROWS),
    "long-described": _attributes(2100),
    "featureless": _attributes(ROWS),
    "attributes-only": _attributes(ROWS),
}
STORED_DATASETS = ("labelled", "unlabelled", "sparse", "projected", "described", "featureless")
TARGETS = {
    "ramp": 1.0 + np.arange(ROWS) % 7,
    "mask": 1.0 * (np.arange(ROWS) % 3 > 0),
    "spike": 1.0 + 500 * (np.arange(ROWS) < 3),
    "long-mask": 1.0 * (np.arange(2100) % 3 > 0),
}
# Signals of more than 48 columns are stored as a projection.
SIGNALS = {"narrow": noise("narrow", ROWS, 3), "wide": noise("wide", ROWS, 60)}


def upload(client, names):
    """Stores these datasets and the signals of "labelled", and returns the snapshots' ids."""
    for name in names:
        client.upload(name, *DATASETS[name](), attributes=ATTRIBUTES.get(name))
    return {name: client.upload_signals("labelled", values) for name, values in SIGNALS.items()}


def upload_everything(client):
    """Returns pairs of a dataset and a snapshot of it."""
    snapshots = [("labelled", signals) for signals in upload(client, DATASETS).values()]
    partial = varibatch.Feedback(client, "labelled")
    partial.report(0, range(60), SIGNALS["narrow"][:60])
    snapshots.append(("labelled", partial.seal()))
    for name, rows in (("wide", 300), ("wide-unlabelled", 300), ("long", 2100)):
        snapshots.append((name, client.upload_signals(name, noise(name, rows, 5))))
    return snapshots


def upload_further_signals(client, dataset):
    """The ids of gradients and of embeddings for a dataset that has attributes."""
    signals = _cubed(noise(dataset, len(ATTRIBUTES[dataset]["source"]), 5))
    return [client.upload_signals(dataset, signals, kind=k) for k in ("gradient", "embedding")]
