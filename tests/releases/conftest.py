"""Each test here runs once for every recorded release."""

import shutil

import pytest

from tests.releases.release import RELEASES


@pytest.fixture(scope="session", params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def restored(release, start_server, tmp_path):
    """Today's server on a copy of the release's state directory."""
    state = shutil.copytree(release.folder / "stored/state", tmp_path / "state")
    return start_server("--state-dir", state)
