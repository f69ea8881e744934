"""One stream from a server with two threads against one: Fashion-MNIST without labels, k = 102.

The Python client shares the machine's cores with the server. The two servers take turns, and each
time is the median of five.
"""

import statistics

from benchmarks.harness import (
    Target,
    fashion_mnist,
    milliseconds,
    print_table,
    seconds_per_batch,
    serving,
)

METHODS = "poisson_disk", "kdpp", "herded_epochs"


def run():
    seconds = {}
    with serving(1) as one, serving(2) as two:
        for client in one, two:
            client.upload("images", fashion_mnist()[0])
        for method in METHODS:
            rounds = [
                [seconds_per_batch(client, "images", 102, method=method) for client in (one, two)]
                for _ in range(5)
            ]
            seconds[method, 1], seconds[method, 2] = map(
                statistics.median, zip(*rounds, strict=True)
            )
    gains = {method: seconds[method, 1] / seconds[method, 2] for method in METHODS}
    print_table(
        ["method", "ms a batch, 1 thread", "2 threads", "ratio"],
        [[m, *(milliseconds(seconds[m, t]) for t in (1, 2)), f"{gains[m]:.2f}"] for m in METHODS],
    )
    return [Target(f"{m}, two threads over one", gains[m], at_least=1.4) for m in METHODS]
