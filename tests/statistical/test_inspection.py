"""inspect and the mean embedding."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from tests.support import reference
from tests.support.data import METHODS, clusters, draw, gaussian
from tests.support.frequencies import LEVEL, marginals_fit

FEATURES, LABELS = clusters((70, 24, 6), columns=6)
RBF = {"kernel": "rbf", "bandwidth": 1.5, "label_weight": 0}


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


@pytest.mark.parametrize("method", METHODS)
def test_the_report_describes_the_batches_that_are_streamed(client, dataset, method):
    report = client.inspect(dataset, 5, method=method, batches=1000, **RBF)
    batches = draw(client, dataset, 5, 4000, method=method, seed=1, **RBF)
    assert report.marginals.sum() == pytest.approx(5, rel=1e-4)
    assert marginals_fit(batches, report.marginals, draws=20_000) > LEVEL
    for label, share in report.class_shares.items():
        assert share.dataset_share == pytest.approx(np.mean(int(label) == LABELS))
        assert share.batch_share == pytest.approx(np.mean(LABELS[batches] == int(label)), abs=0.01)
    gram = reference.kernel_matrix(FEATURES, **RBF)
    uniform = draw(client, dataset, 5, 1000, method="uniform", seed=1)
    for reported, drawn in [(report.mean_mmd, batches[:1000]), (report.uniform_mean_mmd, uniform)]:
        measured = np.mean([reference.squared_mmd(gram, rows) ** 0.5 for rows in drawn])
        assert reported == pytest.approx(measured, rel=0.04)


def test_pair_correlation_is_zero_inside_the_radius_and_one_for_uniform(client, upload):
    name = upload(gaussian(2000, 2))
    darts = client.inspect(name, 10, method="poisson_disk", kernel="linear", radius=0.8)
    inside = [b.correlation for b in darts.pair_correlation if b.upper_distance <= 0.8]
    assert inside
    assert max(inside) == 0
    assert all(b.correlation > 0.5 for b in darts.pair_correlation if b.lower_distance > 0.8)
    uniform = client.inspect(name, 40, method="uniform", kernel="linear", batches=500)
    np.testing.assert_allclose([b.correlation for b in uniform.pair_correlation], 1, atol=0.2)


@pytest.mark.slow
def test_marginals_of_more_rows_than_fit_in_a_message_arrive(client, upload):
    marginals = client.inspect(upload(gaussian(600_000, 1)), 6, method="uniform").marginals
    np.testing.assert_allclose(marginals, np.full(600_000, 1e-5))


def test_the_default_bandwidth_is_from_the_median_squared_distance(client, upload):
    features = 100 + 3 * gaussian(1000, 10)
    bandwidth = client.plan(upload(features), 5).options["bandwidth"]
    assert bandwidth**2 == pytest.approx(np.median(pdist(features, "sqeuclidean")) / 2, rel=0.03)


@pytest.mark.parametrize("target", ["data", "balanced"])
@pytest.mark.parametrize(
    "kernel",
    [{}, RBF, {"kernel": "linear", "label_weight": 0.5}, {"kernel": "cosine", "center": True}],
    ids=str,
)
def test_the_mean_embedding_at_rows(client, dataset, kernel, target):
    rows = [99, 0, 17, 17]
    result = client.mean_embedding(dataset, rows=rows, target=target, **kernel)
    mass = 1 / np.bincount(LABELS)[LABELS] if target == "balanced" else None
    gram = reference.kernel_matrix(FEATURES, LABELS, **result.kernel)
    np.testing.assert_allclose(result.values, np.average(gram[rows], 1, mass), atol=1e-4)


def test_the_mean_embedding_at_points_of_a_large_dataset(client, upload):
    features, points = gaussian(100_000, 3), gaussian(20, 3, seed=1)
    result = client.mean_embedding(upload(features), points=points, bandwidth=1)
    exact = np.exp(-cdist(points, features, "sqeuclidean") / 2).mean(axis=1)
    np.testing.assert_allclose(result.values, exact, atol=3e-3 if result.approximation else 1e-5)
