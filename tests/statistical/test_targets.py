import numpy as np
import pytest

import varibatch
from tests.support import reference
from tests.support.data import EPOCH_METHODS, METHODS, assert_full, clusters, draw
from tests.support.frequencies import LEVEL, inclusion, marginals_fit

FEATURES, LABELS = clusters((480, 90, 30), spread=0.4)
BALANCED = 1 / np.bincount(LABELS)[LABELS]
# The mode of a determinant is a property of the rows, not of a distribution over them.
TARGETED = [method for method in METHODS if method != "dpp_map"]


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


def class_shares(batches):
    return np.bincount(LABELS[batches].ravel(), minlength=3) / batches.size


@pytest.mark.parametrize("method", TARGETED)
def test_a_balanced_target_gives_equal_classes(client, dataset, method):
    batches = draw(client, dataset, 6, 1000, method=method, target="balanced")
    assert_full(batches, 6, 600)
    # Repulsion shifts the shares towards the more varied classes.
    tolerance = 0.01 if method in EPOCH_METHODS else 0.1 if "kdpp" in method else 0.05
    np.testing.assert_allclose(class_shares(batches), 1 / 3, atol=tolerance)


@pytest.mark.parametrize("method", EPOCH_METHODS)
def test_rows_are_drawn_in_proportion_to_a_custom_target(client, upload, method):
    name = upload(FEATURES[:50])
    target = np.linspace(0, 1, 50) ** 2
    steps = client.plan(name, 5, method=method).steps_per_epoch
    # One batch of each epoch, since those of one epoch are not independent.
    batches = draw(client, name, 5, 3000 * steps, method=method, target=target)[::steps]
    assert marginals_fit(batches, 5 * target / target.sum()) > LEVEL
    assert marginals_fit(batches, 5 * target**0.8 / (target**0.8).sum()) < LEVEL


@pytest.mark.parametrize("method", TARGETED)
def test_rows_of_weight_zero_are_never_drawn(client, dataset, method):
    target = np.arange(600) % 3 == 0
    assert target[draw(client, dataset, 20, 200, method=method, target=target)].all()


@pytest.mark.parametrize("method", EPOCH_METHODS)
def test_a_row_too_heavy_for_one_batch_is_in_every_batch_once(client, dataset, method):
    target = np.where(np.arange(600) == 7, 1e6, 1)
    batches = draw(client, dataset, 10, 200, method=method, target=target)
    assert_full(batches, 10, 600)
    assert inclusion(batches, 600)[7] == 1


def test_a_flat_target_is_the_inverse_of_the_density(client, upload):
    report = client.inspect(upload(FEATURES), 6, method="uniform", target="flat", flat_bandwidth=2)
    gram = reference.kernel_matrix(FEATURES, kernel="rbf", bandwidth=2)
    density = gram.sum(axis=1) - 1  # Of the other rows.
    expected = 1 / (density + 0.01 * density.mean())  # The floor bounds an outlier's share.
    np.testing.assert_allclose(report.marginals, 6 * expected / expected.sum(), rtol=1e-3)


def test_a_flat_target_favours_rare_clusters_without_labels(client, upload):
    shares = class_shares(draw(client, upload(FEATURES), 6, 1000, target="flat"))
    assert shares[2] > 3 * np.mean(LABELS == 2)


@pytest.mark.parametrize("method", ["stratified", "herded_epochs", "herding"])
def test_diversity_holds_within_the_target(client, dataset, method):
    options = {"target": "balanced", "kernel": "rbf", "bandwidth": 2, "label_weight": 0}
    gram = reference.kernel_matrix(FEATURES, **options)

    def mean_squared_mmd(method):
        batches = list(client.batches(dataset, 12, method=method, mmd=True, count=100, **options))
        squares = [reference.squared_mmd(gram, b.indices, target=BALANCED) for b in batches]
        np.testing.assert_allclose([b.mmd**2 for b in batches], squares, rtol=2e-3)
        return np.mean(squares)

    # Even uniform gives every batch its share of each class, which independent draws do not.
    independent = np.random.default_rng(0).choice(len(gram), (400, 12), p=BALANCED / BALANCED.sum())
    by_chance = np.mean([reference.squared_mmd(gram, x, target=BALANCED) for x in independent])
    assert mean_squared_mmd(method) < min(0.6 * by_chance, 0.95 * mean_squared_mmd("uniform"))


def test_a_balanced_target_needs_labels(client, upload):
    with pytest.raises(varibatch.PreconditionError) as refusal:
        client.batches(upload(FEATURES), 6, target="balanced")
    assert refusal.value.reason == "LABELS_REQUIRED"


def test_a_target_is_refused_where_it_has_no_meaning(client, dataset):
    with pytest.raises(varibatch.InvalidArgumentError, match="dpp_map"):
        client.batches(dataset, 6, method="dpp_map", target="balanced")
