"""How often rows come under splits and mixtures, and what the weights and the strata do."""

import numpy as np
import pytest

from tests.support.data import (
    EPOCH_METHODS,
    METHODS,
    SORTING_EPOCH_METHODS,
    clusters,
    draw,
    gaussian,
)
from tests.support.frequencies import LEVEL, marginals_fit
from tests.support.jobs import Job, corpus
from tests.support.promises import check_sequence

SPLIT = np.arange(48) % 4 > 0
MIX = {"mix_by": "source", "mix": {"web": 0.2, "code": 0.45, "books": 0.35}}
OPTIONS = {
    "split": {"rows": SPLIT},
    "mixture": MIX,
    "balanced split": {"rows": SPLIT, "target": "balanced"},
    "balanced mixture": MIX | {"target": "balanced"},
    "weighted mixture of a split": MIX | {"rows": SPLIT, "target_by": "quality"},
    "distinct and sorted": MIX | {"distinct": "author", "length": "length"},
}
methods_with_options = pytest.mark.parametrize(
    ("method", "options"),
    [
        pytest.param(method, options, id=f"{method}-{name}")
        for name, options in OPTIONS.items()
        for method in (SORTING_EPOCH_METHODS if "length" in options else EPOCH_METHODS)
    ],
)
epoch_methods = pytest.mark.parametrize("method", EPOCH_METHODS)


@pytest.fixture(scope="module")
def small(client):
    return corpus(48).upload(client)


@methods_with_options
def test_each_step_has_the_marginals_by_itself(client, small, method, options):
    job = Job(small, 5, method=method, **options)
    runs = np.array([job.draw(client, 2 * job.steps_per_epoch, seed=seed) for seed in range(300)])
    wrong = Job(small, 5, rows=job.subset, target_by="length")
    for position in 0, -1:
        assert marginals_fit(runs[:, position], job.marginals) > LEVEL
        assert marginals_fit(runs[:, position], wrong.marginals) < LEVEL
    reported = client.inspect(small.name, 5, batches=2, **job.options).marginals
    np.testing.assert_allclose(reported, job.marginals, atol=1e-6)


def errors_of_the_risk(job, client, losses, **keywords):
    """How many standard errors the mean of the steps' losses is from the split's own mean."""
    batches = job.stream(client, count=4000, **keywords)
    steps = [np.mean(batch.weights * losses[batch.indices]) for batch in batches]
    return abs(np.mean(steps) - losses[job.subset].mean()) / (np.std(steps) / 4000**0.5)


@methods_with_options
def test_unbiased_weights_restore_the_risk_over_the_split(client, small, method, options):
    losses = 3 * small.labels + 4 * (small["source"] == "web") + 20 * ~SPLIT * ("rows" in options)
    job = Job(small, 5, method=method, **options)
    assert errors_of_the_risk(job, client, losses, weights="unbiased") < 4
    wrong = {"rows": None} if options is OPTIONS["split"] else {}
    assert errors_of_the_risk(job, client, losses, **wrong) > 8


@pytest.mark.parametrize("method", ["poisson_disk", "kdpp"])
@pytest.mark.parametrize("distinct", [None, "question"])
def test_they_do_for_repulsive_methods_too(client, small, method, distinct):
    losses = 3.0 * small.labels + 20 * ~SPLIT
    job = Job(small, 4, method=method, rows=SPLIT, **{"distinct": distinct} if distinct else {})
    assert errors_of_the_risk(job, client, losses, weights="unbiased") < 4
    assert errors_of_the_risk(job, client, losses) > 8


@pytest.mark.parametrize("method", METHODS)
def test_a_target_that_masks_rows_shortens_the_epoch(client, table, method):
    if method == "dpp_map":
        check_sequence(Job(table, 10, method=method, rows=np.arange(240) % 2 == 1), client)
    else:
        check_sequence(Job(table, 10, method=method, target=np.arange(240) % 2), client)


@pytest.mark.parametrize("method", SORTING_EPOCH_METHODS)
def test_a_mask_keeps_coverage(client, upload, method):
    name, mask = upload(gaussian(200, 4)), np.arange(200) % 2
    seen = draw(client, name, 10, 10, method=method, target=mask)
    assert sorted(seen.flat) == list(range(1, 200, 2))


@epoch_methods
def test_a_class_with_fewer_rows_than_its_share_is_in_every_step(client, make_table, method):
    features, labels = clusters((90, 27, 3))
    table = make_table(features, labels, row=np.arange(120))
    batches, _ = check_sequence(Job(table, 15, method=method, target="balanced"), client, epochs=9)
    counts = np.array([np.bincount(labels[batch.indices], minlength=3) for batch in batches])
    assert (counts[:, 2] == 3).all()
    assert counts.mean(axis=0).tolist() == [6, 6, 3]
    assert method in ("uniform", "neighbors") or (counts == (6, 6, 3)).all()


def gain(client, name, x, k, **options):
    """How many times less the batch mean strays than that of independent rows."""
    means = x[draw(client, name, k, 200, **options)].mean(axis=1)
    among = x[options.get("rows", slice(None))]
    return among.var(axis=0).sum() / k / ((means - among.mean(axis=0)) ** 2).sum(axis=1).mean()


@pytest.fixture(scope="module")
def clustered():
    return clusters([500] * 20, spread=1 / 3)[0]


@pytest.mark.parametrize("classes", [2, 10, 30, 50, 100, 300, 1000, 10_000])
def test_labels_never_make_batches_much_worse(client, upload, clustered, classes):
    labels = np.random.default_rng(classes).permutation(len(clustered)) % classes
    without, name = gain(client, upload(clustered), clustered, 100), upload(clustered, labels)
    assert gain(client, name, clustered, 100) > without / 2 > 5
    if classes == 1000:
        assert gain(client, name, clustered, 100, label_weight=1) < without / 2


@pytest.mark.parametrize(
    "options",
    [
        {"rows": range(0, 10_000, 2)},
        {"mix_by": "source"},
        {"distinct": "question"},
        {"length": "length"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_batches_stay_representative_under_each_option(client, make_table, clustered, options):
    name = make_table(clustered, **corpus(10_000).attributes).name
    assert gain(client, name, clustered, 100, **options) > 5
    assert gain(client, name, clustered, 100, method="uniform", **options) < 1.5


def test_signals_steer_batches_that_keep_every_promise(client):
    table = corpus(1920).upload(client)
    signals = gaussian(1920, 2, seed=4)
    options = {"rows": range(1600), "mix_by": "source", "distinct": "question", "length": "length"}
    gradients = np.einsum("ij,ik->ijk", np.c_[table.features, np.ones(1920)], signals)

    def error(**more):
        batches, _ = check_sequence(Job(table, 32, **options, **more), client)
        means = np.stack([gradients[batch.indices].mean(axis=0) for batch in batches])
        return ((means - gradients[:1600].mean(axis=0)) ** 2).sum()

    assert error(signals=client.upload_signals(table.name, signals)) < 0.7 * error()
