"""A server that may read the tests' files."""

import numpy as np
import pytest

import varibatch
from tests.support.server import Server


class Reader:
    """Has the server read a file, and compares the result with an upload of the arrays."""

    def __init__(self, client):
        self.client = client

    def load(self, path, labels=None, **options):
        return self.client.load("file", path, labels, **options)

    def expect(self, path, features, classes=None, **options):
        """Returns the summary of a file that must hold exactly these features and labels."""
        info = self.load(path, **options)
        expected = self.client.upload("arrays", features, classes)
        assert (info.rows, info.columns) == (expected.rows, expected.columns), info.read_summary
        assert info.content_id == expected.content_id, info.read_summary
        assert info.classes == expected.classes
        return info.read_summary

    def refuse(self, path, *causes, **options):
        with pytest.raises((varibatch.InvalidArgumentError, varibatch.LimitError)) as caught:
            self.load(path, **options)
        for cause in causes:
            assert cause in str(caught.value)

    def expect_upload(self, table, features, **options):
        expected = self.client.upload("arrays", features).content_id
        assert self.client.upload("table", table, **options).content_id == expected

    def refuse_upload(self, table, *causes, **options):
        with pytest.raises(varibatch.InvalidArgumentError) as caught:
            self.client.upload("table", table, **options)
        for cause in causes:
            assert cause in str(caught.value)


@pytest.fixture(scope="session")
def reader(tmp_path_factory):
    flags = ["--data-root", tmp_path_factory.getbasetemp(), "--max-memory", "2GiB"]
    with Server(*flags) as server, server.client() as client:
        yield Reader(client)


@pytest.fixture
def text(tmp_path):
    """text(content, name) writes a file byte for byte and returns its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def features():
    return np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)


@pytest.fixture
def labels():
    return np.random.default_rng(1).choice(["cat", "dog", "sea lion"], 40)
