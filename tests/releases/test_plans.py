"""A released plan id gives the batches that it gave, or else today's after one warning."""

import pytest

import varibatch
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
    records = [x for x in RELEASES[-1].read("plans.jsonl") if not plans.takes_turns(x["keywords"])]
    assert_unchanged(records, lambda k: plans.outcome(stocked, k))


def test_its_mixtures_and_targets_keep_their_batches_or_get_new_ids(stocked):
    for record in RELEASES[-1].read("plans.jsonl"):
        if plans.takes_turns(record["keywords"]):
            then, now = record["outcome"], plans.outcome(stocked, record["keywords"])
            assert then == now or then.get("plan_id") != now.get("plan_id"), record


def test_the_last_release_keeps_its_selections(stocked):
    assert_unchanged(RELEASES[-1].read("selections.jsonl"), lambda k: plans.selected(stocked, k))


def replaced_plans(client, records):
    """Those whose request has another id today, each with today's outcome."""
    for record in records:
        today = plans.outcome(client, record["keywords"])
        if record["outcome"].get("plan_id") not in (None, today.get("plan_id")):
            yield record["keywords"], record["outcome"]["plan_id"], today


@pytest.mark.parametrize(
    "records",
    [
        RELEASES[0].read("plans.jsonl"),
        RELEASES[1].read("revision-1/plans.jsonl"),
        RELEASES[1].read("plans.jsonl"),
    ],
    ids=[*map(str, RELEASES), "without turns"],
)
def test_a_plan_of_an_earlier_algorithm_goes_on_after_one_warning(stocked, records, caplog, logged):
    replaced = list(replaced_plans(stocked, records))
    assert len(replaced) > 200
    for keywords, former_id, today in replaced:
        caplog.clear()
        assert plans.outcome(stocked, keywords, plan_id=former_id) == today, keywords
        # Some weights that were served with a bias are now refused.
        if today != {"reason": "NO_UNBIASED_WEIGHTS"}:
            [warning] = logged()
            assert f"from step {keywords.get('start', 0)} it gets other batches" in warning


@pytest.mark.parametrize(
    "change",
    [
        {"dataset": "long"},
        {"seed": 1},
        {"batch_size": 11},
        {"label_weight": 0.3},
        {"target": "flat"},
        {"method": "stratified"},
        {"pool": 4},
        {"weights": "unbiased"},
        {"rows": range(2000)},
    ],
    ids=str,
)
def test_it_is_still_refused_if_its_data_or_options_have_changed(stocked, change):
    keywords = plans.case("many-classes", method="herded_epochs", kernel="rbf")
    records = RELEASES[1].read("revision-1/plans.jsonl")
    [former_id] = [each["outcome"]["plan_id"] for each in records if each["keywords"] == keywords]
    # It was made with a label_weight of 1, by default.
    assert stocked.batches(**keywords, plan_id=former_id).plan.options["label_weight"] == 0.3
    with pytest.raises(varibatch.PlanChangedError):
        stocked.batches(**keywords | change, plan_id=former_id)
