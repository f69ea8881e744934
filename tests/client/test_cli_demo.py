"""`varibatch demo`, and `./dev demo` around it."""

import json

import numpy as np
import pytest

from tests.support.cli import PROGRAM, assert_refused, save
from tests.support.data import clusters
from tests.support.reports import in_browser
from tests.support.server import ROOT, run


def test_the_demo_takes_a_file_without_labels(tmp_path):
    [path], report = save(tmp_path, features=clusters()[0]), tmp_path / "report.html"
    output = run(ROOT / "dev", "demo", path, "--steps=20", "--report", report).stdout
    assert "kmeans, 20 steps" in output
    assert output.endswith(f"Report: {report}\n")


def test_a_report_that_cannot_be_written_is_refused_first(tmp_path):
    result = run(PROGRAM, "demo", "--report=missing/report.html", cwd=tmp_path, check=False)
    assert_refused(result, "cannot be written")
    assert result.stdout == ""


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    output = run(PROGRAM, "demo", "--report=report.html", "--results=results.json", cwd=folder)
    return folder, output.stdout, json.loads((folder / "results.json").read_text())


def test_each_job_shows_its_saving_and_is_said_to_be_generated(shown):
    _, output, results = shown
    assert output.startswith("All of this data is generated")
    assert [each["title"] for each in results["savings"]] == ["Rollouts", "Tokens", "Idle ranks"]
    for saving in results["savings"]:
        shuffle, ours = (side["costs"] for side in saving["sides"])
        assert np.mean(ours) < 0.75 * np.mean(shuffle)
        assert saving["unit"] in output
    assert all(side["points"][-1][1] >= 0.75 for side in results["savings"][0]["sides"])


@pytest.mark.slow
def test_a_browser_draws_each_saving(shown):
    folder, _, results = shown
    page = in_browser(folder)
    assert results["description"] in page.text
    assert page.plots() == {each["picture"] for each in results["savings"]}
