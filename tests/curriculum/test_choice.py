"""Which prompts a curriculum draws. A shuffle would fail each test of what it learns."""

import numpy as np
import pytest

import varibatch
from tests.support.prompts import graded_pool, play, teaching_share

ROWS, K = 4096, 32
EPOCH = ROWS // K
FEATURES, RATES = graded_pool(ROWS)
NOISE = np.random.default_rng(1).standard_normal((ROWS, 16))


@pytest.fixture
def curriculum(client, request):
    def make(features, size=K, attributes=None, **options):
        if features is None and attributes is None:
            attributes = {"id": np.arange(ROWS).astype(str)}
        client.upload(request.node.name, features, attributes=attributes)
        return varibatch.Curriculum(client, request.node.name, size, **options)

    return make


def first_visits(drawn):
    """Those after the first quarter of the steps."""
    rows, first = np.unique(drawn, return_index=True)
    return rows[first >= drawn.size // 4]


def test_features_find_the_prompts_that_teach_before_they_are_tried(curriculum):
    learnt = first_visits(play(curriculum(FEATURES), RATES, EPOCH // 3))
    blind = first_visits(play(curriculum(NOISE), RATES, EPOCH // 3))
    assert teaching_share(learnt, RATES) > 0.6
    assert teaching_share(blind, RATES) == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize(
    "level",
    [
        np.array(["hard", "middle", "easy"])[(2 * RATES).astype(int)],
        FEATURES[:, 0],
        (2 * RATES).astype(int) + 3 * (np.arange(ROWS) % 20),
    ],
    ids=["text", "real", "topic"],
)
def test_attributes_do_so_too(curriculum, level):
    attributes = {"level": level, "useless": np.arange(ROWS) % 7}
    drawn = play(curriculum(None, attributes=attributes), RATES, EPOCH // 3)
    assert teaching_share(first_visits(drawn), RATES) > 0.6


@pytest.mark.parametrize(
    "features", [None, NOISE, np.ones((ROWS, 3))], ids=["none", "noise", "same"]
)
def test_a_prompts_own_past_does_without_them(curriculum, features):
    drawn = play(curriculum(features), RATES, 4 * EPOCH)
    assert teaching_share(drawn[2 * EPOCH :], RATES) > 0.8


@pytest.mark.parametrize("features", [None, NOISE], ids=["none", "noise"])
def test_with_nothing_to_learn_it_is_nearly_a_shuffle(curriculum, features):
    """Independent draws would reach 0.63 of the prompts in an epoch."""
    for rate in 0, 0.5:
        drawn = play(curriculum(features), np.full(ROWS, rate), EPOCH)
        assert len(np.unique(drawn)) > 0.88 * ROWS


def test_none_is_dropped_and_none_comes_too_often(curriculum):
    rates = np.where(FEATURES[:1024, 0] > 2, 0.5, 0)
    drawn, epoch = play(curriculum(FEATURES[:1024]), rates, 20 * 32), 32
    assert all(len(set(rows)) == K for rows in drawn)
    waits = [
        np.diff([-1, *np.flatnonzero((drawn == row).any(1)), len(drawn)]) for row in range(1024)
    ]
    assert max(each.max() for each in waits) <= 8 * epoch
    assert min(each[1:-1].min() for each in waits) >= epoch / 4
    assert teaching_share(drawn, rates) > 2.5 * np.mean(rates > 0)


@pytest.mark.parametrize("features", [FEATURES, None], ids=["features", "none"])
def test_it_follows_a_policy_that_learns(curriculum, features):
    run, later = curriculum(features), np.minimum(RATES + 0.5, 1)
    play(run, RATES, 2 * EPOCH)
    assert teaching_share(play(run, later, 4 * EPOCH)[-EPOCH:], later) > 0.7


def test_a_steps_prompts_are_unlike_each_other(curriculum):
    rng, topics = np.random.default_rng(2), np.arange(ROWS) % K
    features = rng.standard_normal((K, 12))[topics] + 0.05 * rng.standard_normal((ROWS, 12))
    drawn = play(curriculum(features), np.full(ROWS, 0.5), 2 * EPOCH)

    def topics_in_step(steps):
        return np.mean([len(set(topics[rows])) for rows in steps])

    assert topics_in_step(drawn) > 1.35 * topics_in_step(rng.permutation(ROWS).reshape(-1, K))


@pytest.mark.parametrize(
    "pay",
    [
        lambda r: 1e-200 * r,
        lambda r: 1e9 + r,
        lambda r: 1.7e308 * (2 * r - 1),
        lambda r: r + np.linspace(0, 0.02, r.shape[1]),
        lambda r: r + 1e12 * (np.random.default_rng(int(r.sum())).random(r.shape) < 0.0005),
        lambda r: [group[: 4 + i % 5].tolist() for i, group in enumerate(r)],
    ],
    ids=["tiny", "offset", "huge", "length penalty", "outliers", "ragged"],
)
def test_rewards_are_any_real_numbers(curriculum, pay):
    drawn = play(curriculum(FEATURES), RATES, EPOCH // 2, pay)
    assert teaching_share(drawn[EPOCH // 8 :], RATES) > 0.6


def test_one_rollout_of_each_prompt_is_enough(curriculum):
    drawn = play(curriculum(FEATURES), RATES, EPOCH, rollouts=1)
    assert teaching_share(drawn[EPOCH // 2 :], RATES) > 0.45


def test_rare_successes_are_followed(curriculum):
    rates = np.where(FEATURES[:, 0] > 1.6, 0.1, 0)
    drawn = play(curriculum(FEATURES), rates, EPOCH)
    assert teaching_share(drawn, rates) > 2 * np.mean(rates > 0)


def test_missing_rewards_are_left_out_and_counted(curriculum, logged):
    def spoil(rewards):
        return [[None, *group, np.inf, np.nan, -np.inf] for group in rewards.tolist()]

    run = curriculum(FEATURES)
    assert np.array_equal(play(run, RATES, 9, spoil), play(curriculum(FEATURES), RATES, 9))
    batch = run.draw()
    run.report(batch, np.ma.masked_all((K, 2)))
    estimates = run.estimates()
    assert run.left_out == estimates.left_out == (9 * 4 + 2) * K
    assert estimates.visits.sum() == 9 * K
    assert sum("left out" in message for message in logged()) == 1


def test_splits_and_mixtures_hold_at_every_step(curriculum):
    sources = np.array(["a", "b", "c", "d"])[np.arange(ROWS) % 4]
    rows, mix = np.arange(ROWS) < 3000, {"a": 0.7, "b": 0.29, "c": 0.01, "d": 0}
    run = curriculum(FEATURES, attributes={"s": sources}, rows=rows, mix_by="s", mix=mix)
    drawn = play(run, RATES, 100)
    assert drawn.max() < 3000
    for source, share in mix.items():
        counts = (sources[drawn] == source).sum(1)
        assert abs(counts - share * K).max() < 1
        assert counts.mean() == pytest.approx(share * K, abs=0.03)
    assert teaching_share(drawn[20:], RATES) > 0.55


@pytest.mark.parametrize(("rows", "size"), [(1, 1), (5, 5), (7, 3), (40, 32), (60, 1)])
def test_the_smallest_pools_are_drawn_whole(curriculum, rows, size):
    run = curriculum(FEATURES[:rows], size, {"s": np.arange(rows) % 3}, mix_by="s")
    drawn = play(run, RATES[:rows], 8 * -(-rows // size))
    assert all(len(set(step)) == size for step in drawn)
    assert run.seen == len(np.unique(drawn)) == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "batch_size is 0"),
        ({"rows": range(10)}, "only 10 prompts"),
        ({"lag": -1}, "lag is -1"),
        ({"world_size": 5}, "use 30 or 35"),
        ({"rank": 1}, "rank is 1"),
        ({"mix": {1: 1}}, "mix needs mix_by"),
        ({"mix_by": "s", "mix": {0: 0.5, 1: 0.5}}, "asks for 16 prompts a step.*only 4"),
        ({"timeout": 0}, "timeout is 0"),
    ],
)
def test_bad_options_are_refused_at_once(curriculum, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        curriculum(FEATURES, attributes={"s": (np.arange(ROWS) < 4).astype(int)}, **options)


def test_estimates_tell_the_kinds_of_prompt_apart(curriculum, tmp_path):
    run = curriculum(FEATURES, lag=2)
    assert np.isnan(run.estimates().reward).all()
    drawn = play(run, RATES, EPOCH, lambda rewards: 4 * rewards - 5)
    estimates = run.estimates()
    assert np.array_equal(estimates.visits, np.bincount(drawn.ravel(), minlength=ROWS))
    assert np.array_equal(estimates.status == "unseen", estimates.visits == 0)
    for rate, status, spread in (
        (0, "never solved", 0),
        (0.5, "learning", 1.86),
        (1, "always solved", 0),
    ):
        seen = (rate == RATES) & (estimates.visits > 0)
        assert np.mean(estimates.status[seen] == status) > 0.97
        assert estimates.reward[seen].mean() == pytest.approx(4 * rate - 5, abs=0.2)
        assert estimates.spread[seen].mean() == pytest.approx(spread, abs=0.2)
    assert np.corrcoef(*np.array([estimates.reward, RATES])[:, estimates.visits == 0])[0, 1] > 0.9

    estimates.write_report(tmp_path / "page.html", [f"<script>{row}" for row in range(ROWS)])
    page = (tmp_path / "page.html").read_text()
    assert f"never solved: {np.sum(estimates.status == 'never solved'):,}" in page
    assert page.count("&lt;script&gt;") == 150
    assert "<script" not in page
    assert page.count("<rect") > 3
