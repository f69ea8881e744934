"""Softmax regression in plain NumPy, on a server that the script starts itself."""

from __future__ import annotations

import numpy as np

import varibatch

rng = np.random.default_rng(0)
labels = rng.choice(3, size=5000, p=[0.9, 0.09, 0.01])
features = 2 * np.eye(3, 20)[labels] + rng.normal(size=(5000, 20))
inputs = np.column_stack([features, np.ones(5000)])
parameters = np.zeros((21, 3))

with varibatch.serve() as client:
    client.upload("toy", features, labels)
    for batch in client.batches("toy", batch_size=30, target="balanced", count=500):
        x, y = inputs[batch.indices], labels[batch.indices]
        odds = np.exp(x @ parameters)
        residuals = odds / odds.sum(axis=1, keepdims=True) - np.eye(3)[y]
        parameters -= 0.1 * x.T @ (batch.weights[:, None] * residuals) / len(y)

right = (inputs @ parameters).argmax(axis=1) == labels
print(f"balanced accuracy {np.mean([right[labels == c].mean() for c in range(3)]):.3f}")
