"""Sampling, datasets and statistics from the command line, against the Python client."""

import json

import numpy as np
import pytest

from tests.support.cli import assert_refused, lines, save
from tests.support.data import METHODS, clusters, gaussian

FEATURES, LABELS = clusters()


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


def flags(options):
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"seed": 2**64 - 1, "start": 10**12, "rank": 1, "world_size": 3, "pool": 4},
        {"method": "poisson_disk", "radius": 0.1, "center": True, "label_weight": 0.3},
        {"method": "poisson_disk", "radius": 0.05, "weights": "unbiased", "marginal_draws": 5000},
        {"method": "kdpp_coreset", "cells": 40, "kernel": "rbf", "bandwidth": 3},
        {"method": "herding", "weights": "quadrature", "target": "balanced", "mmd": True},
        {"method": "uniform", "target": "flat", "flat_bandwidth": 2},
    ],
    ids=str,
)
def test_sample_gives_the_python_clients_batches(cli, client, dataset, options):
    printed = lines(cli("sample", dataset, "-k", 12, "--count", 3, *flags(options)))
    expected = list(client.batches(dataset, 12, count=3, **options))
    assert len(printed) == 3
    for line, batch in zip(printed, expected, strict=True):
        assert (line["step"], line["filled"]) == (batch.step, batch.filled)
        assert line.get("mmd") == batch.mmd
        assert line["indices"] == batch.indices.tolist()
        assert np.array_equal(np.float32(line["weights"]), batch.weights)


def test_target_weights_keep_their_precision(cli, client, dataset, tmp_path):
    weights = np.random.default_rng(0).random(len(FEATURES))
    [path] = save(tmp_path, weights=weights)
    result = cli("sample", dataset, "-k", 5, "--method", "uniform", "--target-weights", path)
    assert client.plan(dataset, 5, method="uniform", target=weights).plan_id in result.stderr


def test_another_plan_is_refused_unless_allowed(cli, dataset):
    command = ("sample", dataset, "-k", 5, "--plan-id", "other")
    assert_refused(cli(*command, check=False), "[PLAN_CHANGED]")
    assert len(lines(cli(*command, "--allow-plan-change"))) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--batch-size is required"),
        (("-k", 0), "batch_size"),
        (("-k", 501), "batch_size"),
        (("-k", 4, "--count", -1), "count"),
        (("-k", 4, "--seed", -1), "--seed"),
        (("-k", 4, "--rank", 2, "--world-size", 2), "rank"),
        (("-k", 4, "--method", "darts"), "poisson_disk"),
        (("-k", 4, "--method", "kdpp", "--radius", 1), "kdpp has no --radius"),
        (("-k", 4, "--flat-bandwidth", 1), "needs --target flat"),
    ],
)
def test_bad_flags_are_named(cli, dataset, arguments, cause):
    assert_refused(cli("sample", dataset, *arguments, check=False), cause)


def test_a_dataset_is_uploaded_listed_described_and_deleted(cli, client, tmp_path):
    # Larger than one message may be.
    features = gaussian(70_000, 20)
    labels = np.array(["cat", "ünï", "\x1b[2Jdog"])[np.arange(len(features)) % 3]
    stored = np.asfortranarray(features.astype(">f8"))
    features_file, labels_file = save(tmp_path, features=stored, labels=labels)
    [info] = lines(cli("upload", "pets", features_file, "--labels", labels_file, "--json"))
    assert info["content_id"] == client.upload("pets-too", features, labels).content_id
    assert ["pets", "70000", "20", "3", info["content_id"]] in map(
        str.split, cli("datasets").stdout.splitlines()
    )
    described = cli("datasets", "describe", "pets").stdout
    assert "ünï" in described
    assert "\\u001b[2Jdog" in described
    assert "\x1b" not in described
    cli("datasets", "delete", "pets")
    assert "pets" not in [entry["name"] for entry in lines(cli("datasets", "--json"))]
    assert_refused(cli("datasets", "delete", "pets", check=False), "[DATASET_NOT_FOUND]")


def test_a_bad_file_is_named_and_changes_nothing(cli, client, dataset, tmp_path):
    before = client.describe(dataset)
    damaged = FEATURES.copy()
    damaged[7, 3] = np.nan
    [path] = save(tmp_path, damaged=damaged)
    assert_refused(cli("upload", dataset, path, check=False), "damaged.npy", "row 7, column 3")
    assert client.describe(dataset) == before


def test_inspect_prints_and_saves_what_the_server_measured(cli, client, dataset, tmp_path):
    command = ("inspect", dataset, "-k", 6, "--method", "kdpp", "--batches", 50)
    expected = client.inspect(dataset, 6, method="kdpp", batches=50)
    [summary] = lines(cli(*command, "--json", "--marginals", tmp_path / "marginals.npy"))
    assert summary["mean_mmd"] == expected.mean_mmd
    assert np.array_equal(np.load(tmp_path / "marginals.npy"), expected.marginals)
    text = cli(*command).stdout
    assert f"{expected.mean_mmd:.4g}" in text
    assert f"{expected.class_shares['2'].batch_share:.2%}" in text


def test_embedding_matches_the_definition(cli, dataset, tmp_path):
    def embedding(*arguments):
        result = cli("embedding", dataset, "--bandwidth", 2, "--label-weight", 0, *arguments)
        return np.array(result.stdout.split(), dtype=float)

    squared = ((FEATURES[:, None] - FEATURES[None]) ** 2).sum(axis=2)
    expected = np.exp(-squared / 8).mean(axis=1)
    points, rows = save(tmp_path, points=FEATURES[:4], rows=[9, 2])
    assert embedding() == pytest.approx(expected, rel=1e-4)
    assert embedding("--rows", "7,1:3") == pytest.approx(expected[[7, 1, 2]], rel=1e-4)
    assert embedding("--rows", rows) == pytest.approx(expected[[9, 2]], rel=1e-4)
    assert embedding("--points", points) == pytest.approx(expected[:4], rel=1e-4)
    assert_refused(cli("embedding", dataset, "--rows", "5:2", check=False), "'5:2'")


def test_the_kernel_tests_give_the_python_clients_results(cli, client, upload, dataset):
    other = upload(gaussian(len(FEATURES), FEATURES.shape[1]))
    halves = {"first_rows": range(100), "second_rows": range(100, 200)}
    for arguments, expected in [
        (("mmd", dataset, other), client.test_mmd(dataset, other, permutations=99, seed=3)),
        (
            ("mmd", dataset, "--first-rows", "0:100", "--second-rows", "100:200"),
            client.test_mmd(dataset, **halves, permutations=99, seed=3),
        ),
        (("hsic", dataset), client.test_hsic(dataset, permutations=99, seed=3)),
        (
            ("hsic", dataset, other, "--other-kernel", "linear"),
            client.test_hsic(
                dataset, other, other_kernel={"kernel": "linear"}, permutations=99, seed=3
            ),
        ),
    ]:
        command = ("test", *arguments, "--permutations", 99, "--seed", 3)
        result = json.loads(cli(*command, "--json").stdout)
        assert (result["statistic"], result["p_value"]) == (expected.statistic, expected.p_value)
        assert expected.estimator in cli(*command).stdout
