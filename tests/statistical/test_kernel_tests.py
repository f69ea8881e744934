"""The MMD two-sample test and the HSIC independence test."""

import numpy as np
import pytest
from scipy import stats

from tests.support import reference
from tests.support.data import gaussian
from tests.support.frequencies import LEVEL

TRIALS = 200


def holds_level(p_values):
    rejections = stats.binomtest(np.count_nonzero(np.array(p_values) <= 0.05), len(p_values), 0.05)
    return min(rejections.pvalue, stats.kstest(p_values, "uniform").pvalue) > LEVEL


def mmd_p_values(client, upload, shift, trials):
    features = gaussian(70 * trials, 3).reshape(trials, 70, 3)
    features[:, 30:] += shift
    name = upload(features.reshape(-1, 3))
    return [
        client.test_mmd(name, first_rows=r[:30], second_rows=r[30:], permutations=199).p_value
        for r in np.arange(70 * trials).reshape(trials, 70)
    ]


def hsic_p_values(client, coupling, against_labels, trials):
    p_values = []
    for trial in range(trials):
        x, noise = gaussian(80, 1, 2 * trial), gaussian(80, 1, 2 * trial + 1)
        y = coupling * x**2 + noise  # Dependent but uncorrelated.
        client.upload("hsic-x", x, y > np.median(y))
        client.upload("hsic-y", y)
        other = None if against_labels else "hsic-y"
        p_values.append(client.test_hsic("hsic-x", other, permutations=199).p_value)
    return p_values


def test_mmd_holds_its_level_and_finds_a_shift(client, upload):
    assert holds_level(mmd_p_values(client, upload, 0, TRIALS))
    shifted = mmd_p_values(client, upload, 0.7, 40)
    assert not holds_level(shifted)
    assert np.mean(np.array(shifted) <= 0.05) > 0.85


@pytest.mark.parametrize("against_labels", [False, True])
def test_hsic_holds_its_level_and_finds_a_dependence(client, against_labels):
    assert holds_level(hsic_p_values(client, 0, against_labels, TRIALS))
    dependent = hsic_p_values(client, 2, against_labels, 40)
    assert not holds_level(dependent)
    assert np.mean(np.array(dependent) <= 0.05) > 0.85


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine"])
def test_the_mmd_statistic_is_the_unbiased_estimate(client, upload, kernel):
    x, y = gaussian(40, 5), gaussian(25, 5, seed=1) + 0.5
    result = client.test_mmd(upload(x), upload(y), kernel=kernel)
    gram = reference.kernel_matrix(np.vstack([x, y]), **result.kernel)
    np.fill_diagonal(gram, np.nan)
    within = np.nanmean(gram[:40, :40]) + np.nanmean(gram[40:, 40:])
    assert result.statistic == pytest.approx(within - 2 * gram[:40, 40:].mean(), rel=1e-3)
    assert (result.permutations, result.approximation) == (999, {})


@pytest.mark.parametrize("against_labels", [False, True])
def test_the_hsic_statistic_is_the_biased_estimate(client, upload, against_labels):
    x, y, labels = gaussian(50, 4), gaussian(50, 2, seed=1), np.arange(50) % 3
    if against_labels:
        result = client.test_hsic(upload(x, labels), bandwidth=2)
        other = np.equal.outer(labels, labels)
    else:
        linear = {"kernel": "linear"}
        result = client.test_hsic(upload(x), upload(y), bandwidth=2, other_kernel=linear)
        other = reference.kernel_matrix(y, **linear)
    centring = np.eye(50) - 1 / 50
    gram = reference.kernel_matrix(x, kernel="rbf", bandwidth=2)
    assert result.statistic == pytest.approx(np.mean(centring @ gram @ centring * other), rel=1e-3)


@pytest.mark.slow
def test_both_tests_scale_to_100_000_rows_and_state_their_approximation(client, upload):
    x, y = gaussian(100_000, 8), gaussian(100_000, 8, seed=1)
    first, same, shifted, coupled = map(upload, (x, y, y + 0.02, y + 0.03 * x))
    for test, different in [(client.test_mmd, shifted), (client.test_hsic, coupled)]:
        assert test(first, same, permutations=199).p_value > 0.01
        found = test(first, different, permutations=199)
        assert found.p_value == 1 / 200
        assert 0 < found.approximation["kernel_trace_error"] < 1
