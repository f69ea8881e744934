"""What one core of this machine can do, by NumPy, to set the other figures against."""

import numpy as np

from benchmarks.harness import print_table, seconds_per_call


def run():
    rng = np.random.default_rng(0)
    square = rng.random((2048, 2048), np.float32)
    large = rng.random(2**27, np.float32)
    places = rng.integers(len(large), size=2**22)
    multiplying = seconds_per_call(lambda: square @ square)
    reading = seconds_per_call(lambda: large @ large)
    gathering = seconds_per_call(lambda: large.take(places))
    print_table(
        ["limit", "rate"],
        [
            ["float32 multiply-adds", f"{len(square) ** 3 / multiplying / 1e9:.0f} G a second"],
            ["reading memory in order", f"{large.nbytes / reading / 1e9:.0f} GB a second"],
            ["a cache line at random", f"{1e9 * gathering / len(places):.1f} ns"],
        ],
    )
    return []
