"""Softmax regression on Fashion-MNIST, to measure how well a batch gives its gradient."""

import functools

import numpy as np
from scipy.special import softmax

from benchmarks.harness import fashion_mnist

LEARNING_RATE = 0.1


@functools.cache
def features():
    """Centred pixels. Left uncentred, their mean adds noise that is too easy to remove."""
    pixels = fashion_mnist()[0]
    return pixels - pixels.mean(axis=0, dtype=np.float64).astype(np.float32)


@functools.cache
def inputs():
    return np.hstack([features(), np.ones((len(features()), 1), np.float32)])


def residuals(parameters, rows=slice(None)):
    """Each row's loss gradient at the outputs."""
    onehot = np.eye(10, dtype=np.float32)[fashion_mnist()[1][rows]]
    return softmax(inputs()[rows] @ parameters, axis=1) - onehot


def train(steps, batch_size=100):
    """The parameters after each of these numbers of SGD steps on reshuffled batches, from zero."""
    rng = np.random.default_rng(0)
    parameters, kept, epoch = np.zeros((inputs().shape[1], 10), np.float32), {}, []
    for step in range(max(steps) + 1):
        if step in steps:
            kept[step] = parameters
        epoch = epoch or list(rng.permutation(len(inputs())).reshape(-1, batch_size))
        rows = epoch.pop()
        gradient = inputs()[rows].T @ residuals(parameters, rows) / batch_size
        parameters = parameters - LEARNING_RATE * gradient
    return kept


def gradient_error(parameters, batches):
    """The mean squared distance of the batches' weighted gradients from the full gradient."""
    x, r = inputs(), residuals(parameters)
    full = x.T @ r / len(x)
    gradients = (x[b.indices].T @ (b.weights[:, None] * r[b.indices]) for b in batches)
    size = len(batches[0].indices)
    return float(np.mean([np.sum((gradient / size - full) ** 2) for gradient in gradients]))
