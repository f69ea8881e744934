"""Saving and resuming. A comment names the public report that a test answers."""

import itertools
import json

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from tests.trainers.jobs import ROWS, STEPS_PER_EPOCH

# Stops within an epoch, within the read-ahead of its end, at its end, and just after.
STOPS = (2, 3, 8, 9, 10, 18, 27, 31)


def endless(loader):
    while True:
        yield from (rows.tolist() for rows in loader)


# lhotse-speech/lhotse 785, KempnerInstitute/KempnerForge 57, meta-pytorch/data 1437
@pytest.mark.parametrize(
    "workers",
    [{}, {"num_workers": 2}, {"num_workers": 1, "prefetch_factor": 12, "persistent_workers": True}],
    ids=str,
)
@pytest.mark.parametrize(
    ("loader_type", "saved"),
    [(DataLoader, "sampler"), (StatefulDataLoader, "sampler"), (StatefulDataLoader, "loader")],
)
def test_each_resume_is_at_the_step_trained_on(make_sampler, expected, loader_type, saved, workers):
    seen, state = [], None
    for stop in STOPS:
        sampler = make_sampler()
        loader = loader_type(range(ROWS), batch_sampler=sampler, **workers)
        holder = sampler if saved == "sampler" else loader
        if state:
            holder.load_state_dict(state)
        # The loader's own state needs no follow.
        batches = sampler.follow(loader) if saved == "sampler" else loader
        seen += itertools.islice(endless(batches), stop - len(seen))
        state = holder.state_dict()
    assert seen == expected[: STOPS[-1]]


@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_stateful_loader_saved_after_an_epoch_resumes_at_the_next(
    make_sampler, expected, num_workers
):
    state = {}
    for epoch in range(3):
        sampler = make_sampler()
        loader = StatefulDataLoader(range(ROWS), batch_sampler=sampler, num_workers=num_workers)
        loader.load_state_dict(state)
        rows = [rows.tolist() for rows in loader]
        assert rows == expected[epoch * STEPS_PER_EPOCH :][:STEPS_PER_EPOCH]
        state = loader.state_dict()


@pytest.mark.parametrize(("step", "epoch"), [(4, 0), (9, 0), (9, 1), (12, 1)])
def test_set_epoch_after_a_resume_repeats_and_skips_nothing(make_sampler, expected, step, epoch):
    first, second = make_sampler(), make_sampler()
    seen = list(itertools.islice(itertools.chain.from_iterable([first.follow(first)] * 2), step))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    for each in range(epoch, 3):
        second.set_epoch(each)
        seen += second
    assert seen == expected[: 3 * STEPS_PER_EPOCH]


# NVIDIA-NeMo/Automodel 533
def test_another_world_size_resumes_the_same_global_batches(make_sampler, expected):
    saver = make_sampler(rank=1, world_size=2)
    list(itertools.islice(saver.follow(saver), 5))
    for rank in range(4):
        sampler = make_sampler(rank=rank, world_size=4)
        sampler.load_state_dict(saver.state_dict())
        assert list(sampler) == [rows[rank::4] for rows in expected[5:STEPS_PER_EPOCH]]


def test_a_state_of_another_plan_or_version_is_refused(make_sampler):
    state = make_sampler().state_dict() | {"step": 4}
    with pytest.raises(varibatch.PlanChangedError, match="allow_plan_change"):
        make_sampler(seed=1).load_state_dict(state)
    with pytest.raises(varibatch.InvalidArgumentError, match="version is 99"):
        make_sampler().load_state_dict(state | {"version": 99})
    allowed = make_sampler(seed=1, allow_plan_change=True)
    allowed.load_state_dict(state)
    assert len(list(allowed)) == STEPS_PER_EPOCH - 4
