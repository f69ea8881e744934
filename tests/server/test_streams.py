"""The shape of a stream, what streams share, and the habits of gRPC that would break them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.support.data import draw, gaussian
from tests.support.protocol import (
    SMALL_WINDOW,
    chunk,
    connect,
    header,
    refused,
    stream,
    stream_request,
    upload,
)
from tests.support.server import ROOT, run
from tests.support.waiting import eventually

GRPCURL = ROOT / ".env/build/bin/grpcurl"


def test_the_plan_comes_alone_and_batches_come_packed(channel, dataset):
    first, *rest = stream(channel, stream_request(dataset, start_step=7, count=50_000))
    assert (first.plan.rows, first.plan.steps_per_epoch, len(first.batches)) == (500, 50, 0)
    assert not any(message.HasField("plan") for message in rest)
    assert [batch.step for message in rest for batch in message.batches] == list(range(7, 50_007))
    assert len(rest) < 5_000
    assert max(message.ByteSize() for message in rest) <= 2**20


def test_a_count_of_zero_gives_the_resolved_plan_alone(channel, dataset):
    spec = {"batch_size": 10, "poisson_disk": {}}
    (message,) = stream(channel, stream_request(dataset, spec, count=0))
    assert message.plan.spec.poisson_disk.radius > 0
    (again,) = stream(channel, stream_request(dataset, message.plan.spec, count=0))
    assert again.plan == message.plan


def test_the_largest_messages_fit_a_default_client(channel, client):
    rows = 2_200_000  # Past 2^21, an index takes four bytes.
    client.upload("tall", gaussian(rows, 1))
    spec = {"batch_size": 262_144, "uniform": {}}
    _, *messages = stream(channel, stream_request("tall", spec, count=3))
    assert [len(batch.indices) for each in messages for batch in each.batches] == [262_144] * 3
    weights = np.ones(rows)  # A request of 17 MB.
    assert len(next(client.batches("tall", 8, method="uniform", target=weights)).indices) == 8
    inspection = client.inspect("tall", 8, method="uniform", kernel="linear", batches=2)
    assert len(inspection.marginals) == rows
    client.delete("tall")


def test_preparation_is_done_once_for_all_who_ask(monitored):
    def structures_for(streams):
        server, metric = monitored()
        client = server.client()
        with ThreadPoolExecutor(streams) as threads:
            list(
                threads.map(lambda _: draw(client, "points", 10, 1, method="kdpp"), range(streams))
            )
        return metric("structures_prepared_total")

    assert structures_for(8) == structures_for(1) > 0


def test_ranks_compute_each_batch_once_between_them(monitored):
    server, metric = monitored("--threads", 2)
    client = server.client()

    def rank(number):
        return draw(client, "points", 40, 2000, method="poisson_disk", rank=number, world_size=4)

    with ThreadPoolExecutor(3) as threads:  # The last rank comes late.
        list(threads.map(rank, range(4)))
    assert metric("batches_sent_total") == 8000
    assert 2000 <= metric("batches_computed_total") < 3000


def test_a_stalled_reader_stops_the_work_and_can_go_on(monitored):
    server, metric = monitored()
    with connect(server, SMALL_WINDOW) as channel:
        call = stream(channel, stream_request("points", {"batch_size": 100, "uniform": {}}))
        next(call)
        eventually(lambda: metric("streams", state="stalled") == 1)
        computed = metric("batches_computed_total")
        assert computed * 600 < 8 * 2**20
        assert len(draw(server.client(), "points", 10, 5, method="uniform")) == 5
        assert metric("batches_computed_total") == computed + 5
        assert metric("stream_stalls_total") == 1
        step = 0
        while step < 2 * computed:
            batches = next(call).batches
            assert batches[0].step == step
            step += len(batches)
        call.cancel()
        eventually(lambda: metric("streams") == 0)


def test_preparations_report_progress_hold_nobody_up_and_can_be_cancelled(monitored, long_spec):
    server, metric = monitored("--threads", 1)
    with connect(server) as channel:
        calls = [
            stream(channel, stream_request("points", spec, report_progress=True))
            for spec in (long_spec, long_spec, long_spec | {"batch_size": 201})
        ]
        for call in calls:
            progress = next(each.progress for each in call if each.progress.fraction > 0)
            assert progress.stage
            assert progress.fraction < 1
        assert len(draw(server.client(), "points", 10, 100)) == 100
        assert metric("streams", state="preparing") == 3
        for call in calls:
            call.cancel()

    eventually(server.is_idle, seconds=15)
    assert metric("calls_total", outcome="CANCELLED") == 3


def test_sigterm_ends_every_kind_of_call_with_unavailable(monitored, long_spec):
    server, metric = monitored()
    with connect(server) as channel, connect(server, SMALL_WINDOW) as narrow:
        preparing = stream(channel, stream_request("points", long_spec))
        stalled = stream(narrow, stream_request("points"))
        inspecting = channel.unary_stream("/varibatch.v1.VaribatchService/InspectSampler")(
            stream_request("points", long_spec).SerializeToString()  # The same two fields.
        )
        eventually(lambda: metric("streams", state="stalled") == 1)
        server.stop()
        for call in preparing, inspecting:
            with refused("UNAVAILABLE", "SHUTTING_DOWN"):
                list(call)
        with pytest.raises(grpc.RpcError):
            list(stalled)
        assert stalled.code() == grpc.StatusCode.UNAVAILABLE


def test_a_drain_fails_health_checks_and_lets_an_upload_finish(monitored):
    server, metric = monitored("--drain-seconds", 25)
    client = server.client()
    idle = metric("memory_used_bytes")
    with connect(server) as channel:

        def messages():
            yield header("late", 4, 3)
            eventually(lambda: metric("memory_used_bytes") > idle)
            assert client.health()
            server.process.terminate()
            eventually(lambda: not client.health())
            with refused("UNAVAILABLE", "SHUTTING_DOWN"):
                next(stream(channel, stream_request("points")))
            yield chunk(gaussian(4, 3))

        assert upload(channel, messages()).result().dataset.rows == 4
    assert server.process.wait(20) == 0


@pytest.mark.slow
def test_a_paused_client_may_ping_every_ten_seconds(server, dataset):
    pings = (("grpc.keepalive_time_ms", 10_000), ("grpc.http2.max_pings_without_data", 0))
    with connect(server, SMALL_WINDOW + pings) as channel:
        call = stream(channel, stream_request(dataset, count=1_000_000))
        next(call)
        time.sleep(55)  # By default the server hangs up on the third ping.
        assert sum(len(message.batches) for message in call) == 1_000_000


def test_grpcurl_describes_every_service_and_checks_health(server):
    assert "rpc Check" in run(GRPCURL, "-plaintext", server.address, "describe").stdout
    for service in "", "varibatch.v1.VaribatchService":
        request = ["-d", json.dumps({"service": service})]
        reply = run(GRPCURL, "-plaintext", *request, server.address, "grpc.health.v1.Health/Check")
        assert json.loads(reply.stdout) == {"status": "SERVING"}
