"""Each test here runs once for every recorded release."""

import shutil

import pytest

from tests.releases.release import RELEASES
from tests.support.released_server import ReleasedServer


@pytest.fixture(scope="session", params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def restored(release, start_server, tmp_path):
    """Today's server on a copy of the release's state directory."""
    state = shutil.copytree(release.folder / "stored/state", tmp_path / "state")
    return start_server("--state-dir", state)


@pytest.fixture
def released_server(release, start_server):
    """Today's server, showing only what the release had."""
    server = start_server("--data-root", release.folder / "config")
    with ReleasedServer(server, release.image) as proxy:
        yield proxy
