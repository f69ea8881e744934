"""A sampler that is told its step is right behind any look-ahead."""

import collections
import itertools
import pickle

import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from tests.trainers.jobs import ROWS, STEPS_PER_EPOCH, watch_rows

UNORDERED = {"num_workers": 2, "in_order": False}


def prefetch(iterable, depth):
    waiting = collections.deque()
    for item in iterable:
        waiting.append(item)
        if len(waiting) > depth:
            yield waiting.popleft()
    yield from waiting


@pytest.mark.parametrize(("depth", "workers"), [(0, 0), (1, 1), (20, 0)])
def test_follow_resumes_at_the_step_trained_on(make_sampler, expected, depth, workers):
    seen, state = [], None
    for stop in 1, 8, 9, 10, 21:
        sampler = make_sampler()
        loader = DataLoader(range(ROWS), batch_sampler=sampler, num_workers=workers)
        if state:
            sampler.load_state_dict(state)
        epochs = (sampler.follow(prefetch(loader, depth)) for _ in range(3))
        seen += itertools.islice(itertools.chain.from_iterable(epochs), stop - len(seen))
        state = sampler.state_dict()
        assert state["step"] == stop
    assert [rows.tolist() for rows in seen] == expected[:21]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_followed_stateful_loader_resumes_from_its_own_state(make_sampler, expected, workers):
    seen, state = [], {}
    for stop in 4, 9, 13, 20:
        sampler = make_sampler()
        loader = StatefulDataLoader(range(ROWS), batch_sampler=sampler, num_workers=workers)
        loader.load_state_dict(state)
        seen += itertools.islice(itertools.chain(*[sampler.follow(loader)] * 3), stop - len(seen))
        assert sampler.step == stop
        state = loader.state_dict()
    assert [rows.tolist() for rows in seen] == expected[:20]


def test_follow_files_gradients_under_their_rows(make_sampler, filed):
    sampler = make_sampler(micro_batches=2)
    for rows in sampler.follow(prefetch(DataLoader(range(ROWS), batch_sampler=sampler), 3)):
        watch_rows(sampler, rows, 2)
    assert filed == [(at // 2, True) for at in range(2 * STEPS_PER_EPOCH)]


def test_a_loop_may_take_all_parts_of_a_step_before_it_trains(make_sampler, filed):
    sampler = make_sampler(micro_batches=3)
    sampler.set_step(7)
    lists = iter(DataLoader(range(ROWS), batch_sampler=sampler, num_workers=1))
    for step in 7, 8:
        for part, rows in enumerate(list(itertools.islice(lists, 3))):
            sampler.set_part(part)
            watch_rows(sampler, rows, 3)
            assert sampler.state_dict()["step"] == step
        sampler.set_step(step + 1)
    assert filed == [(7, True)] * 3 + [(8, True)] * 3
    assert next(lists, None) is None


# pytorch/pytorch 1917
def test_peeks_and_set_epoch_move_nothing(make_sampler, expected):
    sampler = make_sampler()
    sampler.set_step(13)
    for _ in range(3):
        next(iter(DataLoader(range(ROWS), batch_sampler=sampler)))
    sampler.set_epoch(0)
    assert list(pickle.loads(pickle.dumps(sampler))) == list(sampler) == expected[13:18]
    with pytest.warns(UserWarning, match="from 13 twice"):
        list(sampler)


def test_a_followed_pass_that_is_cut_short_goes_on(make_sampler, expected):
    sampler = make_sampler()
    loader = sampler.follow(DataLoader(range(ROWS), batch_sampler=sampler, num_workers=1))
    seen = [*itertools.islice(loader, 4), *loader, *loader]
    assert [rows.tolist() for rows in seen] == expected[: 2 * len(loader)]


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda lists: itertools.islice(lists, 2, None), "2 of the sampler's lists never came"),
        (lambda lists: (row for rows in lists for row in rows), "no list for"),
        (lambda lists: prefetch(itertools.chain(lists, lists), 1), "one pass"),
        (lambda lists: itertools.chain([next(begun := iter(lists))], begun), "no list for"),
        (lambda lists: iter(DataLoader(range(ROWS), batch_sampler=lists, num_workers=1)), "before"),
        (lambda lists: DataLoader(range(ROWS), batch_sampler=lists, **UNORDERED), "in_order"),
    ],
    ids=["skips", "splits", "spans epochs", "has a batch", "has read ahead", "is out of order"],
)
def test_follow_refuses_what_it_cannot_count(make_sampler, wrap, message):
    sampler = make_sampler()
    sampler.set_step(0)
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        list(sampler.follow(wrap(sampler)))


def test_a_list_that_was_not_handed_out_is_refused(make_sampler):
    sampler = make_sampler()
    with pytest.raises(varibatch.InvalidArgumentError, match="not handed out step 0"):
        sampler.set_part()
    rows = next(iter(sampler))
    with pytest.raises(varibatch.InvalidArgumentError, match="part is 1"):
        sampler.set_part(1)
    with pytest.raises(varibatch.InvalidArgumentError, match="set_part"):
        sampler.report(torch.tensor(rows))
