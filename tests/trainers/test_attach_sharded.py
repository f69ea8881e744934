"""Under DeepSpeed and FSDP2 on CPUs, a step is still the one that a plain trainer takes."""

import json

import pytest
import torch

import varibatch
from tests.support.data import gaussian
from tests.support.server import run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.trainers import lightning_deepspeed_job as job
from tests.trainers import matrix
from tests.trainers.attach_jobs import K, distance
from tests.trainers.sharded_job import KINDS, signals_of_first_step
from tests.trainers.test_attach_matrix import errors

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_and_signals(server, tmp_path, monkeypatch, kind):
    if "fp16" in kind and not torch.ops.mkldnn._is_mkldnn_fp16_supported():
        pytest.skip("DeepSpeed refuses fp16 on a CPU without it")
    plain = matrix.CASES["llama"](tmp_path, range(K), **matrix.one_step(1))
    plain.model.save_pretrained(tmp_path / "model")
    env = LOOPBACK | {"VARIBATCH_SERVER": server.address}
    run(*torchrun(2, "-m", "tests.trainers.sharded_job", tmp_path, kind), env=env, timeout=280)
    ranks = [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]
    tolerance = 0.02 if "fp16" in kind else 2e-4
    for way in matrix.WAYS | matrix.PACKED_WAYS:
        assert errors("llama", way, [rank[way] for rank in ranks])[0] < tolerance, way
        assert False not in ranks[0][way]["unreduced"]
    monkeypatch.setenv("VARIBATCH_SERVER", server.address)
    monkeypatch.setattr(varibatch.Feedback, "report", None)
    with pytest.warns(UserWarning, match="first epoch"):
        expected = signals_of_first_step(plain)
    found = ranks[0]["signals"] | ranks[1]["signals"]
    assert max(distance(found[row], expected[row]) for row in range(K)) < tolerance


def test_lightning_trains_under_deepspeed(server, client):
    client.upload("deepspeed", gaussian(job.ROWS, 2))
    env = LOOPBACK | {"VARIBATCH_SERVER": server.address}
    output = run(*torchrun(1, "-m", job.__name__), env=env, timeout=280).stdout
    batches = client.batches("deepspeed", job.K, count=job.STEPS, micro_batches=2)
    expected = [part.indices.tolist() for batch in batches for part in batch.parts]
    assert json.dumps(expected) in output
