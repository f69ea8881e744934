"""`varibatch compare`, its report in a real browser, and the demo."""

import html.parser
import json
import shutil
import sys

import numpy as np
import pytest

from tests.support.cli import PROGRAM, assert_refused, save
from tests.support.data import clusters, gaussian
from tests.support.server import ROOT, run

MARKUP = '</script><img src=x onerror="document.body.remove()"><!--/*SCRIPT*/'


def compare(folder, features, *flags, **others):
    """Runs with a server of its own. Each keyword is the array for a flag."""
    paths = save(folder, **{"<b>features": features}, **others)
    named = [
        f"--{name.replace('_', '-')}={path}" for name, path in zip(others, paths[1:], strict=True)
    ]
    outputs = ("--results=results.json", "--report=report.html")
    result = run(PROGRAM, "compare", paths[0], *named, *flags, *outputs, cwd=folder)
    results = json.loads((folder / "results.json").read_text())
    assert results["recommendation"] in result.stdout
    return results, {method["name"]: method for method in results["methods"]}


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


def test_less_gradient_noise_is_measured_and_recommended(tmp_path):
    features, labels = clusters((1000, 1000), columns=3, spread=1.5)
    methods = ("--method=herded_epochs", "--method=uniform -k 80")
    flags = ("-k20", "--steps=50", "--holdout=0", "--schedule=constant", "--seeds=20")
    results, methods = compare(tmp_path, features, *methods, *flags, labels=labels)
    assert results["choice"] == "herded_epochs"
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


class Page(html.parser.HTMLParser):
    """The elements of a page, and its text outside scripts."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag != "script":
            self.text.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def test_the_report_is_one_file_and_labels_stay_text(imbalanced):
    folder, results, _ = imbalanced
    page = Page((folder / "report.html").read_text())
    assert MARKUP in results["classes"]["labels"]
    assert len(page.all("script")) == 3
    assert not [tag for tag, attributes in page.elements if {"src", "href"} & set(attributes)]


def in_browser(folder):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs chromium")
    # Chromium's sandbox does not start as root, as in containers.
    flags = ("--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom")
    profile = (f"--user-data-dir={folder / 'browser'}", "--enable-logging=stderr")
    result = run(browser, *flags, *profile, (folder / "report.html").as_uri())
    assert "CONSOLE" not in result.stderr
    return Page(result.stdout)


@pytest.mark.slow
def test_a_browser_draws_every_plot(imbalanced):
    folder, results, methods = imbalanced
    page = in_browser(folder)
    drawn = {canvas["aria-label"] for canvas in page.all("canvas") if int(canvas["width"]) > 0}
    assert drawn >= {
        *("Test loss by step", "Test balanced accuracy by wall time", "Classes, largest first"),
        *("Equivalent uniform batch size", *methods),
    }
    assert results["recommendation"] in page.text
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


def demo(folder, *arguments):
    command = (sys.executable, "-m", "demo", "--output", folder, *arguments)
    return run(*command, cwd=ROOT / "client/reference").stdout


def test_the_demo_takes_a_file_without_labels(tmp_path):
    [path] = save(tmp_path, features=clusters()[0])
    output = demo(tmp_path, path, "--steps=20")
    assert "kmeans, 20 steps" in output
    assert output.endswith(f"Report: {tmp_path / 'report.html'}\n")


@pytest.mark.slow
def test_the_demo_runs_svi_and_then_sgd(tmp_path):
    svi, sgd = demo(tmp_path).split("== SGD")
    assert "test perplexity" in svi
    assert "Use --method" in sgd
    assert {path.name for path in tmp_path.glob("*.html")} == {"sgd.html", "svi.html"}
