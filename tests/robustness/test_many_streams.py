"""A crowd of streams, half of them stalled and some cancelled at random."""

import asyncio
import random

import grpc
import numpy as np
import pytest

from tests.support.data import gaussian
from tests.support.protocol import SERVICE, SMALL_WINDOW, Metrics, stream_request
from tests.support.waiting import eventually
from varibatch.v1.service_pb2 import StreamBatchesResponse

CONNECTIONS = 20
BYTES_FOR_STREAM = 2 * 2**20


class Crowd:
    def __init__(self, server):
        options = (
            *SMALL_WINDOW,
            ("grpc.enable_http_proxy", 0),
            ("grpc.use_local_subchannel_pool", 1),
        )
        self.channels = [
            grpc.aio.insecure_channel(server.address, options) for _ in range(CONNECTIONS)
        ]
        self.opened = 0

    async def open(self, method):
        self.opened += 1
        spec = {"batch_size": 100, "seed": self.opened, method: {}}
        rpc = self.channels[self.opened % CONNECTIONS].unary_stream(
            SERVICE + "StreamBatches", response_deserializer=StreamBatchesResponse.FromString
        )
        call = rpc(stream_request("data", spec).SerializeToString())
        assert (await call.read()).HasField("plan")
        return call


async def read(call, steps, number):
    while True:
        batches = (await call.read()).batches
        assert batches[0].step == steps[number]
        steps[number] += len(batches)


async def measure(server, metric, streams, seconds):
    """Each active stream's batches in `seconds`, while others come and go."""
    crowd = Crowd(server)
    half = streams // 2
    # The cheapest method fills a stalled stream's window; a costlier one keeps the threads busy.
    stalled = await asyncio.gather(*(crowd.open("uniform") for _ in range(half)))
    await asyncio.to_thread(eventually, lambda: metric("streams", state="stalled") == half)
    active = await asyncio.gather(*(crowd.open("poisson_disk") for _ in range(half)))
    steps = np.zeros(half, int)
    readers = [asyncio.create_task(read(call, steps, n)) for n, call in enumerate(active)]
    await asyncio.sleep(seconds / 4)
    before = steps.copy()
    choices = random.Random(0)
    for _ in range(streams // 10):
        victim = choices.randrange(half)
        stalled[victim].cancel()
        stalled[victim] = await crowd.open(choices.choice(["uniform", "poisson_disk"]))
        await asyncio.sleep(seconds / (streams // 10))
    served = steps - before
    assert not any(reader.done() for reader in readers)
    for reader in readers:
        reader.cancel()
    await asyncio.gather(*(channel.close() for channel in crowd.channels))
    return served


@pytest.mark.parametrize(
    ("streams", "seconds"), [(100, 2), pytest.param(1000, 20, marks=pytest.mark.slow)]
)
def test_memory_is_bounded_and_the_active_are_served_fairly(start_server, streams, seconds):
    server = start_server("--threads", 2, *Metrics.FLAGS)
    metric = Metrics(server)
    server.client().upload("data", gaussian(5000, 256))
    server.client().plan("data", 100, method="poisson_disk")
    idle = server.memory()
    served = asyncio.run(measure(server, metric, streams, seconds))
    growth = server.memory("VmHWM") - idle
    fairness = served.sum() ** 2 / (len(served) * (served**2).sum())  # Jain's index: 1 if equal.
    print(f"{growth >> 20} MiB; {served.min()} to {served.max()} batches; fairness {fairness:.3f}")
    assert growth < streams * BYTES_FOR_STREAM
    assert fairness > 0.9
    assert served.min() > served.mean() / 4
    eventually(lambda: metric("streams") == 0)
