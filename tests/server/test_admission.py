"""A stream that has its plan runs to its end, within the memory limit, whoever comes later."""

import contextlib
import itertools

import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import SMALL_WINDOW, connect, refused, stream, stream_request
from tests.support.server import BIN_DIR
from tests.support.waiting import eventually

MIB = 2**20
measures_memory = pytest.mark.skipif("asan" in BIN_DIR.parts, reason="a sanitizer keeps memory")


def fill_memory(client):
    """Uploads until not even a small dataset fits."""
    names = (f"filler-{number}" for number in itertools.count())
    for rows in 1 << 20, 1 << 16, 1 << 12:
        with contextlib.suppress(varibatch.LimitError):
            for seed, name in enumerate(names):
                client.upload(name, gaussian(rows, 2, seed))


def test_many_threads_share_the_scratch_that_fits(monitored):
    server, metric = monitored("--threads", 8, "--max-memory", "80MiB")
    client = server.client()
    client.upload("data", gaussian(16_384, 8))
    client.plan("data", 128)
    eventually(lambda: metric("streams") == 0)
    prepared = metric("memory_used_bytes")
    assert len(draw(client, "data", 128, 384)) == 384
    eventually(lambda: metric("memory_used_bytes") <= prepared)


SPECS = {
    "herded_epochs": {"batch_size": 2000, "herded_epochs": {"pool": 2}},
    "counted": {"batch_size": 2000, "uniform": {}, "target": {"flat": {}}},
    "neighbors": {"batch_size": 2000, "neighbors": {}},
    "poisson_disk": {"batch_size": 2000, "poisson_disk": {"radius": 1e-4}},
    "kdpp": {"batch_size": 50, "kdpp": {}},
    "herding": {"batch_size": 100, "herding": {}},
    "quadrature": {"batch_size": 100, "uniform": {}, "weights": "WEIGHTING_QUADRATURE"},
}


@pytest.mark.parametrize("world_size", [1, 2])
@pytest.mark.parametrize("spec", SPECS.values(), ids=list(SPECS))
def test_later_uploads_and_streams_are_refused_and_the_running_one_is_not(
    start_server, spec, world_size
):
    server = start_server("--threads", 2, "--max-memory", "64MiB")
    server.client().upload("data", gaussian(6000, 8))
    with connect(server, SMALL_WINDOW) as channel:
        request = stream_request("data", spec, world_size=world_size)
        running = stream(channel, request)
        assert next(running).HasField("plan")
        fill_memory(server.client())
        with refused("RESOURCE_EXHAUSTED", "MEMORY_EXHAUSTED", "--max-memory"):
            next(stream(channel, stream_request("data", {"batch_size": 6000, "uniform": {}})))
        # More than can have been computed before the memory ran out.
        sent = (message.ByteSize() for message in running)
        enough = 600_000 if spec["batch_size"] > 1000 else 100_000
        assert any(total > enough for total in itertools.accumulate(sent))
        running.cancel()


LARGE = {
    "herded_epochs": {"batch_size": 20_000, "pool": 4},
    "distinct": {"batch_size": 5000, "pool": 8, "distinct": "pair"},
    "neighbors": {"batch_size": 1024, "method": "neighbors"},
    "dpp_map": {"batch_size": 400, "method": "dpp_map", "pool": 40},
    "quadrature": {"batch_size": 1200, "method": "uniform", "weights": "quadrature"},
}


@measures_memory
@pytest.mark.parametrize("options", LARGE.values(), ids=list(LARGE))
def test_a_stream_takes_no_more_than_was_reserved_for_it(monitored, options):
    server, metric = monitored("--threads", 1)
    client = server.client()
    rows = 8000 if "weights" in options else 160_000
    client.upload("data", gaussian(rows, 16), attributes={"pair": np.arange(rows) // 2})
    client.plan("data", **options)
    eventually(lambda: metric("streams") == 0)
    counted, resident = metric("memory_used_bytes"), server.memory()
    server.reset_peak_memory()
    with client.batches("data", **options) as batches:
        reserved = metric("memory_used_bytes") - counted
        next(batches)
    assert server.memory("VmHWM") - resident < reserved + 4 * MIB < 160 * MIB


@measures_memory
def test_stalled_streams_with_targets_of_their_own_stay_near_the_limit(monitored):
    server, metric = monitored("--max-memory", "96MiB")
    client = server.client()
    client.upload("data", gaussian(90_000, 2))
    idle, streams = server.memory(), []
    targets = (np.random.default_rng(seed).random(90_000) for seed in range(200))
    with pytest.raises(varibatch.LimitError, match="--max-memory"):
        streams += (client.batches("data", 256, method="uniform", target=t) for t in targets)
    assert len(streams) > 10
    assert server.memory("VmHWM") - idle < (96 + 32) * MIB
    streams.clear()
    eventually(lambda: metric("streams") == 0)
    client.delete("data")
    eventually(lambda: server.memory() - idle < 32 * MIB)


def test_a_job_that_goes_on_waits_for_memory_and_a_new_one_does_not(start_server, caplog):
    server = start_server("--max-memory", "4MiB")
    client = server.client(retry_timeout=0.3)
    client.upload("data", gaussian(20_000, 2))
    for start, waits in (0, False), (5, True):
        with pytest.raises(varibatch.LimitError, match="--max-memory"):
            client.batches("data", 128, start=start)
        assert ("trying again" in caplog.text) == waits
