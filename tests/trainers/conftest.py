"""These tests run in .env/trainers, against the real training libraries."""

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw
from tests.trainers.jobs import BATCH_SIZE, ROWS, STEPS_PER_EPOCH, make_data
from varibatch.torch import BatchSampler


@pytest.fixture(autouse=True)
def _own_precision(monkeypatch):
    """transformers 4 leaves a trainer's mixed precision in the environment, for the next one."""
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "no")


@pytest.fixture(scope="session")
def dataset(upload):
    return upload(*clusters((ROWS - 30, 30)))


@pytest.fixture(scope="session")
def expected(client, dataset):
    """The global batches of five epochs, from the plain client."""
    return draw(client, dataset, BATCH_SIZE, 5 * STEPS_PER_EPOCH).tolist()


@pytest.fixture(scope="session")
def toy_flags(tmp_path_factory):
    """Makes a server start with the examples' data."""
    folder = tmp_path_factory.mktemp("toy")
    features, labels = make_data()
    np.save(folder / "x.npy", features)
    np.save(folder / "y.npy", labels)
    return "--dataset", folder / "x.npy", "--labels", folder / "y.npy", "--name", "toy"


@pytest.fixture
def filed(monkeypatch):
    """Each report's step, and whether its signals were its rows' numbers."""
    reports, report = [], varibatch.Feedback.report

    def note(feedback, step, rows, signals):
        reports.append((step, np.allclose(rows, np.ravel(signals), atol=1e-3)))
        report(feedback, step, rows, signals)

    monkeypatch.setattr(varibatch.Feedback, "report", note)
    return reports


@pytest.fixture
def make_sampler(client, dataset):
    return lambda **options: BatchSampler(client, dataset, global_batch_size=BATCH_SIZE, **options)
