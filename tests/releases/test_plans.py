"""A released plan id gives its batches for ever."""

import pytest

import varibatch
from tests.releases import inputs
from tests.releases.plans import outcome_of_keywords, outcome_of_request
from tests.releases.release import needs_recorded_arithmetic
from tests.support.protocol import connect
from tests.support.server import Server

pytestmark = needs_recorded_arithmetic


@pytest.fixture(scope="module")
def stocked():
    with Server("--threads", 2) as server, server.client() as client:
        inputs.upload_everything(client)
        yield server


def assert_unchanged(records, outcome_of):
    assert records
    changed = [
        f"{record['keywords']} gave {record['outcome']}, and now {outcome}"
        for record in records
        if (outcome := outcome_of(record)) != record["outcome"]
    ]
    assert not changed, f"{len(changed)} of {len(records)} changed:\n" + "\n".join(changed[:20])


def test_released_requests_get_the_same_answers(release, stocked):
    with connect(stocked) as channel:
        assert_unchanged(release.read("plans.jsonl"), lambda r: outcome_of_request(channel, r))


@pytest.mark.parametrize("by", ["plan_id", "revision"])
def test_todays_client_gets_released_plans(release, stocked, by):
    def resume(record):
        plan_id = record["outcome"]["plan_id"]
        asked = {"plan_id": plan_id, "revision": int(plan_id.partition("-r")[2] or 1)}
        try:
            return outcome_of_keywords(client, record["keywords"], **{by: asked[by]})
        except varibatch.Error as error:
            return error

    with stocked.client() as client:
        plans = [record for record in release.read("plans.jsonl") if "plan_id" in record["outcome"]]
        assert_unchanged(plans, resume)
