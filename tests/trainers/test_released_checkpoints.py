"""A release's checkpoints go on with the batches that followed them then."""

import shutil

import pytest

from tests.releases import integrations
from tests.releases.inputs import BATCH_SIZE
from tests.releases.release import RELEASES, needs_recorded_arithmetic
from tests.releases.training import run_sampler
from varibatch.torch import BatchSampler

pytestmark = pytest.mark.core

CHECKPOINTS = [
    pytest.param(release, record, id=f"{release}-{record['signals']}-{record['state']['step']}")
    for release in RELEASES
    for record in release.read("stored/samplers.jsonl")
]


@needs_recorded_arithmetic
@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("release", "record"), CHECKPOINTS)
def test_a_released_checkpoint_resumes(release, record, saved_again, start_server, tmp_path):
    folder = shutil.copytree(release.folder / "stored/state", tmp_path / "state")
    client = start_server("--state-dir", folder).client()

    def resume(state):
        sampler = BatchSampler(
            client, "labelled", global_batch_size=BATCH_SIZE, **record["keywords"]
        )
        sampler.load_state_dict(state)
        return sampler

    sampler = resume(record["state"])
    assert sampler.step == record["state"]["step"]
    batches = []
    if saved_again:
        batches = run_sampler(sampler, 2, record["signals"])
        sampler = resume(sampler.state_dict())
    batches += run_sampler(sampler, len(record["batches"]) - len(batches), record["signals"])
    sampler.close()
    assert batches == record["batches"]


@needs_recorded_arithmetic
@pytest.mark.parametrize(
    ("release", "record"),
    [
        pytest.param(release, record, id=f"{release}-{record['job']}")
        for release in RELEASES[1:]
        for record in release.read("stored/attached.jsonl")
    ],
)
def test_what_attach_stored_resumes(release, record, start_server, tmp_path, caplog):
    if record["job"].startswith(("sentences", "neighbors")):
        pytest.importorskip("sentence_transformers", "6")  # Older ones cannot load these models.
    stored = shutil.copytree(release.folder / "stored", tmp_path / "stored")
    client = start_server("--state-dir", stored / "state").client()
    job, _, until = integrations.JOBS[record["job"]]
    assert job(client, stored / "attached" / record["job"], until) == record["parts"]
    assert not [each for each in caplog.records if each.name == "varibatch"]
