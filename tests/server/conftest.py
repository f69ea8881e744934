"""Fixtures for the tests of the server itself."""

import numpy as np
import pytest

from tests.support.data import clusters
from tests.support.protocol import Metrics, connect
from tests.support.server import BIN_DIR, run


@pytest.fixture(scope="session")
def channel(server):
    with connect(server) as shared:
        yield shared


@pytest.fixture(scope="session")
def dataset(upload):
    """The name of 500 labelled rows on the shared server."""
    return upload(*clusters())


@pytest.fixture(scope="session")
def features_file(tmp_path_factory):
    """Served as the dataset "points"."""
    path = tmp_path_factory.mktemp("features") / "points.npy"
    np.save(path, clusters((1000, 700, 300), columns=64)[0])
    return path


@pytest.fixture
def monitored(start_server, features_file):
    """monitored(*flags) gives a server of "points", and its metrics."""

    def start(*flags):
        server = start_server("--dataset", features_file, *Metrics.FLAGS, *flags)
        return server, Metrics(server)

    return start


@pytest.fixture(scope="session")
def long_spec():
    """A specification that takes far longer to prepare on "points" than any test waits."""
    return {
        "batch_size": 200,
        "poisson_disk": {"radius": 0.01},
        "weights": "WEIGHTING_UNBIASED",
        "marginal_draws": 5_000_000,
    }


@pytest.fixture(scope="session")
def failed_start():
    """failed_start(*flags) gives the message of a server that must end with status 1."""

    def start(*flags):
        listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        result = run(BIN_DIR / "varibatch-server", *listen, *flags, check=False, timeout=30)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr

    return start
