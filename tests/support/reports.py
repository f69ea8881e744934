"""Runs `varibatch compare`, and reads its report as a browser does."""

import html.parser
import json
import os
import shutil

import pytest

from tests.support.cli import PROGRAM, save
from tests.support.server import run

MARKUP = '</script><img src=x onerror="document.body.remove()"><!--/*SCRIPT*/'


def compare(folder, features, *flags, **others):
    """Runs with a server of its own. Each keyword is the array for a flag."""
    [path] = save(folder, **{"<b>features": features})
    return compare_file(folder, path, *flags, **others)


def compare_file(folder, path, *flags, **others):
    """Returns the results, and their methods by name."""
    files = zip(others, save(folder, **others), strict=True)
    named = [f"--{name.replace('_', '-')}={file}" for name, file in files]
    outputs = ("--results=results.json", "--report=report.html")
    result = run(PROGRAM, "compare", path, *named, *flags, *outputs, cwd=folder)
    results = json.loads((folder / "results.json").read_text())
    assert results["recommendation"] in result.stdout
    assert "\n".join(results["python"]) in result.stdout
    return results, {method["name"]: method for method in results["methods"]}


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

    def plots(self):
        """The titles of those that are drawn."""
        return {canvas["aria-label"] for canvas in self.all("canvas") if int(canvas["width"]) > 0}


def in_browser(folder):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs chromium")
    flags = ["--headless", "--disable-background-networking", "--dump-dom"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # Its sandbox does not start as root, as in containers.
    profile = (f"--user-data-dir={folder / 'browser'}", "--enable-logging=stderr")
    result = run(browser, *flags, *profile, (folder / "report.html").as_uri())
    assert "CONSOLE" not in result.stderr
    return Page(result.stdout)
