"""The C++ FeedbackStream, across ranks and checkpoints."""

import concurrent.futures
import itertools

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw, gaussian
from tests.support.server import BIN_DIR, run

STEPS_PER_EPOCH = 10
_jobs = itertools.count()


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(gaussian(500, 6))


def global_batches(server, dataset, world_size, checkpoint_every, *start):
    command = (BIN_DIR / "feedback-rank", server.address, dataset, f"cpp-{next(_jobs)}")

    def rank(number):
        output = run(*command, number, world_size, checkpoint_every, *start).stdout
        return np.loadtxt(output.splitlines(), dtype=np.int64)

    with concurrent.futures.ThreadPoolExecutor(world_size) as pool:
        return np.stack(list(pool.map(rank, range(world_size))), axis=2).reshape(35, 50)


def test_feedback_changes_the_batches_after_the_first_epoch(server, client, dataset):
    same = global_batches(server, dataset, 1, 100) == draw(client, dataset, 50, 35)
    assert same.all(axis=1).tolist() == [step < STEPS_PER_EPOCH for step in range(35)]


@pytest.mark.parametrize("checkpoint_every", [7, STEPS_PER_EPOCH])
def test_two_ranks_that_resume_see_the_batches_of_one_that_does_not(
    server, dataset, checkpoint_every
):
    resumed = global_batches(server, dataset, 2, checkpoint_every)
    assert np.array_equal(resumed, global_batches(server, dataset, 1, 100))


@pytest.mark.parametrize(
    ("way", "options", "turns"),
    [
        ("focus", {"focus": True}, range(12, 35, 3)),
        ("neighbors", {"method": "neighbors", "group_size": 5}, [10, 20, 30]),
    ],
)
def test_rounds_of_focus_and_of_neighbors(server, client, dataset, way, options, turns):
    found = global_batches(server, dataset, 2, 7, 0, way)
    feedback = varibatch.Feedback(
        client, dataset, kind="embedding" if way == "neighbors" else "gradient"
    )
    for step, rows in enumerate(found):
        if step in turns:
            feedback.seal()
        assert np.array_equal(
            rows, draw(client, dataset, 50, 1, start=step, signals=feedback.signals, **options)[0]
        )
        feedback.report(step, rows, np.c_[np.sin(rows + step), np.ones(50)])


def test_a_run_keeps_its_revision_and_a_released_checkpoint_gets_the_first(server, client, upload):
    """At an epoch's end, version 0.1.0 saved a start step with no plan id."""
    name = upload(*clusters((100,) * 5))
    for start, revision, other in (0, None, 1), (STEPS_PER_EPOCH, 1, None):
        epoch = global_batches(server, name, 1, 7, start)[:STEPS_PER_EPOCH]
        for asked, is_equal in (revision, True), (other, False):
            expected = draw(client, name, 50, STEPS_PER_EPOCH, start=start, revision=asked)
            assert np.array_equal(epoch, expected) == is_equal
