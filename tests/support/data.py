"""Small seeded datasets, and batches as arrays."""

import numpy as np

from varibatch.v1.sampler_pb2 import SamplerSpec

_FIELDS = SamplerSpec.DESCRIPTOR.oneofs_by_name["method"].fields
# Those that make batches.
METHODS = tuple(field.name for field in _FIELDS if field.name != "coverage")
# These take lengths, and were in the first release.
SORTING_EPOCH_METHODS = ("uniform", "stratified", "herded_epochs")
EPOCH_METHODS = (*SORTING_EPOCH_METHODS, "neighbors")
GREEDY_METHODS = ("dpp_map", "herding", "sbq")


def clusters(sizes=(300, 150, 50), columns=16, seed=0, spread=0.5):
    """Float32 Gaussian clusters of these sizes in random order, and each row's cluster."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(size=(len(sizes), columns))
    features = centres[labels] + spread * rng.normal(size=(len(labels), columns))
    return features.astype(np.float32), labels


def gaussian(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns)).astype(np.float32)


def draw(client, dataset, batch_size, count, **options):
    """The indices of `count` batches, one batch a row."""
    return np.stack(
        [b.indices for b in client.batches(dataset, batch_size, count=count, **options)]
    )


def assert_full(batches, batch_size, rows):
    """Every batch, a row of `batches`, has `batch_size` distinct rows of the dataset."""
    assert batches.shape[1] == batch_size
    assert batches.min() >= 0
    assert batches.max() < rows
    assert (np.diff(np.sort(batches), axis=1) > 0).all()
