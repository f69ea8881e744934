"""Both clients tell a server that is working from one that is away, and resume what is cut."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import varibatch
from tests.support import cli as program
from tests.support import heavy
from tests.support.cutting_proxy import CuttingProxy
from tests.support.data import draw, gaussian
from tests.support.server import environment, run

K, STEPS = 5000, 40


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(gaussian(20_000, 2))


def python_batches(proxy, dataset):
    return draw(varibatch.Client(proxy.address), dataset, K, STEPS, method="uniform")


def cpp_batches(proxy, dataset):
    flags = f"-k{K}", f"--count={STEPS}", "--method=uniform"
    result = program.cli_at(proxy, "sample", dataset, *flags)
    return [batch["indices"] for batch in program.lines(result)]


@pytest.mark.parametrize("batches", [python_batches, cpp_batches])
@pytest.mark.parametrize(
    "code", ["OK", "INTERNAL", "UNKNOWN", "UNIMPLEMENTED", "RESOURCE_EXHAUSTED"]
)
def test_a_stream_resumes_whatever_status_a_proxy_cuts_it_with(server, dataset, batches, code):
    with CuttingProxy(server, grpc.StatusCode[code], messages=2) as proxy:
        assert np.array_equal(batches(proxy, dataset), batches(server, dataset))
        assert proxy.calls > 1


def test_an_inspection_that_is_cut_short_is_not_taken_for_whole(server, dataset):
    with CuttingProxy(server, grpc.StatusCode.OK, messages=1) as proxy:
        inspection = varibatch.Client(proxy.address).inspect(dataset, 10, batches=1)
        assert (len(inspection.marginals), proxy.calls) == (20_000, 4)
    with CuttingProxy(server, grpc.StatusCode.OK, messages=1) as proxy:
        program.cli_at(proxy, "inspect", dataset, "-k10", "--batches=1")
        assert proxy.calls >= 4


def test_a_frozen_server_is_given_up_on_by_every_kind_of_call(start_server, tmp_path):
    server = start_server()
    client = server.client(retry_timeout=1)
    client.upload("data", gaussian(1000, 4))
    (file,) = program.save(tmp_path, x=gaussian(1000, 4))
    flags = "--server", server.address, "--retry-timeout", 1
    streaming = program.start("sample", "data", "-k8", "--forever", *flags)
    streaming.stdout.readline()
    server.process.send_signal(signal.SIGSTOP)
    commands = [["datasets"], ["upload", "x", file], ["inspect", "data", "-k8"]]
    calls = [
        lambda: client.select("data", 5),
        lambda: client.inspect("data", 8),
        lambda: client.test_mmd("data", "data"),
        varibatch.Feedback(client, "data").seal,
    ]
    with ThreadPoolExecutor(len(calls)) as threads:
        failures = [threads.submit(call) for call in calls]
        for process in [streaming, *(program.start(*command, *flags) for command in commands)]:
            assert "is unavailable" in process.communicate(timeout=15)[1]
            assert process.returncode == 1
        assert all(isinstance(each.exception(15), varibatch.UnavailableError) for each in failures)


SCRIPT = f"""
import sys, varibatch
client = varibatch.Client(sys.argv[1], retry_timeout=2.5)
if sys.argv[2] == "stream":
    stream = client.batches("heavy", {heavy.BATCH_SIZE}, pool={heavy.POOL})
    print("waiting", flush=True)
    next(stream)
else:
    print("waiting", flush=True)
    varibatch.Feedback(client, "heavy", job="alone").seal(world_size=2)
"""


def test_neither_a_long_computation_nor_a_suspended_client_is_an_outage(start_server, heavy_file):
    server = start_server("--threads", 1, "--dataset", heavy_file)
    server.client().plan("heavy", heavy.BATCH_SIZE)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    clients = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, server.address, call], env=environment(), **pipes
        )
        for call in ("stream", "seal")
    ]
    for client in clients:
        assert client.stdout.readline() == "waiting\n"
    flags = f"-k{heavy.BATCH_SIZE}", f"--pool={heavy.POOL}", "--server", server.address
    clients += [
        program.start(command, "heavy", *flags, "--retry-timeout=1")
        for command in ("sample", "inspect")
    ]
    time.sleep(4)
    # The server sleeps through it too, so that no message is there when the clients wake.
    for process in (*clients, server.process):
        process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    for process in (*clients, server.process):
        process.send_signal(signal.SIGCONT)
        time.sleep(0.1)
    time.sleep(0.5)
    for client in clients:
        client.kill()
        assert "unavailable" not in client.communicate()[1]
        assert client.returncode in (0, -signal.SIGKILL)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "dns:///localhost", "ipv4:127.0.0.1"])
def test_loopback_ignores_a_proxy(server, start_server, host):
    env = {"http_proxy": f"http://{start_server().address}", "no_proxy": "", "no_grpc_proxy": ""}
    address = f"{host}:{server.address.split(':')[1]}"
    assert "SERVING" in run(program.PROGRAM, "health", "--server", address, env=env).stdout
    script = "import sys, varibatch; assert varibatch.Client(sys.argv[1], retry_timeout=5).health()"
    run(sys.executable, "-c", script, address, env=env)
