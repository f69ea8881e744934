"""The examples that need no PyTorch."""

import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from tests.support.cutting_proxy import CuttingProxy
from tests.support.data import gaussian
from tests.support.server import ROOT, run
from tests.support.waiting import eventually

K, STEPS = 500, 8000  # Far more than the buffers on the way hold.


def test_the_numpy_loop_learns_the_rare_classes():
    output = run(sys.executable, ROOT / "client/examples/numpy_loop.py").stdout
    assert float(output.split()[-1]) > 0.8


def test_the_asynchronous_worker_gets_the_hard_prompts():
    output = run(sys.executable, ROOT / "client/examples/async_rollouts.py").stdout
    before, after, in_pool, drawn = map(float, re.findall(r"0\.\d+", output))
    assert after > before + 0.05
    assert drawn > 2 * in_pool


def build_go(folder):
    run("buf", "generate", "../../../proto", cwd=folder, timeout=280)
    run("go", "build", "-o", "batches", ".", cwd=folder, timeout=280)
    return [folder / "batches"]


def build_node(folder):
    run("npm", "install", cwd=folder)
    return ["node", folder / "batches.mjs"]


@pytest.fixture(scope="module", params=["go", "node"])
def program(request, tmp_path_factory):
    """Built in a copy of the protocol and the examples, with nothing else of the project."""
    language, checkout = request.param, tmp_path_factory.mktemp("checkout")
    if not shutil.which(language):
        pytest.skip(f"{language} is not installed")
    for folder in ("proto", "client/examples"):
        generated = shutil.ignore_patterns("gen", "node_modules")
        shutil.copytree(ROOT / folder, checkout / folder, ignore=generated)
    return {"go": build_go, "node": build_node}[language](checkout / "client/examples" / language)


def as_lines(batches):
    return [" ".join(map(str, [each.step, *each.indices])) for each in batches]


@pytest.mark.slow
def test_another_language_gets_the_same_batches_across_a_restart(start_server, program, tmp_path):
    np.save(tmp_path / "x.npy", gaussian(20_000, 2))
    server = start_server("--dataset", tmp_path / "x.npy", "--name", "x")
    command = [*program, server.address, "x", str(K), str(STEPS)]
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as example,
        ThreadPoolExecutor(1) as background,
    ):
        try:
            first = example.stdout.readline()
            server.kill()
            rest = background.submit(example.stdout.readlines)
            eventually(lambda: "resuming" in log.read_text(), explain=log.read_text)
            server.start()
            assert example.wait(200) == 0, log.read_text()
        finally:
            example.kill()
    for line, batch in zip(
        [first, *rest.result()], server.client().batches("x", K, count=STEPS), strict=True
    ):
        assert list(map(int, line.split())) == [batch.step, *batch.indices]


@pytest.mark.slow
@pytest.mark.parametrize("code", ["OK", "INTERNAL", "RESOURCE_EXHAUSTED"])
def test_another_language_gets_every_part_through_a_proxy_that_cuts(
    program, server, client, upload, code
):
    name = upload(gaussian(20_000, 2))
    with CuttingProxy(server, grpc.StatusCode[code], messages=2) as proxy:
        printed = run(*program, proxy.address, name, K, 200, 4).stdout.splitlines()
        assert proxy.calls > 1
    batches = client.batches(name, K, count=200, micro_batches=4)
    assert printed == as_lines(part for batch in batches for part in batch.parts)


@pytest.mark.slow
def test_another_language_stops_when_its_plan_has_changed(start_server, program, tmp_path):
    np.save(tmp_path / "x.npy", gaussian(20_000, 2))
    server = start_server("--dataset", tmp_path / "x.npy", "--name", "x")
    command = [*program, server.address, "x", str(K), str(1000 * STEPS)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as example:
        try:
            example.stdout.readline()
            server.kill()
            np.save(tmp_path / "x.npy", gaussian(20_000, 3))
            server.start()
            errors = example.communicate(timeout=30)[1]
        finally:
            example.kill()
    assert example.returncode == 1
    assert "failedprecondition" in errors.lower().replace("_", "")


@pytest.mark.slow
def test_another_language_reaches_loopback_past_a_proxy(program, server, client, upload):
    name = upload(gaussian(100, 2))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = dict.fromkeys(["http_proxy", "https_proxy", "HTTPS_PROXY", "grpc_proxy"], proxy)
        env |= dict.fromkeys(["no_proxy", "NO_PROXY", "no_grpc_proxy"], "")
        printed = run(*program, server.address, name, 10, 3, env=env, timeout=20).stdout
    assert printed.splitlines() == as_lines(client.batches(name, 10, count=3))
