"""Feedback through BatchSampler."""

import json
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from tests.support.data import draw, gaussian
from tests.trainers.jobs import BATCH_SIZE, ROWS, STEPS_PER_EPOCH
from varibatch.torch import BatchSampler

SIGNALS = torch.from_numpy(gaussian(ROWS, 3, seed=5)).double()


@pytest.fixture
def sampler(client, dataset):
    return BatchSampler(client, dataset, global_batch_size=BATCH_SIZE)


@pytest.fixture(scope="module")
def with_signals(client, dataset, expected):
    """Three epochs of a run that reports SIGNALS."""
    signals = client.upload_signals(dataset, SIGNALS)
    steps = {"start": STEPS_PER_EPOCH, "count": 2 * STEPS_PER_EPOCH}
    later = draw(client, dataset, BATCH_SIZE, signals=signals, **steps).tolist()
    assert later != expected[STEPS_PER_EPOCH : 3 * STEPS_PER_EPOCH]
    return expected[:STEPS_PER_EPOCH] + later


def train(sampler, loader, until):
    """With a loss whose gradient at a row's outputs is its row of SIGNALS."""
    seen = []
    while True:
        for rows in sampler.follow(loader):
            outputs = torch.zeros(len(rows), 3, dtype=torch.float64, requires_grad=True)
            sampler.watch(outputs)
            (outputs * SIGNALS[rows]).sum(1).mean().backward()
            seen.append(torch.as_tensor(rows).tolist())
            if sampler.step == until:
                return seen


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize("loader_type", [DataLoader, StatefulDataLoader])
def test_watched_gradients_steer_later_epochs_across_resumes(
    client, dataset, with_signals, loader_type, num_workers
):
    seen, state = [], None
    for until in (1, 4, 9, 10, 17, 18, 27):
        sampler = BatchSampler(client, dataset, global_batch_size=BATCH_SIZE)
        loader = loader_type(range(ROWS), batch_sampler=sampler, num_workers=num_workers)
        if state:
            sampler.load_state_dict(state)
        seen += train(sampler, loader, until)
        state = sampler.state_dict()
    assert seen == with_signals


def test_signals_can_be_given_directly(sampler, with_signals):
    seen = []
    for _ in range(3):
        for rows in sampler.follow(sampler):
            sampler.report(SIGNALS[rows])
            seen.append(rows)
        sampler = pickle.loads(pickle.dumps(sampler))
    assert seen == with_signals


def test_epochs_stay_whole_once_reports_stop(sampler):
    for rows in sampler.follow(sampler):
        sampler.report(SIGNALS[rows])
    for _ in range(3):
        epoch = list(sampler.follow(sampler))
        assert (len(epoch), len(set().union(*epoch))) == (STEPS_PER_EPOCH, ROWS)


def test_evaluation_reports_nothing(sampler):
    next(iter(sampler.follow(sampler)))
    sampler.watch(torch.zeros(500, 3))
    assert "feedback" not in sampler.state_dict()


def test_misuse_is_named(client, dataset, sampler):
    batches = sampler.follow(sampler)
    with pytest.raises(varibatch.InvalidArgumentError, match="inside the loop"):
        sampler.report(SIGNALS)
    next(iter(batches))
    with pytest.raises(varibatch.InvalidArgumentError, match="one signal for each row"):
        sampler.report(SIGNALS)
    for options, message in [
        ({"method": "kdpp"}, "herded"),
        ({"rank": 0, "world_size": 2}, "job="),
    ]:
        other = BatchSampler(client, dataset, global_batch_size=BATCH_SIZE, **options)
        rows = next(iter(other.follow(other)))
        with pytest.raises(varibatch.InvalidArgumentError, match=message):
            other.report(SIGNALS[rows])


@pytest.mark.parametrize("options", [{}, {"focus": True}], ids=str)
def test_a_state_alone_resumes_on_a_fresh_server(start_server, options):
    features, signals = gaussian(640, 4), gaussian(640, 3, seed=1) ** 3

    def run(state=None):
        client = start_server().client()
        client.upload("rows", features)
        sampler, states, seen = BatchSampler(client, "rows", global_batch_size=4, **options), {}, []
        if state is not None:
            sampler.load_state_dict(json.loads(state))
        while sampler.step < 480:
            for rows in sampler.follow(sampler):
                sampler.report(signals[rows] + np.sin(sampler.step))
                seen.append((list(rows), rows.weights.tolist()))
                if state is None and sampler.step in (70, 155, 160, 230, 315):
                    states[sampler.step] = json.dumps(sampler.state_dict())
        return seen, states

    unbroken, states = run()
    for step, state in states.items():
        assert run(state)[0] == unbroken[step:], step


def test_a_lost_snapshot_is_not_silent(start_server, toy_flags):
    server = start_server(*toy_flags)

    def make(**options):
        return BatchSampler(server.client(), "toy", global_batch_size=500, **options)

    first = make()
    for rows in (rows for _ in range(2) for rows in first.follow(first)):
        first.report(gaussian(len(rows), 2))
    state = first.state_dict() | {"step": 3}
    del state["feedback"]["kept"]  # As in a loader's own state.
    server.kill()
    server.start()
    strict, lenient = make(), make(allow_plan_change=True)
    strict.load_state_dict(state)
    lenient.load_state_dict(state)
    with pytest.raises(varibatch.NotFoundError):
        list(strict)
    with pytest.warns(UserWarning, match="feedback begins again"):
        assert len(list(lenient)) == 1
