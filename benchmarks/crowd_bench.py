"""A small stream's wait for its first batch, with 10,000 streams held open on one thread.

The crowd is uniform streams of k = 256 over 100 loopback connections. Their readers have fallen
behind, which is when a stream takes the most memory. A small stream is 10 of 1,000 rows, and its
wait runs from the request to the first batch in Python; there are 500 of them. The heavy job is
herded_epochs with pools of a million rows.
"""

import contextlib
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Target, milliseconds, print_table
from tests.support import heavy
from tests.support.data import gaussian
from tests.support.protocol import SMALL_WINDOW, Metrics, connect, stream, stream_request
from tests.support.server import Server
from tests.support.waiting import eventually

STREAMS, CONNECTIONS, WAITS = 10_000, 100, 500


def waits(client):
    seconds = []
    for seed in range(WAITS):
        began = time.perf_counter()
        next(client.batches("small", 10, method="uniform", seed=seed, count=1))
        seconds.append(time.perf_counter() - began)
        time.sleep(0.005)
    return np.quantile(seconds, [0.5, 0.99])


def waits_beside_heavy_job(server):
    with connect(server) as channel:
        call = heavy.begin(channel)
        began, used = time.perf_counter(), server.cpu_seconds()
        quantiles = waits(server.client())
        busy = (server.cpu_seconds() - used) / (time.perf_counter() - began)
        assert busy > 0.7, f"the heavy job was not running: the server was {busy:.0%} busy"
        call.cancel()
    return quantiles


def seconds_to_end(server):
    with connect(server) as channel:
        call = heavy.begin(channel)
        began = time.perf_counter()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 0
        call.cancel()
    return time.perf_counter() - began


def run():
    with contextlib.ExitStack() as stack:
        file = heavy.save(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        flags = "--threads", 1, "--dataset", file, "--max-streams", STREAMS + 10, *Metrics.FLAGS
        server = stack.enter_context(Server(*flags, "--log-level", "warning"))
        metric, client = Metrics(server), server.client()
        client.upload("small", gaussian(1000, 4))
        client.upload("crowd", gaussian(60_000, 4))
        rows = {"alone": waits(client), "beside the heavy job": waits_beside_heavy_job(server)}
        eventually(server.is_idle)
        before = server.memory(), metric("memory_used_bytes")
        channels = [stack.enter_context(connect(server, SMALL_WINDOW)) for _ in range(CONNECTIONS)]
        calls = []
        for seed in range(STREAMS):
            request = stream_request("crowd", {"batch_size": 256, "seed": seed, "uniform": {}})
            calls.append(stream(channels[seed % CONNECTIONS], request))
            assert next(calls[-1]).HasField("plan")
        eventually(lambda: metric("streams", state="stalled") == STREAMS, seconds=300)
        after = server.memory(), metric("memory_used_bytes")
        rows["in the crowd"] = waits(client)
        rows["in the crowd, beside the heavy job"] = waits_beside_heavy_job(server)
        ending = seconds_to_end(server)
    resident, counted = np.subtract(after, before) / STREAMS / 1024
    print_table(
        ["a small stream", "median ms", "99th percentile"],
        [[name, *map(milliseconds, quantiles)] for name, quantiles in rows.items()],
    )
    print(
        f"\nEach stream: {resident:.0f} KiB resident, {counted:.0f} KiB counted against the limit"
    )
    return [
        *(Target(f"99th percentile {name}, s", row[1], at_most=1) for name, row in rows.items()),
        Target("resident over counted memory", resident / counted, at_most=1.1),
        Target("seconds from SIGTERM to the end", ending, at_most=3),
    ]
