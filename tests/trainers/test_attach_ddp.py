"""attach on two ranks. One job plays all the scenes, since a start takes longer than they do."""

import itertools
import subprocess

import pytest
import torch

from tests.support.server import Server, environment
from tests.support.torchrun import LOOPBACK, torchrun
from tests.support.waiting import eventually
from tests.trainers.attach_jobs import (
    LONGEST,
    STEPS_PER_EPOCH,
    K,
    distance,
    make_trainer,
    pairs,
    parameters,
    repeats_a_word,
    trainers_gradient,
)
from varibatch.transformers import attach

SCENES = "paused", "by_rank", "local", "resumed", "sentences", "focus", "neighbors", "refusals"
STEPS = 2 * STEPS_PER_EPOCH


def one_process(client, folder, checkpoint=None, **arguments):
    trainer = make_trainer(folder, **arguments)
    attach(trainer, "embedding", client, max_tokens=2 * LONGEST)
    trainer.train(checkpoint)
    return trainer


def rows_by_step(ranks, steps):
    each_rank = [itertools.batched(parts, len(parts) // steps) for parts in ranks]
    return [
        sorted(row for parts in step for part in parts for row in part)
        for step in zip(*each_rank, strict=True)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("job")


@pytest.fixture(scope="module")
def alone(client, folder):
    return one_process(client, folder / "alone", save_strategy="steps", save_steps=3)


@pytest.fixture(scope="module")
def scenes(folder, alone):
    """Each scene's results, by rank. The server is killed in the first, and keeps no state."""
    command, log = torchrun(2, "-m", "tests.trainers.attach_jobs", folder, *SCENES), folder / "log"
    with Server() as server, log.open("w") as output:
        env = environment(LOOPBACK | {"VARIBATCH_SERVER": server.address})
        with subprocess.Popen(command, env=env, stdout=output, stderr=output) as job:
            try:
                eventually(
                    lambda: len(list(folder.glob("paused.?"))) == 2 or job.poll(),
                    150,
                    explain=log.read_text,
                )
                server.kill()
                (folder / "go").touch()
                eventually(lambda: "trying again" in log.read_text(), 30, explain=log.read_text)
                server.start()
                assert job.wait(150) == 0, log.read_text()
            finally:
                job.terminate()
    return {name: [torch.load(folder / f"{name}.{r}.pt") for r in range(2)] for name in SCENES}


@pytest.mark.parametrize(("scene", "first_step"), [("local", 0), ("paused", 0), ("resumed", 3)])
def test_two_ranks_end_where_one_process_does(scenes, alone, scene, first_step):
    found = rows_by_step([rank["trained"] for rank in scenes[scene]], STEPS - first_step)
    assert found == rows_by_step([alone.trained], STEPS)[first_step:]
    for rank in scenes[scene]:
        torch.testing.assert_close(rank["parameters"], parameters(alone))


@pytest.mark.parametrize("step", [STEPS_PER_EPOCH, 7])
def test_one_process_resumes_from_two_ranks(client, scenes, folder, alone, step):
    resumed = one_process(client, folder, f"{folder}/local/checkpoint-{step}")
    assert resumed.trained == alone.trained[step * len(alone.trained) // STEPS :]
    torch.testing.assert_close(parameters(resumed), parameters(alone))


def rows_of(result):
    return list(itertools.chain(*result["trained"]))


def test_without_average_tokens_across_devices_each_rank_has_its_own_mean(scenes, tmp_path):
    ranks = scenes["by_rank"]
    mean = sum(trainers_gradient(tmp_path, rows_of(rank), {}) for rank in ranks) / 2
    assert distance(ranks[0]["gradient"], mean) < 1e-4
    whole = trainers_gradient(tmp_path, rows_of(ranks[0]) + rows_of(ranks[1]), {})
    assert distance(whole, mean) > 1e-3


# huggingface/sentence-transformers 3348
def test_sentence_ranks_have_full_batches_without_duplicates_and_resume(scenes):
    for whole, resumed in scenes["sentences"]:
        assert [len(anchors) for anchors, _ in whole["trained"]] == [K // 2] * STEPS
        assert resumed["trained"] == whole["trained"][7:]
        assert torch.equal(resumed["parameters"], whole["parameters"])
    for first, second in zip(*(whole["trained"] for whole, _ in scenes["sentences"]), strict=True):
        assert not repeats_a_word([a + b for a, b in zip(first, second, strict=True)])


def test_two_ranks_with_focus_end_where_one_process_does(scenes, tmp_path):
    trainer = make_trainer(tmp_path, num_train_epochs=3)
    attach(trainer, focus=True, max_tokens=2 * LONGEST)
    trainer.train()
    steps = 3 * STEPS_PER_EPOCH
    found = rows_by_step([rank["trained"] for rank in scenes["focus"]], steps)
    assert found == rows_by_step([trainer.trained], steps)
    torch.testing.assert_close(scenes["focus"][0]["parameters"], parameters(trainer))


def test_one_process_resumes_focus_from_the_checkpoint_of_two(scenes, folder, tmp_path):
    trainer = make_trainer(tmp_path, num_train_epochs=3)
    attach(trainer, focus=True, max_tokens=2 * LONGEST)
    trainer.train(f"{folder}/focus/checkpoint-7")
    torch.testing.assert_close(scenes["focus"][0]["parameters"], parameters(trainer))


def test_two_ranks_with_neighbors_train_on_each_row_once_an_epoch(scenes):
    ranks = [rank["trained"][STEPS_PER_EPOCH:] for rank in scenes["neighbors"]]
    rows = [
        list(row) for batches in ranks for columns in batches for row in zip(*columns, strict=True)
    ]
    assert sorted(rows) == sorted([int(text[1:]) for text in row.values()] for row in pairs())


def test_all_ranks_are_refused_together(scenes):
    for rank in scenes["refusals"]:
        assert "the ranks differ" in rank["unlike"]
        assert "no column 'nothing'" in rank["one_rank"]
        assert 'client="HOST:PORT"' in rank["machines"]


def test_ranks_of_a_plain_sampler_that_disagree_all_raise(scenes):
    for rank in scenes["refusals"]:
        assert "the ranks differ in their plans for 'disagreed'" in rank["disagreed"]
        assert rank["agreed"] == 3
