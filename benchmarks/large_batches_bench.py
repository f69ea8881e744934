"""Large global batches, one server thread.

The time is for one pool of 32 herded batches, on 2^20 generated rows of 128 columns. The gains are
as in the gradient benchmark, at step 6,000; there an epoch of 32,768-row batches has only two.
Last, one batch of each other method on Fashion-MNIST.
"""

import tempfile
import time
from pathlib import Path

import varibatch
from benchmarks import embeddings, softmax
from benchmarks.harness import Target, fashion_mnist, milliseconds, print_table, serving
from tests.support.data import METHODS

SIZES, OTHER_SIZES = (512, 4096, 16384, 32768), (128, 512, 2048)


def timed_batches(client, dataset, size, count, **options):
    client.plan(dataset, size, **options)
    began = time.perf_counter()
    batches = list(client.batches(dataset, size, count=count, **options))
    return (time.perf_counter() - began) / count, batches


def describe_one(client, method, size):
    try:
        seconds, (batch,) = timed_batches(client, "images", size, 1, method=method)
    except varibatch.Error as error:
        if error.reason != "LIMIT_EXCEEDED":
            raise
        return "refused"
    return milliseconds(seconds) + (f" ({batch.filled} filled)" if batch.filled else "")


def run():
    model = softmax.train([6000])[6000]
    table, per_row, advantage = [], {}, {}
    with serving() as client, tempfile.TemporaryDirectory() as folder:
        client.upload("rows", embeddings.write(Path(folder) / "rows.npy", 2**20, 128))
        client.upload("images", *fashion_mnist())
        timed_batches(client, "rows", 256, 1)  # The thread's scratch memory is then in place.
        for size in SIZES:
            seconds = timed_batches(client, "rows", size, 32)[0]
            per_row[size] = seconds / size
            errors = {
                method: softmax.gradient_error(
                    model,
                    timed_batches(client, "images", size, 40 + 200_000 // size, method=method)[1],
                )
                for method in ("uniform", "stratified", "herded_epochs")
            }
            advantage[size] = errors["stratified"] / errors["herded_epochs"]
            gains = (
                f"{errors['uniform'] / errors[m]:.2f}" for m in ("stratified", "herded_epochs")
            )
            table.append([f"{size:,}", milliseconds(seconds), f"{1e6 * per_row[size]:.1f}", *gains])
        print_table(["k", "ms a batch", "µs a row", "gain, stratified", "gain, herded"], table)
        print()
        print_table(
            ["ms a batch", *(f"k = {size:,}" for size in OTHER_SIZES)],
            [[m, *(describe_one(client, m, size) for size in OTHER_SIZES)] for m in METHODS[1:7]],
        )
    return [
        Target(
            "highest cost of a row over that at 512",
            max(per_row.values()) / per_row[512],
            at_most=1.3,
        ),
        Target("least gain over stratified", min(advantage.values()), at_least=1),
    ]
