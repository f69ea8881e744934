"""Timing, tables and targets. A benchmark is a module whose run() returns its Targets."""

import contextlib
import functools
import itertools
import os
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from client.examples.fashion_mnist import load
from tests.support.server import Server

fashion_mnist = functools.cache(load)

# The server keeps recent batches, so no run may ask for what another has drawn.
_fresh_seeds = itertools.count(1000)


@dataclass
class Target:
    what: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self):
        if self.at_least is not None:
            return self.measured >= self.at_least
        return self.measured <= self.at_most

    def __str__(self):
        bound = f"at most {self.at_most}" if self.at_least is None else f"at least {self.at_least}"
        return f"{'met' if self.met else 'MISSED'}: {self.what}: {self.measured:.4g} ({bound})"


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


def print_table(header, rows):
    """In Markdown, so that it can go into docs/performance.md."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")


def milliseconds(seconds):
    return f"{1000 * seconds:,.0f}" if seconds >= 1 else f"{1000 * seconds:.3g}"


@contextlib.contextmanager
def serving(threads=1):
    with Server("--threads", threads) as server, server.client() as client:
        yield client


# A herded stream of k = 256 halves 1,024 batches at once, and a shorter stream pays for them all.
TWO_STRETCHES = 2048


def seconds_per_item(run, seconds=0.7, first_count=1):
    """The median of three timings of run(count), with a count that takes about `seconds`."""

    def timed(count):
        began = time.perf_counter()
        run(count)
        return time.perf_counter() - began

    count = first_count
    while (elapsed := timed(count)) < seconds / 4:
        count *= 4
    count = max(first_count, round(count * seconds / elapsed))
    return statistics.median(timed(count) for _ in range(3)) / count


def seconds_per_call(function):
    return seconds_per_item(lambda count: [function() for _ in range(count)])


def seconds_per_batch(client, dataset, batch_size, *, least=32, **options):
    """From the request to the last batch in Python, so that nothing computed ahead goes untimed."""
    client.plan(dataset, batch_size, **options)

    def stream(count):
        for _ in client.batches(
            dataset, batch_size, count=count, seed=next(_fresh_seeds), **options
        ):
            pass

    return seconds_per_item(stream, first_count=least)
