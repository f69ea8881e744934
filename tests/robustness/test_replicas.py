"""A client that moves between replicas in the middle of a stream."""

import itertools

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw
from tests.support.protocol import events

# Far more than a connection buffers, so that the first replica cannot have sent it all.
STEPS = 30_000
OPTIONS = {"method": "stratified", "seed": 3}


@pytest.fixture
def replicas(start_server):
    pair = start_server("--threads", 1), start_server("--threads", 3)
    client = varibatch.Client([replica.address for replica in pair])
    client.upload("data", *clusters((1200, 600, 200)))
    return client, *pair


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_the_sequence_goes_on_unchanged(replicas, end):
    client, first, second = replicas
    batches = client.batches("data", 200, count=STEPS, **OPTIONS)
    received = list(itertools.islice(batches, 100))
    getattr(first, end)()
    received += batches
    assert [batch.step for batch in received] == list(range(STEPS))
    expected = draw(second.client(), "data", 200, STEPS, **OPTIONS)
    assert np.array_equal([batch.indices for batch in received], expected)
    second.stop()
    assert [call["rpc"] for call in events(second, "call")].count("StreamBatches") == 2


def test_a_replica_with_other_data_is_refused(replicas):
    client, first, second = replicas
    features, labels = clusters((1200, 600, 200))
    features[0, 0] += 1
    second.client().upload("data", features, labels)
    batches = client.batches("data", 200, count=STEPS, **OPTIONS)
    next(batches)
    first.kill()
    with pytest.raises(varibatch.PlanChangedError):
        list(batches)
