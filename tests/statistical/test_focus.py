"""focus draws by the size of the gradient, and its weights keep each step unbiased."""

import numpy as np
import pytest
from scipy.stats import norm

import varibatch
from tests.support.data import assert_full, gaussian

ROWS, K, ROUND = 1000, 20, 13
X = gaussian(ROWS, 4)
# Heavy-tailed, and leaning one way where they are large, as those of hard rows are.
SIGNALS = (np.exp(1.5 * X[:, :1]) * (1 + gaussian(ROWS, 2, seed=1))).astype(np.float32)
GRADIENTS = (SIGNALS[:, :, None] * np.c_[X, np.ones(ROWS)][:, None]).reshape(ROWS, -1)
SOURCE, LENGTH = np.arange(ROWS) % 4 // 3, 1 + np.arange(ROWS) % 30


@pytest.fixture(scope="module")
def focused(client):
    """focused(count, signals=SIGNALS, **options) gives indices and weights, a step a row."""
    client.upload("focus", X, X[:, 1] > 1, attributes={"source": SOURCE, "length": LENGTH})

    def stream(count, signals=SIGNALS, **options):
        options = {"focus": True, "signals": client.upload_signals("focus", signals)} | options
        batches = list(client.batches("focus", K, count=count, **options))
        return np.stack([b.indices for b in batches]), np.stack([b.weights for b in batches])

    return stream


def is_biased(estimates, truth):
    """Of independent estimates."""
    scores = (estimates.mean(0) - truth) / estimates.std(0) * np.sqrt(len(estimates))
    return abs(scores).max() > norm.isf(1e-4 / len(truth))


MIX = {"mix_by": "source", "mix": {0: 0.4, 1: 0.6}}


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, np.ones(ROWS)),
        ({"pool": 2}, np.ones(ROWS)),
        ({"length": "length"}, np.ones(ROWS)),
        ({"rows": range(600)}, np.arange(ROWS) < 600),
        (MIX, np.where(SOURCE, 0.6 / 250, 0.4 / 750)),
        (MIX | {"weights": "unbiased"}, np.ones(ROWS)),
        ({"target": "balanced"}, 1 / np.bincount(X[:, 1] > 1)[(X[:, 1] > 1).astype(int)]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_the_weighted_gradient_is_unbiased_and_the_unweighted_is_not(focused, options, target):
    rows, weights = focused(400 * ROUND, **options)
    assert_full(rows, K, ROWS)
    truth = np.average(GRADIENTS, axis=0, weights=target)
    # Steps of one round offset each other, so only one of each counts.
    for place in 0, ROUND - 1:
        steps = GRADIENTS[rows[place::ROUND]]
        assert not is_biased((weights[place::ROUND, :, None] * steps).mean(1), truth)
        assert is_biased(steps.mean(1), truth)


def test_it_lowers_the_variance_beyond_herding(focused):
    def error(**options):
        rows, weights = focused(1000, **options)
        return np.mean(((weights[..., None] * GRADIENTS[rows]).mean(1) - GRADIENTS.mean(0)) ** 2)

    assert error() < error(focus=False) / 2


@pytest.mark.parametrize(
    "signals",
    [SIGNALS, 0 * SIGNALS, SIGNALS * 1e30, SIGNALS * 1e-40, np.eye(ROWS, 2), np.ones((ROWS, 300))],
    ids=["usual", "zeros", "huge", "tiny", "two rows", "wide"],
)
def test_every_row_keeps_a_floor_and_weights_are_bounded(focused, signals):
    rows, weights = focused(100 * ROUND, signals)
    assert np.bincount(rows.ravel(), minlength=ROWS).min() >= 0.2 * rows.size / ROWS
    assert 0 < weights.min() <= weights.max() < 1 / 0.3 + 1e-5
    assert weights.mean() == pytest.approx(1, abs=0.02)


def test_sources_keep_their_shares_of_every_step(focused):
    assert (SOURCE[focused(3 * ROUND, **MIX)[0]].sum(1) == 12).all()


def test_any_rank_and_start_give_the_same_step(focused):
    rows, weights = focused(3 * ROUND)
    own_rows, own_weights = focused(9, start=20, rank=1, world_size=4)
    assert np.array_equal(own_rows, rows[20:29, 1::4])
    assert np.array_equal(own_weights, weights[20:29, 1::4])


def test_without_signals_it_is_a_plain_epoch_with_short_rounds(client, focused):
    options = {"length": "length", "max_tokens": 100, "focus": True, "count": 50}
    plain = client.batches("focus", K, **options)
    assert (plain.plan.steps_per_epoch, plain.plan.steps_per_round) == (50, ROUND)
    assert sorted(row for batch in plain for row in batch.indices) == list(range(ROWS))
    signals = client.upload_signals("focus", SIGNALS)
    assert (
        client.batches("focus", K, signals=signals, **options).plan.micro_batches
        == plain.plan.micro_batches
    )
    assert client.plan("focus", K).steps_per_round == 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "quadrature"}, "quadrature"),
        ({"distinct": "length"}, "distinct"),
        ({"method": "uniform"}, "focus"),
    ],
    ids=str,
)
def test_refusals(focused, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        focused(1, **options)
