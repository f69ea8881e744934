"""The GraB ordering (Lu, Guo and De Sa, NeurIPS 2022), as a peer of feedback."""

import numpy as np
import torch
from torch.func import functional_call, grad, vmap
from torch.nn.functional import cross_entropy


class Grab:
    """Signs each row's centred gradient so that their running sum stays small. In the next epoch
    the positive rows come first, then the negative ones in reverse."""

    def __init__(self, model, rows, batch_size, seed):
        self._parameters = dict(model.named_parameters())
        self._batch_size = batch_size
        self._front, self._back = np.random.default_rng(seed).permutation(rows).tolist(), []
        self._total = np.zeros(sum(each.numel() for each in model.parameters()), np.float32)

        def loss(parameters, x, y):
            return cross_entropy(functional_call(model, parameters, x[None]), y[None])

        self._per_row = vmap(grad(loss), in_dims=(None, 0, 0))

    def __iter__(self):
        order = self._front + self._back[::-1]
        self._front, self._back = [], []
        self._stale_mean = self._total / len(order)
        self._total, self._sum = np.zeros_like(self._total), np.zeros_like(self._total)
        for first in range(0, len(order), self._batch_size):
            yield order[first : first + self._batch_size]

    def backward(self, rows, x, y):
        """Sets the model's gradients from the per-row ones, so that none is computed twice."""
        values = {name: each.detach() for name, each in self._parameters.items()}
        gradients = self._per_row(values, x, y)
        for name, parameter in self._parameters.items():
            parameter.grad = gradients[name].mean(0)
        flat = torch.cat([each.flatten(1) for each in gradients.values()], 1).numpy()
        self._total += flat.sum(axis=0)
        flat -= self._stale_mean
        for row, gradient in zip(rows, flat, strict=True):
            if self._sum @ gradient < 0:
                self._sum += gradient
                self._front.append(row)
            else:
                self._sum -= gradient
                self._back.append(row)
