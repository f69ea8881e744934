"""Fixtures for the tests of splits, mixtures, distinct values, lengths and select."""

import itertools

import pytest

from tests.support.jobs import Table, corpus
from tests.support.server import Server

_table_numbers = itertools.count()


@pytest.fixture(scope="session")
def witness():
    """A client of a second server, which has drawn nothing that the shared one has."""
    with Server("--threads", 1) as server, server.client() as client:
        yield client


@pytest.fixture(scope="session")
def table(client, witness):
    return corpus().upload(client).upload(witness)


@pytest.fixture(scope="session")
def bare_table(client, witness):
    """The same without features."""
    return corpus(features=False).upload(client).upload(witness)


@pytest.fixture(scope="session")
def make_table(client):
    """make_table(features=None, labels=None, **attributes) stores a Table on the shared server."""

    def store(features=None, labels=None, **attributes):
        return Table(f"table-{next(_table_numbers)}", features, labels, attributes).upload(client)

    return store
