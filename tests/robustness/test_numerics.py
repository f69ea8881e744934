"""Situations in which similar samplers have been reported to fail, and odd shapes and scales."""

import numpy as np
import pytest

import varibatch
from tests.support import reference
from tests.support.data import METHODS, assert_full, clusters, draw, gaussian
from tests.support.frequencies import LEVEL, marginals_fit

every_method = pytest.mark.parametrize("method", METHODS)


def with_spectrum(rows, singular_values):
    rng = np.random.default_rng(0)
    columns = len(singular_values)
    left = np.linalg.qr(rng.normal(size=(rows, columns)))[0]
    right = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    return ((left * singular_values) @ right).astype(np.float32)


def unfilled(client, name, k, count, **options):
    batches = list(client.batches(name, k, count=count, **options))
    assert [batch.filled for batch in batches] == [0] * count
    return np.stack([batch.indices for batch in batches])


# guilgautier/DPPy 80
@pytest.mark.parametrize("k", [5, 10, 30, 50])
def test_kdpp_with_a_condition_number_of_a_million(client, upload, k):
    features = with_spectrum(10_000, np.r_[np.ones(10), np.full(40, 1e-3)])
    batches = unfilled(client, upload(features), k, 50, method="kdpp", kernel="linear")
    assert_full(batches, k, 10_000)
    assert all(np.linalg.matrix_rank(features[rows].astype(float)) == k for rows in batches)


# guilgautier/DPPy 58
@pytest.mark.parametrize("kernel", ["cosine", "linear", "rbf"])
@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e8, 1e30])
def test_scaling_the_features_changes_no_kdpp_probability(client, upload, kernel, scale):
    features = gaussian(60, 12)
    plain, scaled = upload(features), upload(features * np.float32(scale))
    options = {"method": "kdpp", "kernel": kernel}
    marginals = client.inspect(plain, 12, **options).marginals
    np.testing.assert_allclose(client.inspect(scaled, 12, **options).marginals, marginals, 1e-3)
    assert marginals_fit(unfilled(client, scaled, 12, 2000, **options), marginals) > LEVEL


# guilgautier/DPPy 61
def test_kdpp_at_full_rank_neither_drifts_nor_repeats_a_row(client, upload):
    # Each row has a near twin, so the last residuals are as small as they get.
    base = with_spectrum(150, np.geomspace(1, 1e-2, 120))
    features = np.vstack([base, base * np.float32(1 + 1e-6)])
    batches = unfilled(client, upload(features), 120, 200, method="kdpp", kernel="linear")
    assert_full(batches % 150, 120, 150)


def test_kdpp_at_a_second_larger_k_on_60_000_rows(client, upload):
    name = upload(100 * gaussian(60_000, 210))
    for k in (50, 200):
        assert_full(unfilled(client, name, k, 5, method="kdpp", kernel="linear"), k, 60_000)


# jmschrei/apricot 19
@every_method
@pytest.mark.parametrize("weights", ["none", "quadrature"])
@pytest.mark.parametrize(
    "features",
    [np.ones((50, 4)), np.zeros((50, 4)), np.tile(gaussian(2, 4), (25, 1))],
    ids=["equal", "zero", "two-values"],
)
def test_duplicate_rows_give_distinct_indices(client, upload, method, weights, features):
    stream = client.batches(upload(features), 10, method=method, weights=weights, mmd=True, count=9)
    batches = list(stream)
    assert_full(np.stack([batch.indices for batch in batches]), 10, 50)
    assert all(np.isfinite([*batch.weights, batch.mmd]).all() for batch in batches)


# jmschrei/apricot 28
@pytest.mark.slow
def test_seven_million_rows_need_nothing_n_by_n(start_server):
    server = start_server()
    client = server.client()
    client.upload("tall", gaussian(7_000_000, 2))
    for method in METHODS:
        assert_full(draw(client, "tall", 8, 2, method=method), 8, 7_000_000)
    assert server.memory("VmHWM") < 3 * 2**30


def test_a_request_that_would_be_n_by_n_is_refused_before_allocating(start_server):
    server = start_server()
    client = server.client()
    client.upload("tall", gaussian(300_000, 2))
    for options in ({"method": "kdpp_coreset", "cells": 300_000}, {"weights": "quadrature"}):
        with pytest.raises((varibatch.LimitError, varibatch.InvalidArgumentError)):
            client.batches("tall", 200_000, **options)
    assert server.memory("VmHWM") < 2**30


# scipy/scipy 13912
def test_an_impossible_radius_gives_a_full_batch_and_reports_the_shortfall(client, upload):
    features, labels = clusters((900, 90, 10), spread=0.01)
    options = {"method": "poisson_disk", "kernel": "linear", "count": 20}
    name = upload(features)
    for batch in client.batches(name, 30, radius=1, **options):
        assert_full(batch.indices[None], 30, 1000)
        assert batch.filled == 27
        assert sorted(labels[batch.indices[:3]]) == [0, 1, 2]
    assert {batch.filled for batch in client.batches(name, 30, radius=1e9, **options)} == {29}


# gchq/coreax 101
def test_only_quadrature_weights_can_be_negative(client, upload):
    features = gaussian(200, 1)
    name = upload(features)
    kernel = {"kernel": "rbf", "bandwidth": 0.7}

    def weights(**options):
        return np.array(
            [b.weights for b in client.batches(name, 4, count=500, **options, **kernel)]
        )

    unbiased = weights(method="kdpp", weights="unbiased")
    assert unbiased.min() > 0
    assert unbiased.mean() == pytest.approx(1, abs=0.05)
    quadrature = weights(method="uniform", weights="quadrature")
    assert quadrature.min() < 0
    assert quadrature.mean() < 0.97


# SeldonIO/alibi-detect 360
def test_a_negative_mmd_comes_with_its_estimator_and_a_p_value(client, upload):
    features = gaussian(50, 3)
    result = client.test_mmd(upload(features), upload(features + np.float32(1e-3)))
    assert result.statistic < 0
    assert "unbiased" in result.estimator
    assert result.p_value > 0.9


# pytorch/pytorch 2576
@pytest.mark.slow
def test_weighted_sampling_above_two_to_the_24_rows(start_server):
    rows = 2**24 + 1000
    client = start_server().client()
    client.upload("tall", np.ones(rows, np.float32), np.arange(rows) >= 2**24)
    drawn = draw(client, "tall", 100, 2000, method="uniform", target="balanced")
    beyond = drawn[drawn >= 2**24]
    assert len(beyond) / drawn.size == pytest.approx(0.5, abs=0.01)
    assert len(np.unique(beyond)) == 1000  # As float32, only the even ones exist.


ODD_FEATURES = {
    "tiny": gaussian(80, 6) * np.float32(1e-35),
    "subnormal": gaussian(80, 6) * np.float32(1e-42),
    "huge": gaussian(80, 6) * np.float32(5e37),
    "offset": gaussian(80, 6) + np.float32(1e6),
    "mixed-units": gaussian(80, 6) * np.float32([1e-12, 1e-6, 1, 1e3, 1e9, 0]),
    "outlier": np.vstack([gaussian(79, 6), np.full((1, 6), 1e25, np.float32)]),
    "one-column": gaussian(80, 1),
    "wide": gaussian(80, 5000),
}


@pytest.mark.parametrize("kernel", ["cosine", "linear", "rbf"])
@pytest.mark.parametrize("kind", ODD_FEATURES)
def test_odd_features_give_full_batches(client, upload, kind, kernel):
    name = upload(ODD_FEATURES[kind], np.arange(80) % 2)
    for method in METHODS:
        options = {"method": method, "kernel": kernel, "weights": "quadrature", "mmd": True}
        batches = list(client.batches(name, 16, count=6, **options))
        assert_full(np.stack([batch.indices for batch in batches]), 16, 80)
        assert all(np.isfinite([*batch.weights, batch.mmd]).all() for batch in batches), method


@pytest.mark.parametrize("kind", ["tiny", "huge", "offset"])
def test_scale_and_offset_do_not_weaken_herding(client, upload, kind):
    gram = reference.kernel_matrix(gaussian(80, 6), kernel="rbf", bandwidth=2.3)

    def mean_squared_mmd(features):
        return np.mean(
            [reference.squared_mmd(gram, b) for b in draw(client, upload(features), 8, 200)]
        )

    expected = mean_squared_mmd(gaussian(80, 6))
    assert mean_squared_mmd(ODD_FEATURES[kind]) == pytest.approx(expected, rel=0.1)
