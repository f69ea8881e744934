"""A run is a pure function of its rewards, whatever its ranks, timing, checkpoints and servers."""

import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import varibatch
from tests.support.prompts import graded_pool, play, play_together, rewards_of
from tests.support.server import BIN_DIR, run
from tests.support.waiting import eventually
from varibatch import Curriculum

ROWS, K, STEPS = 600, 12, 40
FEATURES, RATES = graded_pool(ROWS)


@pytest.fixture(scope="module")
def name(upload):
    return upload(FEATURES)


@pytest.fixture(scope="module")
def expected(client, name):
    """By lag."""
    return [play(Curriculum(client, name, K, lag=lag), RATES, STEPS) for lag in range(4)]


def ranks_of(client, name, world_size, state=None, **options):
    ranks = [
        Curriculum(client, name, K, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    for rank in ranks if state else ():
        rank.load_state_dict(json.loads(json.dumps(state)))
    return ranks


@pytest.fixture
def own_server(start_server, tmp_path):
    np.save(tmp_path / "x.npy", FEATURES)
    return lambda *flags: start_server("--dataset", tmp_path / "x.npy", *flags)


@settings(max_examples=15)
@given(st.integers(0, 3), st.randoms(use_true_random=True))
def test_any_order_of_calls_gives_the_same_batches(client, name, expected, lag, random):
    """Draws, reports in any order, repeats, estimates, and resumes from any earlier state."""
    ranks, pending, states = ranks_of(client, name, 1, lag=lag), {}, []
    while ranks[0].step < STEPS:
        action, step = random.random(), ranks[0].step
        if action < 0.04:
            states.append(ranks[-1].state_dict())
            world_size = random.choice([1, 2, 3])
            ranks, pending = (
                ranks_of(client, name, world_size, random.choice(states[-2:]), lag=lag),
                {},
            )
        elif action < 0.08:
            ranks[0].estimates()
        elif not pending or (action < 0.6 and min(pending) >= step - lag):
            pending[step] = [rank.draw() for rank in ranks]
            rows = np.stack([batch.indices for batch in pending[step]], 1).ravel()
            assert rows.tolist() == expected[lag][step].tolist()
        else:
            parts = list(zip(ranks, pending.pop(random.choice(list(pending))), strict=True))
            for rank, batch in random.sample(parts * 2, 2 * len(parts)):
                rank.report(batch, rewards_of(batch, RATES))


@pytest.mark.parametrize("lag", [0, 3])
def test_a_batch_depends_on_just_the_rewards_that_lag_allows(client, name, expected, lag):
    changed = Curriculum(client, name, K, lag=lag)
    play(changed, RATES, 2)
    drawn = play(changed, 1 - RATES % 1 * 2, lag + 2)
    assert [np.array_equal(*pair) for pair in zip(drawn, expected[lag][2:], strict=False)] == [
        *[True] * (lag + 1),
        False,
    ]


def test_drawing_too_far_ahead_raises_or_waits_for_another_thread(client, name, expected):
    curriculum = Curriculum(client, name, K, lag=1)
    first, _ = curriculum.draw(), curriculum.draw()
    with pytest.raises(varibatch.PreconditionError, match="step 2 depends on .* step 0"):
        curriculum.draw()
    threading.Timer(0.1, curriculum.report, [first, rewards_of(first, RATES)]).start()
    assert np.array_equal(curriculum.draw(wait=True).indices, expected[1][2])


def test_a_bad_report_is_refused_and_changes_nothing(client, name, expected):
    curriculum = Curriculum(client, name, K)
    old = curriculum.draw()
    curriculum.report(old, rewards_of(old, RATES))
    play(curriculum, RATES, 29)
    batch = curriculum.draw()
    good = rewards_of(batch, RATES)
    for which, rewards, message in [
        (batch, good.T, "8 rows, and the batch has 12"),
        (batch, good.ravel(), r"shape \(96,\)"),
        (batch, good[:, 0].tolist(), "a column for each rollout"),
        (batch, good[:, :0], "a column for each rollout"),
        (batch, good.astype(str), "real numbers"),
        (batch.indices, good, "the batch of 12 prompts"),
        (dataclasses.replace(batch, step=31), good, "step 31 cannot be drawn"),
        (dataclasses.replace(batch, step=-1), good, "step is -1"),
        (dataclasses.replace(batch, step=29), good, "other prompts or rewards"),
        (dataclasses.replace(old, step=30), good, "is not in step 30"),
        (old, 1 - rewards_of(old, RATES), "other prompts or rewards"),
    ]:
        with pytest.raises(varibatch.Error, match=message):
            curriculum.report(which, rewards)
    curriculum.report(old, rewards_of(old, RATES))
    curriculum.report(batch, good)
    assert np.array_equal(play(curriculum, RATES, 9), expected[0][31:])


def test_a_batch_in_flight_can_be_reported_after_a_resume(client, name, expected):
    before = Curriculum(client, name, K, lag=2)
    play(before, RATES, 5)
    in_flight = [before.draw(), before.draw()]
    [after] = ranks_of(client, name, 1, before.state_dict(), lag=2)
    for batch in in_flight:
        after.report(batch, rewards_of(batch, RATES))
    assert np.array_equal(play(after, RATES, 9), expected[2][7:16])


@pytest.mark.parametrize("world_size", [1, 2])
def test_a_lost_server_loses_nothing(own_server, expected, world_size):
    server = own_server()
    ranks = ranks_of(server.client(), "x", world_size, timeout=20)
    drawn = list(play_together(ranks, RATES, 20))
    batches = [rank.draw() for rank in ranks]
    for rank, batch in zip(ranks, batches, strict=True):
        server.kill()
        server.start()
        rank.report(batch, rewards_of(batch, RATES))
    with ThreadPoolExecutor() as pool:
        rest = list(pool.map(lambda rank: play(rank, RATES, 9), ranks))
    assert np.array_equal(drawn, expected[0][:20])
    assert np.array_equal(np.stack(rest, 2).reshape(9, K), expected[0][21:30])


def test_one_rank_fails_over_and_can_save_without_any_server(own_server, expected):
    servers = [own_server(), own_server()]
    client = varibatch.Client([server.address for server in servers], retry_timeout=1)
    curriculum = Curriculum(client, "x", K)
    play(curriculum, RATES, 5)
    servers[0].kill()
    assert np.array_equal(play(curriculum, RATES, 5), expected[0][5:10])
    servers[1].kill()
    with pytest.raises(varibatch.UnavailableError):
        curriculum.draw()
    [resumed] = ranks_of(own_server().client(), "x", 1, curriculum.state_dict())
    assert np.array_equal(play(resumed, RATES, 5), expected[0][10:15])


def test_a_lost_rank_is_named_and_the_job_resumes(client, name, expected):
    ranks = ranks_of(client, name, 2, timeout=0.3)
    play_together(ranks, RATES, 3)
    state = ranks[0].state_dict()
    play(ranks[0], 1 - RATES, 1)
    for call in ranks[0].draw, ranks[0].state_dict:
        with pytest.raises(varibatch.PreconditionError, match="rank 1 has not reported step 3"):
            call()
    resumed = ranks_of(client, name, 2, state)
    assert np.array_equal(play_together(resumed, RATES, 9), expected[0][3:12])


@pytest.mark.parametrize("job", [None, "used again"])
def test_two_jobs_of_one_name_never_mix(client, name, expected, job):
    dead = ranks_of(client, name, 2, job=job)
    play(dead[0], 1 - RATES, 1)
    older = ranks_of(client, name, 2, job=job)
    assert np.array_equal(play_together(older, RATES, 5), expected[0][:5])
    newer = ranks_of(client, name, 2, job=job)
    assert np.array_equal(play_together(newer[::-1], RATES, 5)[:, 1::2], expected[0][:5, ::2])
    for rank in older:
        with pytest.raises(varibatch.PreconditionError, match="a job name of its own"):
            rank.draw()


def test_ranks_that_differ_are_refused(client, name):
    Curriculum(client, name, K, world_size=2, job="differ").draw()
    first = Curriculum(client, name, K, world_size=2, job="differ")
    first.draw()
    with pytest.raises(varibatch.InvalidArgumentError, match="ranks of this job differ"):
        Curriculum(client, name, K, rank=1, world_size=2, job="differ", seed=1).draw()


def test_a_changed_plan_is_named_and_can_keep_what_was_learnt(client, name, upload, logged):
    first = Curriculum(client, name, K)
    play(first, RATES, STEPS)
    state = first.state_dict()
    grown = upload(np.vstack([FEATURES, FEATURES[:50] + 0.01]))
    with pytest.raises(varibatch.PlanChangedError, match=r"batch_size=12 \(now 6\)"):
        Curriculum(client, name, 6).load_state_dict(state)
    with pytest.raises(varibatch.PlanChangedError, match="other prompts"):
        Curriculum(client, grown, K).load_state_dict(state)
    changed = Curriculum(client, grown, 6, allow_plan_change=True)
    changed.load_state_dict(state)
    assert any("from step 40" in message for message in logged())
    assert np.array_equal(changed.estimates().visits[:ROWS], first.estimates().visits)
    assert play(changed, np.r_[RATES, RATES[:50]], 20).max() >= ROWS


def test_a_damaged_state_is_refused_and_the_run_goes_on(client, name, expected):
    curriculum = Curriculum(client, name, K)
    play(curriculum, RATES, 3)
    state = curriculum.state_dict()
    for change, message in [
        ({"checkpoint": state["checkpoint"][:-40]}, "damaged"),
        ({"checkpoint": None}, "damaged"),
        ({"version": 2}, "upgrade"),
    ]:
        with pytest.raises(varibatch.InvalidArgumentError, match=message):
            curriculum.load_state_dict(state | change)
    assert np.array_equal(play(curriculum, RATES, 3), expected[0][3:6])


def test_closed_and_idle_runs_are_freed(own_server, expected):
    client = own_server("--max-streams", 2, "--job-idle-seconds", 1).client()
    for _ in range(4):
        with Curriculum(client, "x", K) as closed:
            closed.draw()
    runs = [Curriculum(client, "x", K) for _ in range(3)]
    for each in runs[:2]:
        play(each, RATES, 3)
    with pytest.raises(varibatch.LimitError, match="curricula open"):
        runs[2].draw()

    def has_room():
        try:
            return play(runs[2], RATES, 1).any()
        except varibatch.LimitError:
            return False

    eventually(has_room)
    runs[2].close()
    assert np.array_equal(play(runs[0], RATES, 3), expected[0][3:6])


def test_the_cpp_client_shares_a_run_with_python_and_resumes(server, client, name):
    """The program pays each rollout by its row alone, and resumes from its checkpoint halfway."""

    def pay(batch):
        return [[row % 3 == 0, row % 3 < 2] for row in batch.indices]

    def steps_of(curriculum, steps):
        for batch in (curriculum.draw() for _ in range(steps)):
            curriculum.report(batch, pay(batch))
            yield batch.indices.tolist()

    def program(*arguments):
        lines = run(BIN_DIR / "curriculum-rank", server.address, name, K, *arguments).stdout
        return [list(map(int, line.split())) for line in lines.splitlines()]

    whole = Curriculum(client, name, K)
    steps = list(steps_of(whole, 20))
    assert program(0, 1, 10) == [*steps, whole.estimates().visits.tolist()]
    with ThreadPoolExecutor() as pool:
        theirs = pool.submit(program, 1, 2, 10)
        ours = Curriculum(client, name, K, world_size=2, job="first half", timeout=30)
        assert list(steps_of(ours, 10)) == [rows[::2] for rows in steps[:10]]
        ours.state_dict()
        assert theirs.result()[:20] == [rows[1::2] for rows in steps[:10]] + steps[10:]
