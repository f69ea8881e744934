"""A batch is a pure function of its request, and the client owns the cursor (rules 1 and 5)."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

import varibatch
from tests.support.data import METHODS, clusters
from tests.support.server import Server

FEATURES, LABELS = clusters()
K = 12
STEPS = 100  # Over two epochs.

pytestmark = pytest.mark.parametrize("method", METHODS)


def contents(stream):
    return [(b.step, b.indices.tolist(), b.weights.tolist(), b.filled) for b in stream]


def fetch(client, dataset, method, start=0, count=STEPS, **options):
    options = {"seed": 7, "weights": "quadrature"} | options
    return contents(client.batches(dataset, K, method=method, start=start, count=count, **options))


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


@pytest.fixture(scope="module")
def replica():
    """Another process, with another number of threads and the data under another name."""
    with Server("--threads", 1) as other, other.client() as client:
        client.upload("renamed", FEATURES, LABELS)
        yield client


def test_another_server_gives_the_same_plan_and_batches(client, replica, dataset, method):
    assert fetch(replica, "renamed", method) == fetch(client, dataset, method)
    assert replica.plan("renamed", K, method=method) == client.plan(dataset, K, method=method)


def test_the_order_of_asking_changes_nothing(client, replica, dataset, method):
    pieces = [(83, 17), (1, 40), (42, 41), (0, 1), (41, 1)]
    scattered = [fetch(replica, "renamed", method, *piece, seed=8) for piece in pieces]
    assert sorted(itertools.chain(*scattered)) == fetch(client, dataset, method, seed=8)


def test_other_clients_change_nothing(client, replica, dataset, method):
    seeds = [20, 21, 20, 22, 21, 20]
    with ThreadPoolExecutor(len(seeds)) as threads:
        together = list(threads.map(lambda s: fetch(client, dataset, method, seed=s), seeds))
    assert together == [fetch(replica, "renamed", method, seed=seed) for seed in seeds]


def test_seeds_and_steps_give_different_batches(client, dataset, method):
    drawn = fetch(client, dataset, method, count=5) + fetch(client, dataset, method, 0, 5, seed=8)
    assert len({frozenset(indices) for _, indices, *_ in drawn}) == 10


@pytest.mark.parametrize("step", [10**9, 2**62 - 3])
def test_a_far_step_is_reached_without_drawing_those_before_it(client, dataset, method, step):
    run = fetch(client, dataset, method, step - 3, 6)
    assert [batch[0] for batch in run] == list(range(step - 3, step + 3))
    assert fetch(client, dataset, method, step, 1) == [run[3]]


def test_a_run_resumes_after_a_restart(client, start_server, dataset, method):
    victim = start_server()
    victim.client().upload("data", FEATURES, LABELS)
    options = {"method": method, "seed": 7, "weights": "quadrature"}
    plan_id = victim.client().plan("data", K, **options).plan_id
    before = fetch(victim.client(), "data", method, count=37)
    victim.kill()
    victim.start()
    victim.client().upload("data", FEATURES, LABELS)
    after = fetch(victim.client(), "data", method, 37, STEPS - 37, plan_id=plan_id)
    assert before + after == fetch(client, dataset, method)


def test_the_plan_id_covers_the_data_and_the_specification(client, upload, dataset, method):
    moved, relabelled = FEATURES.copy(), LABELS.copy()
    moved[-1, -1] += 1e-3
    relabelled[-1] = (relabelled[-1] + 1) % 3
    plans = [
        client.plan(dataset, K, method=method),
        client.plan(dataset, K + 1, method=method),
        client.plan(dataset, K, method=method, seed=1),
        client.plan(dataset, K, method=method, weights="quadrature"),
        client.plan(dataset, K, method=method, weights="quadrature", kernel="rbf", bandwidth=3),
        client.plan(dataset, K, method=METHODS[METHODS.index(method) - 1]),
        client.plan(upload(moved, LABELS), K, method=method),
        client.plan(upload(FEATURES, relabelled), K, method=method),
    ]
    assert len({plan.plan_id for plan in plans}) == len(plans)


def test_spelling_out_the_resolved_options_gives_the_same_plan(client, dataset, method):
    plan = client.plan(dataset, K, method=method)
    assert client.plan(dataset, **plan.options) == plan


def test_resuming_on_changed_data_is_refused_unless_allowed(client, upload, method):
    name = upload(FEATURES, LABELS)
    resume = {"method": method, "start": 5, "count": 3}
    resume["plan_id"] = client.plan(name, K, method=method).plan_id
    unchanged = contents(client.batches(name, K, **resume))
    client.upload(name, FEATURES[:400], LABELS[:400])
    with pytest.raises(varibatch.PlanChangedError):
        client.batches(name, K, **resume)
    allowed = client.batches(name, K, allow_plan_change=True, **resume)
    assert allowed.plan.plan_id != resume["plan_id"]
    assert contents(allowed) != unchanged
