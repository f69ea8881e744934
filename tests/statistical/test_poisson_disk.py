import numpy as np
import pytest

from tests.support import reference
from tests.support.data import clusters, draw
from tests.support.frequencies import LEVEL, inclusion, marginals_fit

KERNELS = [
    {"kernel": "cosine"},
    {"kernel": "cosine", "center": True, "label_weight": 0.3},
    {"kernel": "linear"},
    {"kernel": "linear", "center": True, "label_weight": 0.6},
    {"kernel": "rbf"},
    {"kernel": "rbf", "label_weight": 0},
]
every_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=str)


def closest_pair(distances, rows):
    return distances[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)].min()


@every_kernel
@pytest.mark.parametrize("columns", [5, 70, 300])
def test_accepted_rows_are_at_least_the_radius_apart(client, upload, kernel, columns):
    features, labels = clusters((400, 150, 50), columns, spread=0.8)
    name = upload(features, labels)
    resolved = client.plan(name, 10, method="poisson_disk", **kernel).options
    distances = reference.distance_matrix(features, labels, **resolved)
    # Many pairs lie just either side of this radius, where a bound on the distance could err.
    radius = np.quantile(distances, 0.1)
    for batch in client.batches(
        name, 10, method="poisson_disk", radius=radius, count=300, **kernel
    ):
        assert batch.filled <= 3
        assert closest_pair(distances, batch.indices[: 10 - batch.filled]) >= radius * (1 - 1e-5)
    uniform = draw(client, name, 10, 50, method="uniform")
    assert np.median([closest_pair(distances, rows) for rows in uniform]) < radius


@every_kernel
def test_the_default_radius_is_half_the_median_distance(client, upload, kernel):
    features, labels = clusters((500, 200, 100), spread=1)
    resolved = client.plan(upload(features, labels), 5, method="poisson_disk", **kernel).options
    distances = reference.distance_matrix(features, labels, **resolved)
    pairs = distances[np.triu_indices(len(features), 1)]
    assert np.mean(pairs < 2 * resolved["radius"] * (1 - 1e-5)) < 0.53
    assert np.mean(pairs < 2 * resolved["radius"] * (1 + 1e-5)) > 0.47


@every_kernel
@pytest.mark.parametrize("weighted", [False, True])
def test_marginals_match_a_naive_dart_thrower(client, upload, kernel, weighted):
    features, labels = clusters((40, 15, 5), columns=6)
    name = upload(features, labels)
    resolved = client.plan(name, 5, method="poisson_disk", **kernel).options
    distances = reference.distance_matrix(features, labels, **resolved)
    radius = np.quantile(distances, 0.15)
    target = np.linspace(1, 4, 60) if weighted else None
    draws = 20_000
    ours = draw(
        client, name, 5, draws, method="poisson_disk", radius=radius, target=target, **kernel
    )

    def fit(radius):
        naive = reference.throw_darts(distances, radius, 5, draws, seed=1, target=target)
        return marginals_fit(ours, inclusion(naive, 60), draws)

    assert fit(radius) > LEVEL
    assert fit(0.8 * radius) < LEVEL
