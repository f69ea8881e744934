"""The examples that need no PyTorch."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.data import gaussian
from tests.support.server import ROOT, run
from tests.support.waiting import eventually

K, STEPS = 500, 8000  # Far more than the buffers on the way hold.


def test_the_numpy_loop_learns_the_rare_classes():
    output = run(sys.executable, ROOT / "client/examples/numpy_loop.py").stdout
    assert float(output.split()[-1]) > 0.8


@pytest.fixture
def checkout(tmp_path):
    """A copy of the protocol and the examples, and nothing else of the project."""
    for folder in ("proto", "client/examples"):
        generated = shutil.ignore_patterns("gen", "node_modules")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=generated)
    return tmp_path / "client/examples"


def build_go(folder):
    run("buf", "generate", "../../../proto", cwd=folder, timeout=280)
    run("go", "build", "-o", "batches", ".", cwd=folder, timeout=280)
    return [folder / "batches"]


def build_node(folder):
    run("npm", "install", cwd=folder)
    return ["node", folder / "batches.mjs"]


@pytest.mark.slow
@pytest.mark.parametrize(("language", "build"), [("go", build_go), ("node", build_node)])
def test_another_language_gets_the_same_batches_across_a_restart(
    start_server, checkout, tmp_path, language, build
):
    if not shutil.which(language):
        pytest.skip(f"{language} is not installed")
    np.save(tmp_path / "x.npy", gaussian(20_000, 2))
    server = start_server("--dataset", tmp_path / "x.npy", "--name", "x")
    command = [*build(checkout / language), server.address, "x", str(K), str(STEPS)]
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
