"""A released plan id gives the batches that it gave."""

import pytest

from tests.releases import plans
from tests.releases.release import RELEASES, needs_recorded_arithmetic
from tests.support.server import Server

pytestmark = needs_recorded_arithmetic


@pytest.fixture(scope="module")
def stocked():
    with Server("--threads", 2) as server, server.client() as client:
        list(plans.cases(client))
        yield client


def assert_unchanged(records, outcome_of):
    assert records
    changed = [
        f"{record['keywords']} gave {record['outcome']}, and now {outcome}"
        for record in records
        if (outcome := outcome_of(record["keywords"])) != record["outcome"]
    ]
    assert not changed, f"{len(changed)} of {len(records)} changed:\n" + "\n".join(changed[:20])


def test_the_last_release_keeps_its_batches_and_refusals(stocked):
    assert_unchanged(RELEASES[-1].read("plans.jsonl"), lambda k: plans.outcome(stocked, k))


def test_the_last_release_keeps_its_selections(stocked):
    assert_unchanged(RELEASES[-1].read("selections.jsonl"), lambda k: plans.selected(stocked, k))
