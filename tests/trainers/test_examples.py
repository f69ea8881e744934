"""Each example, on two processes, ends with the loss of one process on the same batches."""

import re
import sys

import pytest

from client.examples.toy_problem import report
from tests.support.server import ROOT, run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.trainers.jobs import train_alone

pytestmark = pytest.mark.slow
EXAMPLES = ROOT / "client/examples"
RAY_ON_LOOPBACK = """
import os, subprocess, sys, varibatch
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
with varibatch.serve() as client:
    env = os.environ | {"VARIBATCH_SERVER": client.server}
    subprocess.run([sys.executable, f"{sys.argv[1]}/ray_train.py"], env=env, check=True)
"""


def final_loss(text):
    return float(re.search(r"final loss ([\d.]+)", text)[1])


@pytest.fixture(scope="module")
def loss_alone(client):
    loss = final_loss(report(train_alone(client, 75)))
    assert abs(final_loss(report(train_alone(client, 75, seed=1))) - loss) > 1e-5
    return pytest.approx(loss, abs=3e-6)


@pytest.fixture
def example(server, tmp_path):
    def output(*command, env=None):
        env = LOOPBACK | {"VARIBATCH_SERVER": server.address} | (env or {})
        return run(*command, env=env, cwd=tmp_path, timeout=280).stdout

    return output


def test_torchrun_with_a_resume(example, loss_alone):
    script = EXAMPLES / "torch_ddp.py", "--checkpoint", "run.pt"
    assert final_loss(example(*torchrun(2, *script, "--epochs", 2))) != loss_alone
    assert final_loss(example(*torchrun(2, *script))) == loss_alone


# Lightning-AI/pytorch-lightning 20272, 13316
def test_lightning_with_a_resume(example, loss_alone):
    script = sys.executable, EXAMPLES / "lightning_trainer.py"
    assert final_loss(example(*script, "--steps", 37)) != loss_alone
    assert final_loss(example(*script, "--resume", "last.ckpt")) == loss_alone


# huggingface/accelerate 4075
def test_accelerate_with_a_resume(example, loss_alone):
    script = EXAMPLES / "accelerate_loop.py", "--checkpoint", "run"
    assert final_loss(example(*torchrun(2, *script, "--epochs", 2))) != loss_alone
    assert final_loss(example(*torchrun(2, *script))) == loss_alone


# huggingface/accelerate 4075
def test_ray_train(example, loss_alone, tmp_path_factory):
    isolated = "unshare", "--map-root-user", "--net"
    if run(*isolated, "ip", "link", check=False).returncode:
        pytest.skip("Ray listens on every interface, so it runs only in a network namespace")
    # Without this file, Ray asks the cloud providers' metadata services where it runs.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    env = {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Its address is then the loopback one.
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    output = example(*isolated, sys.executable, "-c", RAY_ON_LOOPBACK, EXAMPLES, env=env)
    assert final_loss(output) == loss_alone


def test_from_raw_images_to_a_trained_network(example):
    output = example(sys.executable, EXAMPLES / "embed_and_train.py", "--images", 1500)
    assert float(output.split()[-1]) > 0.75
