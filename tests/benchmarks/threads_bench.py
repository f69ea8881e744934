"""One stream from a server with two threads against one: Fashion-MNIST without labels, k = 102.

The Python client shares the machine's cores with the server.
"""

from tests.benchmarks.harness import (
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
    for threads in (1, 2):
        with serving(threads) as client:
            client.upload("images", fashion_mnist()[0])
            for method in METHODS:
                seconds[method, threads] = seconds_per_batch(client, "images", 102, method=method)
    gains = {method: seconds[method, 1] / seconds[method, 2] for method in METHODS}
    print_table(
        ["method", "ms a batch, 1 thread", "2 threads", "ratio"],
        [[m, *(milliseconds(seconds[m, t]) for t in (1, 2)), f"{gains[m]:.2f}"] for m in METHODS],
    )
    return [Target(f"{m}, two threads over one", gains[m], at_least=1.7) for m in METHODS]
