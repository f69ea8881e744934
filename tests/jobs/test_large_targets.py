"""A weight for each of many rows."""

import contextlib
import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import SERVICE, Metrics, connect, refused, stream, stream_request
from varibatch.v1 import target_pb2

ROWS = 150_000
FEATURES = gaussian(ROWS, 2)
# Only the rows that end in 3 or 7 can be drawn.
WEIGHTS = np.random.default_rng(0).uniform(1, 2, ROWS) * np.isin(np.arange(ROWS) % 10, (3, 7))
OPTIONS = {"method": "uniform", "target": WEIGHTS}


@pytest.fixture(scope="module")
def name(upload):
    return upload(FEATURES)


@pytest.fixture
def start(start_server, tmp_path):
    """start(*flags) gives a server of "x", and a function that counts its uploads of targets."""
    np.save(tmp_path / "x.npy", FEATURES)

    def start_one(*flags):
        server = start_server("--dataset", tmp_path / "x.npy", *Metrics.FLAGS, *flags)
        metric = Metrics(server)
        return server, lambda: metric("calls_total", rpc="UploadTarget")

    return start_one


def test_weights_by_id_are_the_same_plan_as_weights_in_the_request(server, client, name):
    spec = {"batch_size": 50, "uniform": {}}
    spec["target"] = {"custom": {"row_weights": WEIGHTS}}
    with connect(server) as channel:
        first, second = stream(channel, stream_request(name, spec, count=1))
    [batch] = client.batches(name, 50, count=1, plan_id=first.plan.plan_id, **OPTIONS)
    assert batch.indices.tolist() == list(second.batches[0].indices)
    assert set(batch.indices % 10) == {3, 7}


def test_they_travel_once_for_every_kind_of_call(start):
    server, uploads = start()
    client = server.client()
    for seed in range(3):
        draw(client, "x", 50, 1, method="uniform", target=WEIGHTS.copy(), seed=seed)
    marginals = client.inspect("x", 10, batches=2, kernel="linear", **OPTIONS).marginals
    np.testing.assert_allclose(marginals, 10 * WEIGHTS / WEIGHTS.sum(), rtol=1e-4)
    assert set(client.select("x", 4, kernel="linear", target=WEIGHTS) % 10) <= {3, 7}
    embedding = client.mean_embedding("x", rows=[0], kernel="linear", target=WEIGHTS).values
    assert embedding == pytest.approx(FEATURES[0] @ np.average(FEATURES, 0, WEIGHTS), abs=1e-4)
    assert uploads() == 1
    assert set(draw(client, "x", 50, 1, method="uniform", target=WEIGHTS[::-1])[0] % 10) == {2, 6}
    assert uploads() == 2


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_stream_sends_the_weights_that_it_began_with_to_a_server_that_lacks_them(start, replicas):
    servers = [start()[0] for _ in range(replicas)]
    client = varibatch.Client([server.address for server in servers])
    weights = WEIGHTS.copy()
    batches = client.batches("x", 5000, method="uniform", target=weights)
    seen = [next(batches).indices]
    weights[:] = 1
    servers[0].kill()
    if replicas == 1:
        servers[0].start()
    # Far more than was read ahead.
    seen += [batch.indices for batch in itertools.islice(batches, 1500)]
    assert np.array_equal(seen[-3:], draw(client, "x", 5000, 3, start=1498, **OPTIONS))


def test_weights_that_were_dropped_for_room_are_sent_again(start):
    server, uploads = start("--max-memory", "48MiB")
    client = server.client()
    first = draw(client, "x", 50, 2, **OPTIONS)
    for other in range(60):
        client.plan("x", 50, method="uniform", target=WEIGHTS + other + 1)
    assert np.array_equal(draw(client, "x", 50, 2, **OPTIONS), first)
    assert uploads() == 62


def test_the_client_gives_up_on_a_server_that_never_keeps_them():
    uploads = []

    def take(requests, context):
        uploads.append(sum(map(len, requests)))
        yield target_pb2.UploadTargetResponse(id="lost").SerializeToString()

    def refuse(requests, context):
        context.set_trailing_metadata([("varibatch-reason", "TARGET_NOT_FOUND")])
        context.abort(grpc.StatusCode.NOT_FOUND, "no such target")

    rpcs = {"UploadTarget": take, "StreamBatches": refuse}
    handlers = {rpc: grpc.stream_stream_rpc_method_handler(each) for rpc, each in rpcs.items()}
    service = grpc.method_handlers_generic_handler(SERVICE.strip("/"), handlers)
    forgetful = grpc.server(ThreadPoolExecutor(2), [service])
    port = forgetful.add_insecure_port("127.0.0.1:0")
    forgetful.start()
    try:
        with pytest.raises(varibatch.NotFoundError, match="no such target"):
            varibatch.Client(f"127.0.0.1:{port}").plan("x", 8, **OPTIONS)
    finally:
        forgetful.stop(None).wait()
    assert len(uploads) == 4
    assert min(uploads) > WEIGHTS.nbytes


def test_a_reader_may_send_them(start, tmp_path):
    (tmp_path / "tokens").write_text(f"reader {'r' * 32}\n")
    server, _ = start("--access-tokens", tmp_path / "tokens")
    assert set(draw(server.client(token="r" * 32), "x", 50, 1, **OPTIONS)[0] % 10) == {3, 7}


def test_open_streams_share_one_copy_in_the_client(client, name):
    tracemalloc.start()
    try:
        streams = [client.batches(name, 8, count=1, seed=seed, **OPTIONS) for seed in range(10)]
        assert tracemalloc.get_traced_memory()[0] < 2 * WEIGHTS.nbytes
    finally:
        tracemalloc.stop()
    assert max(each._request.ByteSize() for each in streams) < 1000


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (WEIGHTS[1:], str(ROWS - 1)),
        (np.where(np.arange(ROWS) == 140_001, -1, WEIGHTS), "140001"),
        (np.where(np.arange(ROWS) == 140_001, np.nan, WEIGHTS), "140001"),
        (np.zeros(ROWS), "weight"),
    ],
    ids=["too few", "negative", "nan", "all 0"],
)
def test_wrong_weights_are_refused(client, name, weights, cause):
    with pytest.raises(varibatch.InvalidArgumentError, match=cause):
        client.plan(name, 8, method="uniform", target=weights)


@pytest.mark.parametrize("extra_bytes", [-8, -1, 1, 8])
def test_an_upload_must_have_the_size_that_it_announced(server, name, extra_bytes):
    data = (WEIGHTS.tobytes() + bytes(8))[: WEIGHTS.nbytes + extra_bytes]
    parts = [{"header": {"dataset": name, "rows": ROWS}}, {"weights": data}]
    with connect(server) as channel, pytest.raises(Exception, match="INVALID_ARGUMENT"):
        channel.stream_unary(SERVICE + "UploadTarget")(
            target_pb2.UploadTargetRequest(**part).SerializeToString() for part in parts
        )


def test_an_unknown_id_is_not_found(server, name):
    spec = {"batch_size": 8, "target": {"custom": {"id": "0" * 32}}}
    with connect(server) as channel, refused("NOT_FOUND", "TARGET_NOT_FOUND"):
        list(stream(channel, stream_request(name, spec, count=1)))


@pytest.mark.parametrize("each_its_own", [False, True])
def test_targets_are_charged_to_the_memory_limit(start_server, each_its_own):
    server = start_server("--max-memory", "128MiB")
    client, rows, streams = server.client(), 1_000_000, []
    client.upload("x", gaussian(rows, 2))
    weights, idle = np.random.default_rng(0).random(rows), server.memory()
    with contextlib.suppress(varibatch.LimitError):
        for seed in range(30):
            target = weights + seed * each_its_own
            streams.append(client.batches("x", 256, method="uniform", target=target, seed=seed))
    assert server.memory() - idle < 160 << 20
    assert 1 < len(streams) < 30 if each_its_own else len(streams) > 1


@pytest.mark.slow
def test_a_target_of_17_million_rows(start_server):
    client, rows = start_server().client(), 17_000_000
    client.upload("x", np.zeros((rows, 1), np.float32))
    weights = np.random.default_rng(0).random(rows)
    weights[: 2**24] *= 1e-12
    assert draw(client, "x", 8, 5, method="uniform", target=weights).min() >= 2**24
