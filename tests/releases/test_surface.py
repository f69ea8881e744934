"""Nothing that a release offered may go."""

import functools

import pytest

from tests.releases.release import FORMAT_VERSION, RELEASES
from tests.releases.surface import cpp, programs, python
from tests.support.server import ROOT

TODAY = {
    "flags": programs.flags,
    "metrics": programs.metrics,
    "constants": lambda: programs.constants(ROOT),
    "python": python.names,
    "cpp": lambda: cpp.declarations(ROOT),
}


@functools.cache
def today(part):
    return TODAY[part]()


def test_the_first_release_is_among_the_records():
    assert "0.1.0" in map(str, RELEASES)
    assert {release.read("release.json")["version"] for release in RELEASES} == {FORMAT_VERSION}


@pytest.mark.parametrize("part", TODAY)
def test_nothing_released_has_gone(release, part):
    released = set(release.read(f"surface/{part}.txt"))
    assert released
    # An argument may become optional.
    gone = sorted(fact for fact in released - today(part) if " requires " not in fact)
    assert not gone, "no longer true:\n" + "\n".join(gone)


def test_no_released_function_needs_a_new_argument(release):
    assert not python.new_requirements(set(release.read("surface/python.txt")), today("python"))
