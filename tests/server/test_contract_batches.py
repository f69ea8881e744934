"""What a batch holds: ranks, distinct rows, weights, epochs and memory (rules 2, 3, 4, 6, 7)."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varibatch
from tests.support.data import EPOCH_METHODS, METHODS, assert_full, clusters, draw, gaussian
from tests.support.frequencies import LEVEL, marginals_fit

FEATURES, LABELS = clusters()
ROWS = len(FEATURES)

every_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


@every_method
@pytest.mark.parametrize("world_size", [2, 3, 12])
def test_ranks_slice_one_global_batch(client, dataset, method, world_size):
    options = {"method": method, "weights": "quadrature", "start": 38, "count": 8}
    whole = list(client.batches(dataset, 12, **options))
    for rank in range(world_size):
        parts = client.batches(dataset, 12, rank=rank, world_size=world_size, **options)
        for part, batch in zip(parts, whole, strict=True):
            assert (part.step, part.filled) == (batch.step, batch.filled)
            assert part.indices.tolist() == batch.indices[rank::world_size].tolist()
            assert part.weights.tolist() == batch.weights[rank::world_size].tolist()


@every_method
def test_ranks_that_cannot_have_equal_shares_are_refused(client, dataset, method):
    with pytest.raises(varibatch.InvalidArgumentError, match="296 or 304"):
        client.batches(dataset, 300, method=method, world_size=8)


@every_method
@given(rows=st.integers(1, 60), columns=st.integers(1, 9), data=st.data())
def test_a_batch_has_exactly_k_distinct_rows(client, method, rows, columns, data):
    k = data.draw(st.integers(1, rows))
    # Few values, so that duplicate and all-zero rows are common.
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    labels = rng.integers(3, size=rows) if data.draw(st.booleans()) else None
    client.upload("distinct", rng.integers(-1, 2, (rows, columns)), labels)
    assert_full(draw(client, "distinct", k, 10, method=method), k, rows)


@every_method
def test_k_may_be_n_but_no_more(client, upload, method):
    name = upload(gaussian(40, 3))
    assert_full(draw(client, name, 40, 3, method=method), 40, 40)
    with pytest.raises(varibatch.InvalidArgumentError, match="41"):
        client.batches(name, 41, method=method)


@pytest.mark.parametrize("method", ["kdpp", "kdpp_coreset", "dpp_map", "sbq"])
def test_rows_beyond_the_kernels_rank_are_reported_as_filled(client, upload, method):
    name = upload(gaussian(100, 4))
    for k, filled in [(4, 0), (10, 6)]:
        batches = client.batches(name, k, method=method, kernel="linear", count=5)
        assert [batch.filled for batch in batches] == [filled] * 5


@every_method
def test_weights_are_one_by_default(client, dataset, method):
    for batch in client.batches(dataset, 12, method=method, count=50):
        assert (batch.indices.dtype, batch.weights.dtype) == (np.int64, np.float32)
        assert batch.weights.tolist() == [1] * 12
        assert batch.mmd is None


@every_method
def test_unbiased_weights_are_k_over_n_pi(client, upload, method):
    name = upload(*clusters((30, 12, 6), columns=8))
    # With a pool this small, a greedy method can draw every row.
    options = {"method": method, "weights": "unbiased"}
    options |= {"pool": 2} if method in ("dpp_map", "herding", "sbq") else {}
    report = client.inspect(name, 4, **options)
    # The reciprocal of an estimate is biased by its squared error, which the server takes out.
    tolerance = 1e-5 + 2 * report.plan.approximation.get("worst_marginal_error", 0) ** 2
    for batch in client.batches(name, 4, count=50, **options):
        np.testing.assert_allclose(
            batch.weights, 4 / (48 * report.marginals[batch.indices]), tolerance
        )


@pytest.mark.parametrize("method", EPOCH_METHODS)
@pytest.mark.parametrize("k", [1, 7, 10, 12, 251, 499])
def test_every_epoch_holds_every_row(client, dataset, method, k):
    steps = client.plan(dataset, k, method=method).steps_per_epoch
    assert steps == math.ceil(ROWS / k)
    batches = draw(client, dataset, k, 3 * steps, method=method, start=10**6 * steps)
    assert_full(batches, k, ROWS)
    epochs = batches.reshape(3, -1)
    assert all(len(set(epoch)) == ROWS for epoch in epochs.tolist())
    assert epochs[0].tolist() != epochs[1].tolist()


@pytest.mark.parametrize("method", EPOCH_METHODS)
def test_the_rows_that_fill_an_epoch_are_equally_likely(client, upload, method):
    epochs = draw(client, upload(*clusters((15, 8))), 5, 5 * 3000, method=method).reshape(3000, 25)
    ordered = np.sort(epochs)
    repeats = ordered[:, 1:][np.diff(ordered) == 0].reshape(3000, 2)
    assert marginals_fit(repeats, np.full(23, 2 / 23)) > LEVEL
    assert marginals_fit(repeats // 2 * 2, np.full(23, 2 / 23)) < LEVEL


def test_nothing_is_n_by_n(start_server):
    server = start_server()
    client = server.client()
    client.upload("tall", gaussian(100_000, 8))  # N x N would take 40 GB.
    for method in METHODS:
        assert_full(draw(client, "tall", 8, 2, method=method), 8, 100_000)
    assert server.memory("VmHWM") < 2**30
