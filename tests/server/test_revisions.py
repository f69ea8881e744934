"""Who gets which revision of a method. tests/releases checks the first revision's batches."""

import pickle

import pytest

import varibatch
from tests.support import protocol
from tests.support.cli import assert_refused
from tests.support.data import METHODS

NEWEST = (("varibatch-revision", "newest"),)


def plan_on_wire(channel, dataset, metadata=(), **fields):
    request = protocol.stream_request(dataset, {"batch_size": 10}, count=0, **fields)
    return next(protocol.stream(channel, request, metadata=metadata)).plan


@pytest.fixture(scope="module")
def newest(client, dataset):
    return client.plan(dataset, 10).options["revision"]


@pytest.mark.parametrize("method", METHODS)
def test_clients_get_the_newest_unless_they_pin_or_resume(client, dataset, method):
    last = client.plan(dataset, 10, method=method).options["revision"]
    pinned = [client.plan(dataset, 10, method=method, revision=r) for r in range(1, last + 1)]
    assert [plan.options["revision"] for plan in pinned] == list(range(1, last + 1))
    assert len({plan.plan_id for plan in pinned}) == last
    for plan in pinned:
        assert client.batches(dataset, 10, method=method, plan_id=plan.plan_id).plan == plan
    for unknown in (0, -1, last + 1):
        with pytest.raises(varibatch.InvalidArgumentError, match=f"newest of {method} is {last}"):
            client.plan(dataset, 10, method=method, revision=unknown)


def test_on_the_wire_an_unset_revision_is_the_first(channel, client, dataset, newest):
    first = plan_on_wire(channel, dataset)
    assert (first.spec.revision, len(first.plan_id)) == (1, 32)
    assert plan_on_wire(channel, dataset, NEWEST).spec.revision == newest
    assert plan_on_wire(channel, dataset, NEWEST, plan_id=first.plan_id) == first
    with protocol.refused("INVALID_ARGUMENT", "INVALID_REQUEST", "set spec.revision"):
        plan_on_wire(channel, dataset, (("varibatch-revision", "2"),))


def test_inspection_has_the_revision_of_the_batches(client, dataset):
    for pin in (None, 1):
        inspected = client.inspect(dataset, 10, batches=1, revision=pin).plan
        assert inspected.plan_id == client.plan(dataset, 10, revision=pin).plan_id


def test_the_command_line_pins_and_resumes(cli, client, dataset, newest):
    first, last = (client.plan(dataset, 10, revision=r).plan_id for r in (1, newest))
    assert f'"{last}"' in cli("sample", dataset, "-k10").stderr
    assert f'"{first}"' in cli("sample", dataset, "-k10", "--revision=1").stderr
    assert f'"{first}"' in cli("sample", dataset, "-k10", "--plan-id", first).stderr
    assert_refused(cli("sample", dataset, "-k10", "--revision=99", check=False), "revision is 99")


def test_a_feedback_run_keeps_its_revision_through_checkpoints(client, dataset, newest):
    def revision_of(feedback, **options):
        return client.plan(dataset, 10, signals=feedback.signals, **options).options["revision"]

    pinned, free = varibatch.Feedback(client, dataset), varibatch.Feedback(client, dataset)
    assert (revision_of(pinned, revision=1), revision_of(free)) == (1, newest)
    resumed = [pickle.loads(pickle.dumps(feedback)) for feedback in (pinned, free)]
    assert [revision_of(feedback) for feedback in resumed] == [1, newest]
    for feedback in resumed:
        feedback.report(0, [0, 1], [[1.0], [2.0]])
        assert feedback.seal()
    assert [revision_of(feedback) for feedback in resumed] == [1, newest]
    assert pinned.signals is None
    assert client.plan(dataset, 10).options["revision"] == newest
