import numpy as np
import pytest

import varibatch
from tests.support import reference
from tests.support.data import GREEDY_METHODS, METHODS, clusters

FEATURES, LABELS = clusters((45, 12, 3), columns=8)
# High on rare rows, so that a sampler that favours them is far off without weights.
LOSS = 1 + 2.0 * LABELS + ((FEATURES - FEATURES.mean(axis=0)) ** 2).mean(axis=1)
RBF = {"kernel": "rbf", "bandwidth": 2.0, "label_weight": 0}


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


def standard_errors_off(client, dataset, **options):
    """How far the mean of mean(weights * loss) is from the dataset's risk."""
    batches = client.batches(dataset, 5, count=6000, **options)
    estimates = np.array([np.mean(b.weights * LOSS[b.indices]) for b in batches])
    return abs(estimates.mean() - LOSS.mean()) / (estimates.std() / np.sqrt(len(estimates)))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "poisson_disk"},
        {"method": "kdpp"},
        {"method": "kdpp", "kernel": "rbf"},
        {"method": "kdpp_coreset", "cells": 20},
        *({"method": method, "pool": 2} for method in GREEDY_METHODS),
        *({"method": m, "target": "flat"} for m in ("uniform", "stratified", "herded_epochs")),
        {"method": "poisson_disk", "target": "balanced"},
    ],
    ids=str,
)
def test_unbiased_weights_restore_the_datasets_risk(client, dataset, options):
    options = options | {"marginal_draws": 50_000}
    assert standard_errors_off(client, dataset, weights="unbiased", **options) < 4
    del options["marginal_draws"]
    assert standard_errors_off(client, dataset, **options) > 6


@pytest.fixture(scope="module")
def many_rows(upload):
    """So many that 500,000 simulated batches draw a usual row once or twice."""
    features, labels = clusters((450_000, 40_000, 10_000), columns=4, spread=0.2)
    return upload(features), 1 + 2.0 * labels


SELDOM = {"method": "poisson_disk", "radius": 0.05, "weights": "unbiased"}


def errors_of_means(stream, loss):
    """Of the weights and of the weighted loss, relative to the truth."""
    means = np.mean([(b.weights, b.weights * loss[b.indices]) for b in stream], axis=(0, 2))
    return np.abs(means / (1, loss.mean()) - 1)


def test_weights_are_unbiased_where_a_row_is_seldom_drawn(client, many_rows):
    name, loss = many_rows
    stream = client.batches(name, 2, count=100_000, **SELDOM)
    assert (errors_of_means(stream, loss) < 0.01).all()


def test_too_few_draws_for_unbiased_weights_are_refused(client, many_rows):
    with pytest.raises(varibatch.PreconditionError, match="biased.*raise marginal_draws"):
        client.plan(many_rows[0], 2, marginal_draws=500_000, **SELDOM)


def test_estimated_marginals_report_their_true_error(client, dataset):
    options = {"method": "poisson_disk", "weights": "unbiased"}
    rough = client.inspect(dataset, 5, marginal_draws=2000, **options)
    fine = client.inspect(dataset, 5, marginal_draws=200_000, **options)
    error = np.sqrt(np.mean((rough.marginals / fine.marginals - 1) ** 2))
    assert rough.plan.approximation["marginal_error"] == pytest.approx(error, rel=0.35)
    assert rough.plan.approximation["worst_marginal_error"] > error


@pytest.mark.parametrize(
    "options",
    [
        {"method": "herding", "pool": 12},
        {"method": "uniform", "target": np.arange(60)},
        {"method": "kdpp", "target": np.arange(60)},
    ],
    ids=["greedy", "uniform", "kdpp"],
)
def test_unbiased_weights_are_refused_where_a_row_is_never_drawn(client, dataset, options):
    with pytest.raises(varibatch.PreconditionError) as refusal:
        client.batches(dataset, 5, weights="unbiased", **options)
    assert refusal.value.reason == "NO_UNBIASED_WEIGHTS"


@pytest.mark.parametrize("method", METHODS)
def test_quadrature_weights_are_optimal_and_mmd_is_the_posterior_deviation(client, dataset, method):
    gram = reference.kernel_matrix(FEATURES, **RBF)
    embedding = gram.mean(axis=1)
    rng = np.random.default_rng(0)
    options = {"method": method, "weights": "quadrature", "mmd": True, **RBF}
    for batch in client.batches(dataset, 6, count=10, **options):
        rows, weights = batch.indices, batch.weights / 6
        optimum = reference.quadrature_weights(gram, rows)
        np.testing.assert_allclose(weights, optimum, atol=2e-3)
        posterior_variance = gram.mean() - embedding[rows] @ optimum
        achieved = reference.squared_mmd(gram, rows, weights)
        assert batch.mmd**2 == pytest.approx(posterior_variance, rel=5e-3)
        assert achieved == pytest.approx(posterior_variance, rel=1e-3)
        for other in [None, *(weights + rng.normal(0, 0.02, (20, 6)))]:
            assert achieved < reference.squared_mmd(gram, rows, other)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kernel", [RBF, {"kernel": "linear"}, {"kernel": "cosine"}], ids=str)
def test_a_batch_carries_its_mmd_to_the_target(client, dataset, method, kernel):
    gram = reference.kernel_matrix(FEATURES, **kernel)
    for batch in client.batches(dataset, 6, method=method, mmd=True, count=10, **kernel):
        assert batch.mmd**2 == pytest.approx(reference.squared_mmd(gram, batch.indices), rel=2e-3)
