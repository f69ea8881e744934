"""SIGKILL at random moments, during uploads and streams."""

import hashlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.support.data import clusters, gaussian
from tests.support.protocol import Metrics, chunk, connect, header, upload
from tests.support.waiting import eventually

STREAMS = [
    {"method": "herded_epochs", "rank": 1, "world_size": 2},
    {"method": "poisson_disk", "weights": "unbiased", "marginal_draws": 20_000},
]
FEATURES = gaussian(20_000, 32)


class Uploader:
    """Replaces three datasets in turn. A version is known by its number of rows."""

    def __init__(self):
        self._versions = itertools.count(len(FEATURES) // 2)
        # By name, the versions that the server may hold; None for no dataset.
        self.allowed = {name: {None} for name in "abc"}
        self.acknowledged = 0

    def run_until_killed(self, server):
        with connect(server) as channel:
            for rows in self._versions:
                name = "abc"[rows % 3]
                self.allowed[name].add(rows)
                try:
                    upload(channel, [header(name, rows, 32), chunk(FEATURES[:rows])]).result()
                except grpc.RpcError:
                    return
                self.allowed[name] = {rows}
                self.acknowledged += 1

    def check(self, client):
        listed = client.datasets()
        assert not any(info.damage for info in listed)
        held = {info.name: info.rows for info in listed}
        for name, versions in self.allowed.items():
            assert held.get(name) in versions
            self.allowed[name] = {held.get(name)}


def digest(batches):
    """The number of batches, which must be consecutive from step 0, and a hash of them all."""
    hashed = hashlib.sha256()
    count = 0
    for count, batch in enumerate(batches, 1):
        assert batch.step == count - 1
        hashed.update(batch.indices.tobytes() + batch.weights.tobytes())
    return count, hashed.hexdigest()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_no_acknowledged_dataset_is_lost_and_streams_resume_exactly(start_server, tmp_path, kills):
    data = clusters((1200, 600, 200))
    server = start_server("--state-dir", tmp_path, *Metrics.FLAGS)
    server.client().upload("streamed", *data)
    uploader = Uploader()
    over = threading.Event()
    steps = [0] * len(STREAMS)

    def train(number):
        for batch in server.client().batches("streamed", 50, **STREAMS[number]):
            if over.is_set():
                return
            steps[number] += 1
            yield batch

    moments = random.Random(0)
    with ThreadPoolExecutor(1 + len(STREAMS)) as threads:
        trainers = [threads.submit(digest, train(number)) for number in range(len(STREAMS))]
        try:
            eventually(lambda: all(steps))
            for _ in range(kills):
                uploading = threads.submit(uploader.run_until_killed, server)
                time.sleep(moments.uniform(0, 0.5))
                server.kill()
                uploading.result()
                server.start()
                metric = Metrics(server)
                uploader.check(server.client())
            # Show that the trainers do resume, and are not merely reading what they had buffered.
            eventually(lambda: metric("batches_sent_total", method="herded_epochs") > 0)
            eventually(lambda: metric("batches_sent_total", method="poisson_disk") > 0)
            resumed = list(steps)
            eventually(lambda: all(now > then for now, then in zip(steps, resumed, strict=True)))
        finally:
            over.set()

    assert uploader.acknowledged > 0
    assert not list(tmp_path.rglob("*.vbpartial"))
    assert len(list(tmp_path.rglob("*.vbdata"))) == len(server.client().datasets())
    calm = start_server().client()
    calm.upload("streamed", *data)
    for trainer, options in zip(trainers, STREAMS, strict=True):
        count, _ = trainer.result()
        assert digest(calm.batches("streamed", 50, count=count, **options)) == trainer.result()
