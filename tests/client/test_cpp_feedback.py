"""The C++ FeedbackStream, across ranks and checkpoints."""

import concurrent.futures
import itertools

import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.server import BIN_DIR, run

STEPS_PER_EPOCH = 10
_jobs = itertools.count()


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(gaussian(500, 6))


def run_ranks(server, dataset, world_size, *arguments):
    command = (BIN_DIR / "feedback-rank", server.address, dataset, f"cpp-{next(_jobs)}")
    with concurrent.futures.ThreadPoolExecutor(world_size) as pool:
        return list(pool.map(lambda n: run(*command, n, world_size, *arguments), range(world_size)))


def global_batches(server, dataset, world_size, checkpoint_every, *start):
    ranks = run_ranks(server, dataset, world_size, checkpoint_every, *start)
    assert not any(rank.stderr for rank in ranks)
    rows = [np.loadtxt(rank.stdout.splitlines(), dtype=np.int64) for rank in ranks]
    return np.stack(rows, axis=2).reshape(-1, 50)


def test_feedback_changes_the_batches_after_the_first_epoch(server, client, dataset):
    same = global_batches(server, dataset, 1, 100) == draw(client, dataset, 50, 35)
    assert same.all(axis=1).tolist() == [step < STEPS_PER_EPOCH for step in range(35)]


@pytest.mark.parametrize("checkpoint_every", [7, STEPS_PER_EPOCH])
def test_two_ranks_that_resume_see_the_batches_of_one_that_does_not(
    server, dataset, checkpoint_every
):
    resumed = global_batches(server, dataset, 2, checkpoint_every)
    assert np.array_equal(resumed, global_batches(server, dataset, 1, 100))


@pytest.mark.parametrize("checkpoint_every", [1, 7])
@pytest.mark.parametrize(
    ("way", "options", "rows", "seals", "turns"),
    [
        ("focus", {"focus": True}, 500, range(9, 35, 3), range(12, 35, 3)),
        ("focus", {"focus": True}, 4000, [64, 84, 104], [80, 100, 120]),
        ("gradients", {}, 6400, [120], [128]),
        ("neighbors", {"method": "neighbors", "group_size": 5}, 500, [10, 20, 30], [10, 20, 30]),
    ],
)
def test_rounds_are_sealed_where_the_plan_says(
    server, client, upload, way, options, rows, seals, turns, checkpoint_every
):
    name, steps = upload(gaussian(rows, 6)), turns[-1] + 2
    found = global_batches(server, name, 2, checkpoint_every, 0, way, steps)
    assert len(found) == steps
    kind = "embedding" if way == "neighbors" else "gradient"
    feedback, sealed, signals = varibatch.Feedback(client, name, kind=kind), [], None
    for step, batch in enumerate(found):
        if step in seals:
            sealed.append(feedback.seal())
        if step in turns:
            signals = sealed.pop(0)
        expected = draw(client, name, 50, 1, start=step, signals=signals, **options)[0]
        assert np.array_equal(batch, expected), step
        feedback.report(step, batch, np.c_[np.sin(batch + step), np.ones(50)])


def test_a_checkpoint_without_a_plan_id_goes_on_after_one_warning(server, client, dataset):
    """Releases before 0.2.0 saved such a one at a round's end."""
    [rank] = run_ranks(server, dataset, 1, 7, STEPS_PER_EPOCH)
    assert rank.stderr.count("step 10 is no checkpoint") == len(rank.stderr.splitlines()) == 1
    found = np.loadtxt(rank.stdout.splitlines(), dtype=np.int64)
    assert np.array_equal(found[:10], draw(client, dataset, 50, 10, start=STEPS_PER_EPOCH))
