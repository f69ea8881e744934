"""Past each limit comes a quick refusal that names it, and the server goes on."""

import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import (
    SMALL_WINDOW,
    connect,
    header,
    refused,
    stream,
    stream_request,
    upload,
)
from tests.support.waiting import eventually


def test_an_upload_is_refused_by_its_header_alone(monitored):
    server, _ = monitored("--max-upload-size", "8MiB", "--max-memory", "4MiB", "--max-datasets", 2)
    with connect(server) as channel:
        for rows, columns, reason, text in [
            (2**62, 1000, "LIMIT_EXCEEDED", "--max-upload-size"),
            (2**20, 3, "LIMIT_EXCEEDED", "12 MiB, above the limit of 8 MiB"),
            (2**20, 2, "MEMORY_EXHAUSTED", "--max-memory"),
            (1, 2**21, "LIMIT_EXCEEDED", "columns"),
        ]:
            with refused("RESOURCE_EXHAUSTED", reason, text):
                upload(channel, [header("large", rows, columns)]).result()
        for seed in 0, 1:
            server.client().upload("second", gaussian(5, 2, seed))
        with refused("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED", "--max-datasets"):
            upload(channel, [header("third", 5, 2)]).result()


def test_batch_size_and_work(monitored):
    server, _ = monitored("--max-batch-size", 500, "--max-work", "1e6")
    client = server.client()
    for call in client.plan, client.inspect:
        with pytest.raises(varibatch.LimitError, match="501.* 500.*--max-batch-size"):
            call("points", 501, method="uniform")
    with pytest.raises(varibatch.LimitError, match="--max-work"):
        client.test_mmd("points", "points")
    assert len(draw(client, "points", 500, 2, method="uniform")) == 2

    server, _ = monitored("--max-batch-work", "1e5", "--max-batch-size", 10**6)
    with pytest.raises(varibatch.LimitError, match="--max-batch-work"):
        server.client().plan("points", 100, method="herding")
    with pytest.raises(varibatch.LimitError, match="more ranks"):
        server.client().plan("points", 300_000, method="uniform")


def test_streams(monitored):
    server, _ = monitored("--max-streams", 2)
    client = server.client()

    def has_room():
        try:
            return bool(client.plan("points", 10, method="uniform"))
        except varibatch.LimitError:
            return False

    with connect(server, SMALL_WINDOW) as channel:
        calls = [stream(channel, stream_request("points")) for _ in range(2)]
        assert all(next(call).HasField("plan") for call in calls)
        with refused("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED", "limit of 2 streams"):
            next(stream(channel, stream_request("points")))
        assert len(client.datasets()) == 1
        calls[0].cancel()
        eventually(has_room)


def test_idle_structures_make_room_and_those_in_use_do_not(monitored):
    server, metric = monitored("--max-memory", "24MiB")
    client = server.client()
    client.upload("first", gaussian(30_000, 64))  # 7 MiB, and as much again once prepared.
    running = client.batches("first", 10, method="poisson_disk")
    large = gaussian(50_000, 64)
    with pytest.raises(varibatch.LimitError, match="--max-memory") as caught:
        client.upload("second", large)
    assert caught.value.reason == "MEMORY_EXHAUSTED"
    assert next(running).step == 0

    def fits():
        try:
            return client.upload("second", large)
        except varibatch.LimitError:
            return None

    evicted = metric("structures_evicted_total")
    running.close()
    eventually(fits)  # Batches that are being computed hold the structure a little longer.
    assert metric("structures_evicted_total") > evicted
    assert metric("memory_used_bytes") <= metric("memory_limit_bytes") == 24 * 2**20
