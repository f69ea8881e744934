"""Fixtures that start the real server."""

import contextlib
import itertools
import os
import threading

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import heavy  # noqa: E402
from tests.support.server import BIN_DIR, Server, run  # noqa: E402

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40
)
hypothesis.settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("VARIBATCH_")]:
    del os.environ[variable]
os.environ["VARIBATCH_BIN_DIR"] = str(BIN_DIR)

_dataset_numbers = itertools.count()


@pytest.fixture(scope="session")
def server():
    """A server that tests share. To stop or configure one, use start_server."""
    with Server("--threads", 2) as shared:
        yield shared


@pytest.fixture(scope="session")
def client(server):
    with server.client() as shared:
        yield shared


@pytest.fixture(scope="session")
def upload(client):
    """upload(features, labels=None) stores a dataset on the shared server and returns its name."""

    def store(features, labels=None):
        return client.upload(f"dataset-{next(_dataset_numbers)}", features, labels).name

    return store


@pytest.fixture
def start_server():
    """start_server(*flags, env=None) gives a Server that must stop cleanly after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(Server(*flags, **options))


@pytest.fixture
def logged(caplog):
    """logged() gives Varibatch's messages from this thread, and not from an earlier test's."""
    own = ("varibatch", threading.get_ident())
    return lambda: [r.getMessage() for r in caplog.records if (r.name, r.thread) == own]


@pytest.fixture(scope="session")
def heavy_file(tmp_path_factory):
    return heavy.save(tmp_path_factory.mktemp("heavy"))


@pytest.fixture(scope="session")
def cli(server):
    """cli(*arguments, check=True) runs the `varibatch` program against the shared server."""

    def command(*arguments, env=None, **options):
        env = {"VARIBATCH_SERVER": server.address} | (env or {})
        return run(BIN_DIR / "varibatch", *arguments, env=env, **options)

    return command
