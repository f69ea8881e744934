"""Links lead somewhere, and the reference lists what the product has."""

import re

import pytest

from tests.support.manual import PAGES, prose
from tests.support.server import ROOT, run
from varibatch.v1 import sampler_pb2


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def destination(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def broken_links(page):
    def works(link):
        file, anchor = destination(page, link), link.partition("#")[2]
        return file.exists() and (not anchor or anchor in anchors(file))

    return [link for link in links(page) if not works(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`: c\n[1](#a-b-c) [2](page.md#d) ![3](gone.png)\n```sh\n# d\n```\n")
    assert broken_links(page) == ["page.md#d", "gone.png"]


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {destination(readme, link) for link in links(readme)}


def test_the_pages_that_the_source_names_exist():
    search = "git", "grep", "--only-matching", "-h", "-E", r"docs/[a-z/-]+\.md"
    named = set(run(*search, cwd=ROOT).stdout.split())
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_method_has_a_row():
    section = prose(ROOT / "docs/methods.md").split("## The methods")[1].split("\n## ")[0]
    methods = sampler_pb2.SamplerSpec.DESCRIPTOR.oneofs_by_name["method"].fields
    assert set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) == {each.name for each in methods}


def test_every_reason_for_a_refusal_has_a_row():
    reasons = set(re.findall(r'return "([A-Z_]+)"', (ROOT / "core/base/error.cc").read_text()))
    listed = re.findall(r"`([A-Z_]+)`", prose(ROOT / "docs/protocol.md").split("## Errors")[1])
    assert set(listed) == reasons - {"CANCELLED"}  # A caller that has left hears nothing.
