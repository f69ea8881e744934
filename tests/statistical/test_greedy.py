import numpy as np
import pytest

from tests.support import reference
from tests.support.data import GREEDY_METHODS, clusters, draw

FEATURES, LABELS = clusters((40, 15, 5), columns=12, spread=0.8)
CASES = [
    (method, kernel)
    for method in GREEDY_METHODS
    for kernel in (
        {"kernel": "rbf", "label_weight": 0},
        {"kernel": "rbf", "bandwidth": 4, "label_weight": 0.5},
        {"kernel": "linear"},
        {"kernel": "cosine", "label_weight": 0.3},
    )
]


@pytest.mark.parametrize(("method", "kernel"), CASES, ids=str)
def test_a_pool_that_covers_the_dataset_gives_the_textbook_rows(client, upload, method, kernel):
    name = upload(FEATURES, LABELS)
    stream = client.batches(name, 8, method=method, pool=8, count=2, **kernel)
    gram = reference.kernel_matrix(FEATURES, LABELS, **stream.plan.options)
    expected = reference.greedy(method, gram, 8)
    assert [batch.indices.tolist() for batch in stream] == [expected, expected]
    for other in set(GREEDY_METHODS) - {method}:
        assert reference.greedy(other, gram, 8) != expected


def test_each_method_beats_uniform_batches_at_its_own_objective(client, upload):
    features, _ = clusters(columns=3)
    name = upload(features)
    gram = reference.kernel_matrix(features, kernel="rbf", bandwidth=1)

    def mean(objective, method):
        batches = draw(client, name, 10, 100, method=method, kernel="rbf", bandwidth=1)
        return np.mean([objective(rows) for rows in batches])

    def log_determinant(rows):
        return np.linalg.slogdet(gram[np.ix_(rows, rows)])[1]

    def mmd(rows):
        return reference.squared_mmd(gram, rows)

    def variance(rows):
        return reference.squared_mmd(gram, rows, reference.quadrature_weights(gram, rows))

    assert mean(log_determinant, "dpp_map") > mean(log_determinant, "uniform") + 2
    assert mean(mmd, "herding") < mean(mmd, "uniform") / 3
    assert mean(variance, "sbq") < mean(variance, "uniform") / 2
