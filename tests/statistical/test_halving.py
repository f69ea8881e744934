"""herded_epochs balances every half, quarter and eighth of an epoch, and favours no step."""

import numpy as np
import pytest
from scipy.stats import norm

from tests.support.data import clusters, draw, gaussian


def error_of_parts(vectors, batches, epochs, parts):
    """The mean squared distance of a part's mean from its epoch's."""
    errors = []
    for epoch in np.split(vectors[batches].mean(1), epochs):
        errors += [
            np.sum((part.mean(0) - epoch.mean(0)) ** 2) for part in np.array_split(epoch, parts)
        ]
    return np.mean(errors)


@pytest.mark.parametrize(("rows", "k"), [(8192, 16), (9001, 13)])
@pytest.mark.parametrize("with_signals", [False, True])
def test_parts_of_an_epoch_are_balanced(client, upload, rows, k, with_signals):
    x, labels = clusters((rows - 3000, 2000, 1000), columns=8, spread=1)
    name, r, options = upload(x, labels), gaussian(rows, 3, seed=1), {}
    if with_signals:
        options["signals"] = client.upload_signals(name, r)
        x = (r[:, :, None] * (x - x.mean(0))[:, None]).reshape(rows, -1)
    steps = -(-rows // k)
    halved = draw(client, name, k, 3 * steps, **options)
    # Without halving, a pool's sum is that of its strata.
    strata = draw(client, name, k, 3 * steps, method="stratified")
    for parts in 2, 4, 8:
        assert error_of_parts(x, halved, 3, parts) < error_of_parts(x, strata, 3, parts) / 4
    assert error_of_parts(x, halved, 3, steps) < error_of_parts(x, strata, 3, steps) / 2


@pytest.mark.parametrize(
    "options",
    [
        {"rows": range(0, 8192, 2)},
        {"distinct": "pair"},
        {"mix_by": "source", "mix": {0: 0.7, 1: 0.3}},
        {"length": "length"},
    ],
    ids=str,
)
def test_they_are_with_the_options_of_a_job(client, options):
    x, rows = gaussian(8192, 8), np.arange(8192)
    attributes = {"pair": rows // 2, "source": rows % 2, "length": rows % 50}
    client.upload("halved", x, attributes=attributes)
    count = 3 * client.plan("halved", 32, **options).steps_per_epoch
    halved = draw(client, "halved", 32, count, **options)
    strata = draw(client, "halved", 32, count, method="stratified", **options)
    assert error_of_parts(x, halved, 3, 4) < error_of_parts(x, strata, 3, 4) / 4


def favours_steps(epochs):
    """Whether the counts of (row, step) reject that every row is as likely at every step."""
    counts = np.zeros((epochs.max() + 1, epochs.shape[1]))
    np.add.at(counts, (epochs, np.arange(epochs.shape[1])[:, None]), 1)
    # A bound on the largest holds however the counts depend on each other.
    return abs(counts - counts.mean()).max() > norm.isf(1e-3 / counts.size) * np.sqrt(counts.mean())


@pytest.mark.parametrize(("rows", "pool"), [(44, 2), (42, 3), (52, 1)])
def test_every_row_is_as_likely_at_every_step(client, upload, rows, pool):
    x, steps = np.exp(2 * gaussian(rows, 2)), -(-rows // 4)
    epochs = draw(client, upload(x), 4, 4000 * steps, pool=pool).reshape(4000, steps, 4)
    assert not favours_steps(epochs)
    # In every other epoch, the half with the largest row comes first.
    late = (epochs[:2000, steps // 2 :] == x.sum(1).argmax()).any((1, 2))
    epochs[:2000][late] = epochs[:2000][late, ::-1]
    assert favours_steps(epochs)


def test_an_epoch_of_several_stretches_has_each_row_once_and_any_step_alike(client, upload):
    name = upload(gaussian(600_000, 2))
    batches = draw(client, name, 100, 6000, pool=2)
    assert np.array_equal(np.sort(batches.ravel()), np.arange(600_000))
    assert np.array_equal(draw(client, name, 100, 9, start=3995, pool=2), batches[3995:4004])


def test_the_gain_of_signals_is_the_same_however_the_features_were_given(client, upload):
    x, r = gaussian(4096, 8), gaussian(4096, 3, seed=1)
    gradients = (r[:, :, None] * x[:, None]).reshape(4096, -1)

    def error(features, signals=r):
        name = upload(features)
        batches = draw(client, name, 32, 512, signals=client.upload_signals(name, signals))
        return error_of_parts(gradients, batches, 4, 128)

    for features in x + 100, x / 1000:
        assert error(features) == pytest.approx(error(x), rel=0.1)
    assert error(x, r[::-1]) > 2 * error(x)
