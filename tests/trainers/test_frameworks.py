"""Under Accelerate and Lightning, a job ends where one plain process does, whatever happens."""

import subprocess
import sys

import pytest
import torch

from tests.support.server import environment, run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.support.waiting import eventually
from tests.trainers.frameworks_job import BATCH_SIZE
from tests.trainers.jobs import WEIGHTED, train_alone


class Job:
    def __init__(self, server, folder, framework, feedback):
        self.server, self.folder, self.framework = server, folder, framework
        self.feedback = feedback
        self.env = LOOPBACK | {"VARIBATCH_SERVER": server.address}

    def command(self, world_size, until, *flags):
        job = "-m", "tests.trainers.frameworks_job", self.framework, self.folder, "--until", until
        job += (*flags, *["--feedback"] * self.feedback)
        if self.framework == "accelerate" and world_size > 1:
            return torchrun(world_size, *job)
        return [str(part) for part in (sys.executable, *job, "--devices", world_size)]

    def run(self, *arguments):
        run(*self.command(*arguments), env=self.env, timeout=280)

    def run_through_an_outage(self, *arguments):
        paused, log = self.folder / "paused", self.folder / "log"
        command, env = self.command(*arguments), environment(self.env)
        with (
            log.open("w") as output,
            subprocess.Popen(command, env=env, stderr=output) as process,
        ):
            try:
                eventually(lambda: paused.exists() or process.poll() is not None, 150)
                assert paused.exists(), log.read_text()
                self.server.kill()
                paused.unlink()
                eventually(lambda: "trying again" in log.read_text(), 60, explain=log.read_text)
                self.server.start()
                assert process.wait(90) == 0, log.read_text()
            finally:
                process.terminate()

    def assert_ended_like_one_process(self, client, steps):
        saved = torch.load(self.folder / "model.pt")

        def distance(**options):
            alone = train_alone(client, steps, BATCH_SIZE, dtype=torch.float64, **options)
            return max((saved[k] - v).abs().max() for k, v in alone.state_dict().items())

        assert distance(**({"feedback": True} if self.feedback else WEIGHTED)) < 1e-9
        assert distance(**({} if self.feedback else WEIGHTED | {"weights": "none"})) > 1e-5


@pytest.fixture
def make_job(start_server, toy_flags, tmp_path):
    server = start_server(*toy_flags, "--state-dir", tmp_path / "state")
    return lambda framework, feedback=False: Job(server, tmp_path, framework, feedback)


each_framework = pytest.mark.parametrize("framework", ["accelerate", "lightning"])


# Epochs have 5 steps.
@each_framework
def test_two_ranks_outlive_their_server_and_one_resumes(client, make_job, framework):
    job = make_job(framework)
    job.run_through_an_outage(2, 12, "--parts", 2, "--workers", 1, "--pause-at", 6)
    job.assert_ended_like_one_process(client, 12)
    job.run(1, 18, "--parts", 4)
    job.assert_ended_like_one_process(client, 18)


@each_framework
def test_a_job_with_feedback_resumes_at_other_world_sizes(client, make_job, framework):
    job = make_job(framework, feedback=True)
    job.run_through_an_outage(1, 7, "--parts", 2, "--pause-at", 3)
    job.run_through_an_outage(2, 15, "--workers", 1, "--pause-at", 11)
    job.run(2, 22, "--parts", 2)
    job.assert_ended_like_one_process(client, 22)


def test_lightning_may_fork_its_ranks_after_grpc_was_used(client, make_job):
    job = make_job("lightning")
    job.run(2, 7, "--strategy", "ddp_fork", "--parts", 2)
    job.assert_ended_like_one_process(client, 7)


FORK_IN_USE = """
import os, pytest, varibatch
from varibatch.torch import BatchSampler, _fork
client, other = varibatch.Client(retry_timeout=1), varibatch.Client()
client.plan("toy", 10), other.plan("toy", 10)
if os.fork() == 0:
    try:
        len(BatchSampler(client, "toy", global_batch_size=10))
    except varibatch.UnavailableError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
_fork._SECONDS_TO_STOP = 1
with pytest.raises(varibatch.PreconditionError, match="every other Client"):
    _fork.stop_grpc(client)
"""


def test_a_fork_while_grpc_is_in_use_is_named(make_job):
    assert "was forked" in run(sys.executable, "-c", FORK_IN_USE, env=make_job("").env).stdout
