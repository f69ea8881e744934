"""`varibatch demo`, and `./dev demo` around it."""

import json
import re
import sys

import pytest

from tests.support.cli import PROGRAM, assert_refused, save
from tests.support.data import clusters
from tests.support.reports import in_browser
from tests.support.server import ROOT, run


def dev_demo(folder, *arguments):
    command = (sys.executable, "-m", "demo", "--output", folder, *arguments)
    return run(*command, cwd=ROOT / "client/reference", timeout=600).stdout


def test_the_demo_takes_a_file_without_labels(tmp_path):
    [path] = save(tmp_path, features=clusters()[0])
    output = dev_demo(tmp_path, path, "--steps=20")
    assert "kmeans, 20 steps" in output
    assert output.endswith(f"Report: {tmp_path / 'report.html'}\n")


def test_a_report_that_cannot_be_written_is_refused_first(tmp_path):
    result = run(PROGRAM, "demo", "--report=missing/report.html", cwd=tmp_path, check=False)
    assert_refused(result, "cannot be written")
    assert result.stdout == ""


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = dev_demo(folder)
    page = (folder / "report.html").read_text()
    return folder, output, json.loads(re.search('application/json">(.*?)</script>', page)[1])


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_each_problem_shows_its_gain_and_is_said_to_be_generated(shown):
    _, output, results = shown
    assert output.startswith("All of this data is generated")
    assert output.startswith(results["description"])
    topics, pairs, network = results["comparisons"]
    assert topics["choice"] in ("poisson_disk", "kdpp")
    assert "It changes the objective" in topics["recommendation"]
    assert (pairs["choice"], network["choice"]) == ("neighbors", "herded_epochs --focus")
    assert [method["name"] for method in network["methods"]][:2] == ["uniform", "herded_epochs"]
    assert all(each["recommendation"] in output for each in results["comparisons"])


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_browser_draws_all_three_problems(shown):
    folder, _, results = shown
    page = in_browser(folder)
    assert results["description"] in page.text
    assert page.plots() >= {
        *(each["title"] for each in results["comparisons"]),
        *("Test perplexity by step", "Test recall by step", "Test accuracy by step"),
    }
