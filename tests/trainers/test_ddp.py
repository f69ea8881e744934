"""A data-parallel job ends where one process does, whatever happens on the way."""

import subprocess

import pytest
import torch

from tests.support.server import environment, run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.support.waiting import eventually
from tests.trainers.jobs import WEIGHTED, train_alone


class Job:
    def __init__(self, server, folder, feedback, batch_size):
        self.server, self.feedback, self.batch_size = server, feedback, batch_size
        self.checkpoint = folder / "job.pt"
        self.env = LOOPBACK | {"VARIBATCH_SERVER": server.address}

    def command(self, world_size, *flags):
        flags += ("--batch-size", self.batch_size, *["--feedback"] * self.feedback)
        return torchrun(world_size, "-m", "tests.trainers.jobs", self.checkpoint, *flags)

    def assert_ended_like_one_process(self, client):
        saved = torch.load(self.checkpoint)

        def distance(**options):
            steps = saved["sampler"]["step"]
            alone = train_alone(client, steps, self.batch_size, dtype=torch.float64, **options)
            return max((saved["model"][k] - v).abs().max() for k, v in alone.state_dict().items())

        assert distance(**({"feedback": True} if self.feedback else WEIGHTED)) < 1e-9
        assert distance(**({} if self.feedback else WEIGHTED | {"seed": 1})) > 1e-5


@pytest.fixture
def make_job(start_server, toy_flags, tmp_path):
    server = start_server(*toy_flags, "--state-dir", tmp_path / "state")
    return lambda feedback, batch_size=40: Job(server, tmp_path, feedback, batch_size)


with_and_without_feedback = pytest.mark.parametrize("feedback", [False, True])


# Also NVIDIA-NeMo/Automodel 533
@with_and_without_feedback
def test_a_job_is_checkpointed_and_resumed_at_world_size_4(client, make_job, feedback):
    job = make_job(feedback)
    # Epochs have 25 steps: the first checkpoint is within one, the second at the end of one.
    for world_size, until in [(2, 32), (4, 75), (2, 110)]:
        run(*job.command(world_size, "--until", until, "--workers", 1), env=job.env, timeout=280)
        job.assert_ended_like_one_process(client)
        job.server.kill()
        job.server.start()


@with_and_without_feedback
def test_a_job_outlives_its_server(client, make_job, feedback, tmp_path):
    # Large batches use up sooner what the job had read ahead when the server died.
    job = make_job(feedback, 200 if feedback else 800)
    paused, log = job.checkpoint.with_suffix(".paused"), tmp_path / "log"
    command = job.command(2, "--pause-at", 7)
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment(job.env), stderr=output) as process,
    ):
        try:
            eventually(paused.exists, 90, explain=log.read_text)
            job.server.kill()
            paused.unlink()
            eventually(lambda: "trying again" in log.read_text(), 180, explain=log.read_text)
            job.server.start()
            job.checkpoint.with_suffix(".stop").touch()
            assert process.wait(90) == 0, log.read_text()
        finally:
            process.terminate()
    job.assert_ended_like_one_process(client)
