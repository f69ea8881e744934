"""The Python client when servers die, freeze or change, and the server that it starts itself."""

import concurrent.futures
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import grpc
import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.server import BIN_DIR, environment, run
from tests.support.waiting import eventually
from varibatch.v1 import service_pb2

FEATURES = gaussian(20_000, 2)
# Far more than the buffers between server and client hold, so that an outage is always met.
K, STEPS = 5000, 1500


@pytest.fixture
def flags(tmp_path):
    np.save(tmp_path / "x.npy", FEATURES)
    return "--dataset", tmp_path / "x.npy", "--name", "x"


@pytest.fixture(scope="module")
def undisturbed(client, upload):
    return draw(client, upload(FEATURES), K, STEPS, method="uniform")


def begin(client):
    stream = client.batches("x", K, method="uniform", count=STEPS)
    return stream, list(itertools.islice(stream, 5))


def assert_undisturbed(batches, undisturbed):
    assert [batch.step for batch in batches] == list(range(STEPS))
    assert np.array_equal([batch.indices for batch in batches], undisturbed)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_stream_waits_for_a_restart(start_server, flags, undisturbed, ending, caplog):
    server = start_server(*flags)
    stream, batches = begin(server.client())
    getattr(server, ending)()

    def restart_once_missed():
        eventually(lambda: caplog.text)
        server.start()

    restart = threading.Thread(target=restart_once_missed)
    restart.start()
    batches += stream
    restart.join()
    assert "trying again" in caplog.text
    assert_undisturbed(batches, undisturbed)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_stream_moves_to_another_replica(start_server, undisturbed, fault, caplog):
    first, second = start_server(), start_server()
    client = varibatch.Client([first.address, second.address], retry_timeout=2)
    client.upload("x", FEATURES)
    stream, batches = begin(client)
    first.process.send_signal(fault)
    batches += stream
    first.kill()
    assert f"{first.address} is unavailable" in caplog.text
    assert_undisturbed(batches, undisturbed)


def test_a_replica_with_other_data_is_refused(start_server, flags):
    first, second = start_server(*flags), start_server()
    second.client().upload("x", FEATURES[1:])
    stream, _ = begin(varibatch.Client(f"{first.address}, {second.address}"))
    first.kill()
    with pytest.raises(varibatch.PlanChangedError):
        list(stream)


def test_a_stall_times_out_and_the_stream_can_go_on(start_server, flags, undisturbed):
    server = start_server(*flags)
    client = server.client(retry_timeout=0.5)
    stream, batches = begin(client)
    server.process.send_signal(signal.SIGSTOP)
    for call in (lambda: batches.extend(stream), client.datasets, lambda: client.upload("y", [1])):
        with pytest.raises(varibatch.UnavailableError, match=f"{server.address} in 0.5 s"):
            call()
    assert not client.health()
    server.process.send_signal(signal.SIGCONT)
    eventually(client.health)
    assert_undisturbed(batches + list(stream), undisturbed)


def test_a_pause_longer_than_the_timeout_is_no_stall(start_server, flags, undisturbed, caplog):
    stream, batches = begin(start_server(*flags).client(retry_timeout=0.5))
    time.sleep(0.8)
    assert_undisturbed(batches + list(stream), undisturbed)
    assert caplog.text == ""


def test_a_dropped_stream_leaves_no_thread(client, upload):
    name, before = upload(FEATURES), set(threading.enumerate())
    for _ in range(5):
        next(client.batches(name, 10, method="uniform"))
    eventually(lambda: set(threading.enumerate()) <= before)


def test_serve_runs_a_server_for_the_block(flags, monkeypatch):
    monkeypatch.setenv("VARIBATCH_TLS", "1")  # Meant for another server.
    with varibatch.serve(dataset=flags[1], name="x", threads=1) as client:
        assert client.describe("x").rows == len(FEATURES)
    assert not client.health()


def test_serve_says_why_a_server_did_not_start(tmp_path):
    for options, message in [
        ({"dataset": tmp_path / "absent.npy"}, "absent.npy"),
        ({"binary": tmp_path / "absent"}, "./dev build"),
    ]:
        with pytest.raises(varibatch.Error, match=message), varibatch.serve(**options):
            pass


def test_only_its_user_can_reach_what_serve_starts():
    with varibatch.serve() as client:
        folder = Path(client.server.removeprefix("unix:")).parent
        assert folder.stat().st_mode & 0o777 == 0o700
    assert not folder.exists()


OWNER = """
import os, sys, varibatch
with varibatch.serve() as client:
    if os.fork():
        print(client.server, flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def test_serve_leaves_nothing_behind_a_killed_process_whose_helper_lives_on():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment(), **pipes) as owner:
        client = varibatch.Client(owner.stdout.readline())
        assert client.health()
        os.kill(owner.pid, signal.SIGKILL)
        eventually(lambda: not client.health())
        eventually(lambda: not Path(client.server.removeprefix("unix:")).parent.exists())


def test_a_server_of_an_earlier_version_is_refused():
    def stream_batches(request, context):
        plan = {"plan_id": "0" * 32, "rows": 10, "steps_per_epoch": 5}
        yield service_pb2.StreamBatchesResponse(plan=plan).SerializeToString()

    handlers = {"StreamBatches": grpc.unary_stream_rpc_method_handler(stream_batches)}
    service = grpc.method_handlers_generic_handler("varibatch.v1.VaribatchService", handlers)
    old = grpc.server(concurrent.futures.ThreadPoolExecutor(2), [service])
    address = f"127.0.0.1:{old.add_insecure_port('127.0.0.1:0')}"
    old.start()
    try:
        with pytest.raises(varibatch.PreconditionError, match="older than version 0.2.0"):
            varibatch.Client(address).plan("x", 2)
        refused = run(BIN_DIR / "varibatch", "sample", "x", "-k2", "--server", address, check=False)
        assert "older than version 0.2.0" in refused.stderr
    finally:
        old.stop(None).wait()
