"""16,384 Fashion-MNIST images in 64 principal components, with the rbf kernel at the median."""

import functools

import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.harness import fashion_mnist

ROWS = 16_384


@functools.cache
def points():
    pixels = fashion_mnist()[0][:ROWS].astype(float)
    pixels -= pixels.mean(axis=0)
    return (pixels @ np.linalg.eigh(pixels.T @ pixels)[1][:, -64:]).astype(np.float32)


@functools.cache
def bandwidth():
    return float(np.sqrt(np.median(pdist(points()[:4096], "sqeuclidean")) / 2))


def kernel(a, b):
    exponent = a @ b.T
    exponent -= np.einsum("ij,ij->i", a, a)[:, None] / 2
    exponent -= np.einsum("ij,ij->i", b, b) / 2
    exponent /= bandwidth() ** 2
    return np.exp(exponent, out=exponent)


@functools.cache
def mean_embedding():
    x = points().astype(float)
    return np.concatenate([kernel(part, x).mean(axis=1) for part in np.split(x, 64)])


def mmd(rows):
    x, z = points()[rows].astype(float), mean_embedding()
    return float(np.sqrt(kernel(x, x).mean() - 2 * z[rows].mean() + z.mean()))


def log_determinant(rows):
    x = points()[rows].astype(float)
    return float(np.linalg.slogdet(kernel(x, x))[1])
