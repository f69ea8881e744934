import numpy as np
import pytest

from tests.support import reference
from tests.support.data import clusters, draw
from tests.support.frequencies import LEVEL, inclusion, marginals_fit, subsets_fit

DRAWS = 20_000
KERNELS = [
    {"kernel": "cosine"},
    {"kernel": "cosine", "center": True, "label_weight": 0.5},
    {"kernel": "linear"},
    {"kernel": "linear", "center": True, "label_weight": 0.4},
    {"kernel": "rbf"},
    {"kernel": "rbf", "bandwidth": 4, "label_weight": 0.3},
]


def assert_is_kdpp(batches, gram):
    k = batches.shape[1]
    subsets, probabilities = reference.enumerate_kdpp(gram, k)
    assert subsets_fit(batches, subsets, probabilities) > LEVEL
    assert marginals_fit(batches, reference.subset_marginals(subsets, probabilities)) > LEVEL
    # The same test tells a slightly weaker repulsion from the true one.
    tempered = probabilities**0.8
    assert subsets_fit(batches, subsets, tempered / tempered.sum()) < LEVEL


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(("k", "columns"), [(2, 3), (4, 4), (3, 20)])
def test_subsets_and_marginals_match_enumeration(client, upload, kernel, k, columns):
    features, labels = clusters((5, 3, 1), columns)
    name = upload(features, labels)
    report = client.inspect(name, k, method="kdpp", **kernel)
    gram = reference.kernel_matrix(features, labels, **report.plan.options)
    assert_is_kdpp(draw(client, name, k, DRAWS, method="kdpp", **kernel), gram)
    exact = reference.subset_marginals(*reference.enumerate_kdpp(gram, k))
    np.testing.assert_allclose(report.marginals, exact, atol=2e-4)
    assert "marginal_error" not in report.plan.approximation


def test_a_batch_that_takes_many_groups_of_proposals_matches_enumeration(client, upload):
    features, _ = clusters((40, 20, 10), columns=72)
    batches = draw(client, upload(features), 68, DRAWS, method="kdpp", kernel="linear")
    assert_is_kdpp(batches, features.astype(float) @ features.T)


def test_a_target_multiplies_a_subsets_probability_by_its_rows_weights(client, upload):
    features, _ = clusters((5, 4), columns=5)
    target = np.arange(9.0)
    gram = reference.kernel_matrix(features, kernel="cosine") * np.sqrt(np.outer(target, target))
    assert_is_kdpp(draw(client, upload(features), 3, DRAWS, method="kdpp", target=target), gram)


def test_consecutive_batches_are_independent(client, upload):
    features, _ = clusters((4, 2), columns=3)
    rows = draw(client, upload(features), 1, 2 * DRAWS, method="kdpp", kernel="linear")
    single = (features.astype(float) ** 2).sum(axis=1)
    pairs = np.outer(single, single).ravel() / single.sum() ** 2
    cells = np.arange(36)[:, None]
    assert subsets_fit(6 * rows[::2] + rows[1::2], cells, pairs) > LEVEL
    assert subsets_fit(6 * rows[::2] + rows[::2], cells, pairs) < LEVEL


def test_a_coreset_with_a_cell_for_each_row_is_the_exact_kdpp(client, upload):
    features, _ = clusters((5, 4), columns=5)
    batches = draw(client, upload(features), 3, DRAWS, method="kdpp_coreset", cells=9)
    assert_is_kdpp(batches, reference.kernel_matrix(features, kernel="cosine"))


def test_a_coreset_draws_rows_at_the_rates_it_reports(client, upload):
    features, labels = clusters((160, 30, 10), columns=8, spread=0.2)
    name = upload(features)
    options = {"method": "kdpp_coreset", "cells": 32}
    batches = draw(client, name, 3, DRAWS, **options)
    marginals = client.inspect(name, 3, **options).marginals
    assert marginals_fit(batches, marginals) > LEVEL
    assert marginals_fit(batches, np.full(200, 3 / 200)) < LEVEL
    # Like the exact k-DPP, it favours the rare cluster.
    exact = client.inspect(name, 3, method="kdpp").marginals
    rare = labels == 2
    assert inclusion(batches, 200)[rare].sum() == pytest.approx(exact[rare].sum(), rel=0.3)


def test_a_low_rank_rbf_kernel_reports_its_error(client, upload):
    name = upload(clusters((4000, 2000), columns=3)[0])

    def error(bandwidth):
        plan = client.plan(name, 10, method="kdpp", kernel="rbf", bandwidth=bandwidth)
        return plan.approximation["kernel_trace_error"]

    assert 0 <= error(2) < 0.01
    assert 0.2 < error(0.05) < 1
