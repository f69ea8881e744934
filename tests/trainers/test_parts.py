"""BatchSampler with splits, mixtures and micro-batches."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from client.examples.toy_problem import make_data, make_model
from tests.support.data import gaussian
from tests.support.jobs import Job, corpus
from tests.support.server import run
from tests.support.torchrun import LOOPBACK, torchrun
from tests.trainers import parts_job
from varibatch.torch import BatchSampler, Weighted

ROWS, STEPS = 240, 5
OPTIONS = {"rows": range(120), "mix_by": "source", "distinct": "author", "length": "length"}


@pytest.fixture(scope="module")
def job(client):
    return Job(corpus(ROWS).upload(client), 24, **OPTIONS)


@pytest.fixture
def make_sampler(client, job):
    return lambda **options: BatchSampler(
        client, job.table.name, global_batch_size=job.k, **OPTIONS | options
    )


def parts_of(stream):
    return [(p.indices.tolist(), p.weights.tolist()) for batch in stream for p in batch.parts]


def endless(loader):
    while True:
        yield from ((rows.tolist(), weights.tolist()) for rows, weights in loader)


@pytest.mark.parametrize("options", [{"micro_batches": 3}, {"max_tokens": 100}], ids=str)
@pytest.mark.parametrize("world_size", [1, 2])
def test_a_pass_yields_each_part_with_its_weights(client, job, make_sampler, options, world_size):
    options = options | {"rank": world_size - 1, "world_size": world_size}
    sampler = make_sampler(**options)
    loader = DataLoader(Weighted(range(ROWS)), batch_sampler=sampler)
    for epoch in range(2):
        expected = parts_of(job.stream(client, start=epoch * STEPS, count=STEPS, **options))
        assert (sampler.epoch, len(loader)) == (epoch, len(expected))
        assert [(rows.tolist(), weights.tolist()) for rows, weights in loader] == expected
    assert len(loader) == STEPS * sampler.plan.micro_batches > STEPS


def test_a_split_may_be_a_tensor(client, job, make_sampler):
    for rows in torch.arange(120), torch.arange(ROWS) < 120:
        assert list(make_sampler(rows=rows)) == job.draw(client, STEPS).tolist()


def test_the_length_follows_a_world_size_that_is_found_later(make_sampler, monkeypatch):
    sampler = make_sampler(max_tokens=100)
    alone = len(sampler)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert len(sampler) == len(list(sampler)) < alone


def test_unequal_parts_need_their_weights(make_sampler):
    with pytest.raises(varibatch.InvalidArgumentError, match="Weighted"):
        list(DataLoader(range(ROWS), batch_sampler=make_sampler(max_tokens=100)))
    assert len(list(DataLoader(range(ROWS), batch_sampler=make_sampler(micro_batches=2)))) == 10


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize(
    ("loader_type", "saved"), [(DataLoader, "sampler"), (StatefulDataLoader, "loader")]
)
def test_a_state_from_within_a_step_resumes_that_step_whole(
    client, job, make_sampler, loader_type, saved, num_workers
):
    expected, state, step = parts_of(job.stream(client, count=20, micro_batches=3)), None, 0
    # In parts: within a step, at its end, within an epoch's last step, at its end, and just after.
    for stop in 4, 9, 14, 15, 16, 32:
        sampler = make_sampler(micro_batches=3)
        loader = loader_type(Weighted(range(ROWS)), batch_sampler=sampler, num_workers=num_workers)
        holder = sampler if saved == "sampler" else loader
        if state:
            holder.load_state_dict(state)
        batches = sampler.follow(loader) if saved == "sampler" else loader
        assert (
            list(itertools.islice(endless(batches), stop - 3 * step)) == expected[3 * step : stop]
        )
        state, step = holder.state_dict(), stop // 3


def test_a_state_resumes_at_another_world_size_and_in_other_parts(client, job, make_sampler):
    first = make_sampler(micro_batches=4)
    list(itertools.islice(first.follow(first), 9))
    for options in {}, {"micro_batches": 2}, {"max_tokens": 100}:
        options = options | {"rank": 1, "world_size": 3}
        sampler = make_sampler(**options)
        sampler.load_state_dict(first.state_dict())
        sampler = pickle.loads(pickle.dumps(sampler))
        rest = parts_of(job.stream(client, start=2, count=3, **options))
        assert list(sampler) == [rows for rows, _ in rest]


def test_set_epoch_counts_steps(client, job, make_sampler):
    sampler = make_sampler(micro_batches=2)
    sampler.set_epoch(3)
    assert sampler.step == 3 * STEPS
    assert list(sampler) == job.draw(client, STEPS, start=3 * STEPS).reshape(-1, 12).tolist()


@pytest.mark.parametrize("how", ["watch", "report"])
def test_signals_are_fed_back_part_by_part(client, job, make_sampler, how):
    signals = torch.from_numpy(gaussian(ROWS, 3, seed=5)).double()
    sampler = make_sampler(max_tokens=100)
    loader = DataLoader(Weighted(range(ROWS)), batch_sampler=sampler, num_workers=1)
    loader = sampler.follow(loader)
    for rows, weights in loader:
        outputs = torch.zeros(len(rows), 3, dtype=torch.float64, requires_grad=True)
        sampler.watch(outputs) if how == "watch" else sampler.report(signals[rows])
        (
            (weights * (outputs * signals[rows]).sum(1)).mean() / sampler.plan.micro_batches
        ).backward()
    whole = varibatch.Feedback(client, job.table.name)
    whole.report(0, range(120), signals[:120])
    steered = job.draw(client, STEPS, start=STEPS, signals=whole.seal()).ravel().tolist()
    assert torch.cat([rows for rows, _ in loader]).tolist() == steered
    assert sampler.state_dict()["feedback"]["signals"] == whole.signals
    assert steered != job.draw(client, STEPS, start=STEPS).ravel().tolist()


def test_unequal_parts_on_two_ranks_give_the_whole_batch_s_gradient(client, tmp_path):
    features, labels = make_data()
    lengths = np.random.default_rng(0).lognormal(2.5, 0.7, len(labels)).clip(1, 80).astype(int)
    client.upload("toy-lengths", features, labels, attributes={"length": lengths})
    command = torchrun(2, "-m", "tests.trainers.parts_job", tmp_path / "saved.pt")
    run(*command, env=LOOPBACK | {"VARIBATCH_SERVER": client.server}, timeout=280)
    saved, model = torch.load(tmp_path / "saved.pt"), make_model().double()
    assert len(saved["sizes"]) > 2

    def gradient(rows, weights):
        losses = cross_entropy(model(features[rows].double()), labels[rows], reduction="none")
        (torch.from_numpy(weights) * losses).mean().backward()
        return parts_job.take_gradient(model)

    steps = {"count": parts_job.STEPS, **parts_job.OPTIONS}
    batches = client.batches("toy-lengths", parts_job.BATCH_SIZE, **steps)
    for batch, accumulated in zip(batches, saved["gradients"], strict=True):
        assert (accumulated - gradient(batch.indices, batch.weights)).abs().max() < 1e-6
        assert (accumulated - gradient(batch.indices, np.ones(40))).abs().max() > 1e-3
