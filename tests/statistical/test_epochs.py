"""The methods that keep every row's chance equal and lower the noise."""

import numpy as np
import pytest

from tests.support import reference
from tests.support.data import EPOCH_METHODS, clusters, draw
from tests.support.frequencies import LEVEL, marginals_fit, subsets_fit


@pytest.mark.parametrize("method", EPOCH_METHODS)
@pytest.mark.parametrize("position", [0, -1])
def test_each_step_of_an_epoch_is_unbiased_by_itself(client, upload, method, position):
    name = upload(*clusters((20, 8, 2), columns=4))
    epochs = draw(client, name, 4, 8 * 3000, method=method).reshape(3000, 8, 4)
    assert marginals_fit(epochs[:, position], np.full(30, 4 / 30)) > LEVEL
    assert marginals_fit(draw(client, name, 4, 3000, method="kdpp"), np.full(30, 4 / 30)) < LEVEL


def test_uniform_batches_are_uniform_subsets(client, upload):
    name = upload(clusters((5, 4))[0])
    subsets, probabilities = reference.enumerate_kdpp(np.eye(9), 3)

    def fit(method):
        return subsets_fit(
            draw(client, name, 3, 15_000, method=method)[::3], subsets, probabilities
        )

    assert fit("uniform") > LEVEL
    assert fit("stratified") < LEVEL


def test_a_stratified_batch_holds_each_class_in_proportion(client, upload):
    features, labels = clusters((300, 150, 50), spread=3)
    batches = draw(client, upload(features, labels), 10, 200, method="stratified")
    assert {tuple(np.bincount(labels[rows])) for rows in batches} == {(6, 3, 1)}


def test_a_stratified_batch_has_one_row_of_each_cell_of_a_line(client, upload):
    position = np.random.default_rng(0).permutation(200)
    batches = draw(client, upload(np.outer(position, [1, -2, 0.5])), 8, 100, method="stratified")
    assert (np.sort(position[batches] // 25) == np.arange(8)).all()


@pytest.mark.parametrize("labelled", [False, True])
def test_herding_an_epoch_lowers_the_mmd_further_than_strata_do(client, upload, labelled):
    features, labels = clusters((600, 300, 100), columns=12, spread=1)
    name = upload(features, labels if labelled else None)
    gram = reference.kernel_matrix(features, labels, **client.plan(name, 20).options)

    def mean(**options):
        batches = draw(client, name, 20, 100, **options)
        return np.mean([reference.squared_mmd(gram, rows) for rows in batches])

    assert mean(method="stratified") < 0.8 * mean(method="uniform")
    assert mean(pool=4) < 0.9 * mean(method="stratified")
    assert mean() < 0.95 * mean(pool=4)
