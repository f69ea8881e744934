"""`varibatch compare` for classifiers and topics, and its report in a real browser."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from tests.support.cli import PROGRAM, assert_refused, save
from tests.support.data import clusters, gaussian
from tests.support.reports import MARKUP, Page, compare, compare_file, in_browser
from tests.support.server import run


@pytest.fixture(scope="module")
def imbalanced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imbalanced")
    features, labels = clusters((3000, 300, 60), spread=2.5)
    names = np.array(["common", MARKUP, "rare"])[labels]
    return folder, *compare(folder, features, "-k30", "--steps=100", labels=names)


def test_rebalancing_is_recommended_for_imbalanced_classes(imbalanced):
    _, results, methods = imbalanced
    assert results["metric"] == "test_balanced_accuracy"
    assert (results["rows"], results["test_rows"]) == (2688, 672)
    assert min(methods[results["choice"]]["class_shares"]) > 0.1
    assert methods["uniform --target balanced"]["class_shares"] == pytest.approx(
        [1 / 3] * 3, abs=0.02
    )


def finals(method, metric):
    return np.array([each["curve"][-1][metric] for each in method["runs"]])


def test_a_change_of_objective_names_its_price(imbalanced):
    _, results, methods = imbalanced
    chosen, plain = (
        finals(methods[name], "test_accuracy") for name in (results["choice"], "uniform")
    )
    assert chosen.mean() < plain.mean()
    assert (
        f"That has a price: its plain test accuracy is {chosen.mean():.2%}, "
        f"against {plain.mean():.2%} for a reshuffle."
    ) in results["recommendation"]


def test_balanced_test_rows_do_not_hide_the_price(tmp_path):
    features, labels = clusters((3000, 400), spread=2.5)
    test = np.r_[np.flatnonzero(labels == 0)[:300], np.flatnonzero(labels == 1)[:300]]
    [rows] = save(tmp_path, rows=np.setdiff1d(range(3400), test))
    files = {"labels": labels, "test_features": features[test], "test_labels": labels[test]}
    flags = ("--method=uniform", "--steps=100", f"--rows={rows}")
    results, _ = compare(tmp_path, features, *flags, **files)
    assert results["classes"]["rows"] == [2700, 100]
    assert "That has a price: its plain train accuracy" in results["recommendation"]


@pytest.mark.parametrize("seeds", [2, 3, 6, 9])
def test_p_values_are_those_of_a_paired_t_test(tmp_path, seeds):
    features, labels = clusters((200, 200), columns=3, spread=1.5)
    flags = ("--method=stratified", "--steps=20", f"--seeds={seeds}")
    _, methods = compare(tmp_path, features, *flags, labels=labels)
    losses = [finals(method, "test_loss") for method in methods.values()]
    assert methods["stratified"]["p_value"] == pytest.approx(scipy.stats.ttest_rel(*losses).pvalue)


def test_a_gain_must_be_surer_when_more_methods_are_tried(tmp_path):
    features, labels = clusters((500, 500), columns=3, spread=1.5)
    flags = ("-k10", "--steps=20", "--holdout=0", "--seeds=3", "--method=herded_epochs")
    for seed in range(0, 400, 10):
        alone, methods = compare(tmp_path, features, *flags, f"--seed={seed}", labels=labels)
        p_value = methods["herded_epochs"]["p_value"]
        if alone["choice"] == "herded_epochs" and p_value > 0.01:
            break
    else:
        pytest.fail("no seed gave a narrow gain")
    tried = math.ceil(0.05 / p_value)
    # These are the reshuffle under other names, so none of them wins.
    duds = [f"--method=uniform --marginal-draws {20_000 + i}" for i in range(tried - 1)]
    results, methods = compare(tmp_path, features, *flags, *duds, f"--seed={seed}", labels=labels)
    assert methods["herded_epochs"]["p_value"] == p_value
    assert results["significance_level"] == pytest.approx(0.05 / tried)
    assert results["choice"] == "uniform"
    assert f"herded_epochs may be chance, with {tried} methods tried" in results["recommendation"]
    assert results["python"] == []


@pytest.mark.parametrize(
    "method",
    [
        "poisson_disk --kernel rbf --bandwidth 2.5 --radius 0.3 --label-weight 0.9 --center",
        "herded_epochs --target flat --flat-bandwidth 1.5 --pool 4",
        "stratified --mix-by source --mix a=0.5,b=0.5 --distinct id",
        "uniform --target-by weight",
        "herded_epochs --target balanced --focus",
        "herded_epochs --weights unbiased",
    ],
)
def test_the_lines_to_paste_ask_for_the_plan_that_was_measured(client, tmp_path, method):
    features, labels = clusters((950, 50), columns=2, spread=0.3, seed=3)
    attributes = {
        "source": np.array(["a", "b"])[labels],
        "id": np.arange(1000),
        "weight": 1.0 + 18 * labels,
    }
    path = tmp_path / 'my "data".parquet'
    pd.DataFrame(features, columns=["x", "y"]).assign(**attributes).to_parquet(path)
    flags = ("--attributes=source,id,weight", "--holdout=0", f"--method={method}", "-k10")
    _, methods = compare_file(tmp_path, path, *flags, "--steps=10", labels=labels)
    client.upload('my "data"', features, labels, attributes=attributes)
    asked = []
    names = {
        "client": client,
        "trainer": None,
        "features": features,
        "attach": lambda *_, **options: asked.append(client.plan('my "data"', 10, **options)),
        "BatchSampler": lambda _, name, global_batch_size, **options: asked.append(
            client.plan(name, global_batch_size, **options)
        ),
    }
    exec("\n".join(methods[method]["python"]), names)
    # attach takes no weights.
    assert [plan.plan_id for plan in asked] == [methods[method]["plan_id"]] * (
        1 if "unbiased" in method else 2
    )


def test_rows_of_a_served_dataset_keep_their_own_numbers(client, server, tmp_path):
    features, labels = clusters((500, 500), columns=8, spread=1.5)
    client.upload("whole", features, labels)
    [rows] = save(
        tmp_path, rows=np.r_[np.flatnonzero(labels == 0)[:300], np.flatnonzero(labels)[-150:]]
    )
    flags = ("--server", server.address, "--dataset=whole", f"--rows={rows}", "--seeds=2", "-k50")
    methods = ("--method=herded_epochs", "--method=herded_epochs --feedback")
    results, methods = compare(tmp_path, features, *flags, *methods, "--epochs=5", labels=labels)
    assert results["rows"] == 450
    assert methods["uniform"]["relative_marginals"] == [1] * 450
    assert methods["uniform --target balanced"]["class_shares"] == pytest.approx([0.5, 0.5])
    plain, fed = (methods[name]["gradient_errors"] for name in list(methods)[2:])
    assert fed[-1]["total"] < 0.8 * plain[-1]["total"]


def test_less_gradient_noise_is_measured_and_recommended(tmp_path):
    features, labels = clusters((1000, 1000), columns=3, spread=1.5)
    methods = ("--method=herded_epochs", "--method=uniform -k 80")
    flags = ("-k20", "--steps=50", "--holdout=0", "--schedule=constant", "--seeds=20")
    results, methods = compare(tmp_path, features, *methods, *flags, labels=labels)
    assert results["choice"] == "herded_epochs"
    assert "objective" not in results["recommendation"]
    start = {name: method["gradient_errors"][0] for name, method in methods.items()}
    assert start["uniform -k 80"]["equivalent_batch_size"] == pytest.approx(80, rel=0.25)
    assert start["herded_epochs"]["equivalent_batch_size"] > 60
    # At zero, a row's gradient is its standardised features and a 1, times ±(1/2, -1/2).
    centred = features - features.mean(axis=0)
    inputs = np.c_[centred * np.sqrt(16 / centred.var(axis=0).sum()), np.ones(2000)]
    variance = (inputs * (labels[:, None] - 0.5)).var(axis=0).sum() * 2
    assert start["uniform"]["total"] == pytest.approx(variance * (1 / 20 - 1 / 2000), rel=0.2)


def test_feedback_is_measured_with_signals_once_there_are_any(tmp_path):
    features, labels = clusters((500, 500), columns=8, spread=1.5)
    methods = ("--method=herded_epochs", "--method=herded_epochs --feedback")
    flags = ("-k50", "--epochs=5", "--holdout=0", "--seeds=2")
    _, methods = compare(tmp_path, features, *methods, *flags, labels=labels)
    plain, fed = (methods[name]["gradient_errors"] for name in list(methods)[1:])
    assert fed[0] == plain[0]
    assert fed[-1]["total"] < 0.8 * plain[-1]["total"]


def test_a_method_that_only_differs_by_chance_is_no_gain(tmp_path):
    labels = np.arange(1000) % 2
    flags = ("--method=poisson_disk --radius 1e-9", "--steps=50")
    results, _ = compare(tmp_path, gaussian(1000, 8), *flags, labels=labels)
    assert results["choice"] == "uniform"
    assert results["recommendation"].startswith("No gain here")


def test_tuning_finds_the_same_rate_from_far_above_and_below(tmp_path):
    features, labels = clusters(spread=2)
    flags = ("--method=uniform", "--steps=50", "--seeds=2", "--holdout=0")
    low, high = (
        compare(tmp_path, features, *flags, f"--learning-rate={rate}", labels=labels)[1]["uniform"]
        for rate in (2**-9, 2**9)
    )
    assert low["learning_rate"] == pytest.approx(high["learning_rate"])


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--method=kdpp --radius 1", "kdpp has no --radius"),
        ("--method=kdpp --colour", "--colour"),
        ("--method=uniform --target balanced", "[LABELS_REQUIRED]"),
        ("--metric=speed", "test_loss, train_loss"),
        ("--report=missing/report.html", "cannot be written"),
        ("--seeds=1", "--seeds"),
    ],
)
def test_bad_flags_are_named_and_leave_the_old_report(tmp_path, flag, cause):
    [path] = save(tmp_path, features=gaussian(100, 2))
    (tmp_path / "varibatch-report.html").write_text("old")
    assert_refused(run(PROGRAM, "compare", path, flag, cwd=tmp_path, check=False), cause)
    assert (tmp_path / "varibatch-report.html").read_text() == "old"


def test_the_report_is_one_file_and_labels_stay_text(imbalanced):
    folder, results, _ = imbalanced
    page = Page((folder / "report.html").read_text())
    assert MARKUP in results["classes"]["labels"]
    assert len(page.all("script")) == 3
    assert not [tag for tag, attributes in page.elements if {"src", "href"} & set(attributes)]


@pytest.mark.slow
def test_a_browser_draws_every_plot(imbalanced):
    folder, results, methods = imbalanced
    page = in_browser(folder)
    assert page.plots() >= {
        *("Test loss by step", "Test balanced accuracy by wall time", "Classes, largest first"),
        *("Equivalent uniform batch size", *methods),
    }
    assert results["recommendation"] in page.text
    assert "\n".join(results["python"]) in page.text
    assert "Varibatch on <b>features.npy" in page.text
    assert not page.all("img") + page.all("b")


@pytest.mark.slow
def test_a_browser_shows_topic_words_as_text(tmp_path):
    (tmp_path / "words").write_bytes(MARKUP.encode() + b"\n\xff" + b"\nword" * 8)
    counts = np.random.default_rng(0).poisson(0.2, (300, 10))
    results, _ = compare(tmp_path, counts, "--vocabulary=words", "--steps=20", "--topics=2")
    assert results["model"] == "lda"
    page = in_browser(tmp_path)
    assert MARKUP in page.text
    assert not page.all("img")
