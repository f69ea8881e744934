"""A release's checkpoints go on with the batches that followed them then, or else say so."""

import shutil

import pytest
import torch

import varibatch
from tests.releases import integrations
from tests.releases.inputs import BATCH_SIZE, SIGNALS
from tests.releases.plans import keywords_of
from tests.releases.release import RELEASES, needs_recorded_arithmetic
from tests.releases.training import run_sampler
from tests.support.data import draw
from varibatch.torch import BatchSampler


def checkpoints(release, folder):
    """Each with the state directory that was stored beside it."""
    return [
        pytest.param(release.folder / folder / "state", record, id=f"{release}-{folder}-{number}")
        for number, record in enumerate(release.read(f"{folder}/samplers.jsonl"))
    ]


@pytest.fixture
def resume(start_server, tmp_path, stored, record):
    folder = shutil.copytree(stored, tmp_path / "state")
    client = start_server("--state-dir", folder).client()

    def resume(state, **changes):
        keywords = keywords_of(record["keywords"]) | changes
        sampler = BatchSampler(client, "labelled", global_batch_size=BATCH_SIZE, **keywords)
        sampler.load_state_dict(state)
        assert sampler.step == state["step"]
        return sampler

    resume.client = client
    return resume


@needs_recorded_arithmetic
@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("stored", "record"), checkpoints(RELEASES[-1], "stored"))
def test_a_released_checkpoint_resumes(resume, record, saved_again, logged):
    sampler, batches = resume(record["state"]), []
    if saved_again:
        batches = run_sampler(sampler, 2, record["signals"])
        sampler = resume(sampler.state_dict())
    batches += run_sampler(sampler, len(record["batches"]) - len(batches), record["signals"])
    sampler.close()
    assert (batches, logged()) == (record["batches"], [])


@needs_recorded_arithmetic
@pytest.mark.parametrize(
    ("stored", "record"),
    checkpoints(RELEASES[0], "stored") + checkpoints(RELEASES[1], "revision-1"),
)
def test_one_of_an_earlier_algorithm_goes_on_after_one_warning(resume, record, logged):
    step, signals = record["state"]["step"], record["signals"]
    with pytest.raises(varibatch.PlanChangedError):
        resume(record["state"], seed=99)
    sampler, batches, snapshots = resume(record["state"]), [], []
    while sampler.step < 40:
        rows = next(iter(sampler.follow(sampler)))
        if signals:
            gradients = torch.from_numpy(SIGNALS[signals][rows]) + sampler.step
            outputs = torch.zeros_like(gradients, requires_grad=True)
            sampler.watch(outputs)
            (outputs * gradients).sum(1).mean().backward()
        batches.append(list(rows))
        state = sampler.state_dict()
        snapshots.append(state.get("feedback", {}).get("signals"))
        sampler = resume(state) if sampler.step == 25 else sampler
    [warning] = logged()
    assert f"from step {step} it gets other batches" in warning
    keywords = keywords_of(record["keywords"])
    for at, (batch, snapshot) in enumerate(zip(batches, snapshots, strict=True), step):
        today = draw(
            resume.client, "labelled", BATCH_SIZE, 1, start=at, signals=snapshot, **keywords
        )
        assert batch == today[0].tolist(), at
    # Its reports still count, though the first algorithm sent wide gradients whole.
    assert len(set(snapshots)) >= 3 if signals else set(snapshots) == {None}


@needs_recorded_arithmetic
@pytest.mark.parametrize(
    ("release", "record"),
    [
        pytest.param(release, record, id=f"{release}-{record['job']}")
        for release in RELEASES[1:]
        for record in release.read("stored/attached.jsonl")
    ],
)
def test_what_attach_stored_resumes(release, record, start_server, tmp_path, logged):
    if record["job"].startswith(("sentences", "neighbors")):
        pytest.importorskip("sentence_transformers", "6")  # Older ones cannot load these models.
    stored = shutil.copytree(release.folder / "stored", tmp_path / "stored")
    client = start_server("--state-dir", stored / "state").client()
    job, _, until = integrations.JOBS[record["job"]]
    parts = job(client, stored / "attached" / record["job"], until)
    if record["job"] == "trainer":  # It has a mixture, whose sources now take turns.
        [warning] = logged()
        assert "from step 11 it gets other batches" in warning
        assert sum(map(len, parts)) == sum(map(len, record["parts"]))
    else:
        assert (parts, logged()) == (record["parts"], [])
