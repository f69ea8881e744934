"""Every method on Fashion-MNIST with labels, k = 100, default options, one server thread.

The gain is uniform's mean squared gradient error over the method's, on 1,800 batches, for softmax
regression on centred pixels after so many steps of SGD. Above 1 is better than a shuffle.
"""

import time

from benchmarks import softmax
from benchmarks.harness import (
    Target,
    fashion_mnist,
    milliseconds,
    print_table,
    seconds_per_batch,
    serving,
)
from tests.support.data import METHODS

K, BATCHES, STEPS = 100, 1800, (0, 600, 6000)


def run():
    models = softmax.train(STEPS)
    errors, table = {}, []
    for method in METHODS:
        with serving() as client:  # A server each, so that no method finds its set-up done.
            client.upload("images", *fashion_mnist())
            began = time.perf_counter()
            stream = client.batches("images", K, method=method, count=BATCHES)
            batches = [next(stream)]
            first = time.perf_counter() - began
            batches += stream
            each = seconds_per_batch(client, "images", K, method=method)
        errors[method] = {step: softmax.gradient_error(models[step], batches) for step in STEPS}
        gains = [f"{errors['uniform'][step] / errors[method][step]:.2f}" for step in STEPS]
        table.append([method, f"{first:.2f}", milliseconds(each), *gains])
    print_table(
        ["method", "first batch, s", "ms a batch", *(f"gain at {s:,}" for s in STEPS)], table
    )
    return [
        Target(
            f"herded_epochs' gain at step {step:,}",
            errors["uniform"][step] / errors["herded_epochs"][step],
            at_least=bound,
        )
        for step, bound in [(0, 4.5), (6000, 1.7)]
    ]
