"""A bare `for x in loader` counts whole epochs, and refuses what needs the step within one.

A comment names the public report that a test answers.
"""

import itertools
import json

import pytest
import torch
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from tests.trainers.jobs import ROWS, STEPS_PER_EPOCH, watch_rows

pytestmark = pytest.mark.filterwarnings("error:.*sampler")
refused = varibatch.InvalidArgumentError
WORKERS = [
    {},
    {"num_workers": 2},
    {"num_workers": 1, "prefetch_factor": 12, "persistent_workers": True},
]


@pytest.fixture
def make(make_sampler):
    def make(step=None, kind=DataLoader, **workers):
        sampler = make_sampler()
        if step is not None:
            sampler.load_state_dict(sampler.state_dict() | {"step": step})
        return sampler, kind(range(ROWS), batch_sampler=sampler, **workers)

    return make


def prepare(loader, **options):
    return Accelerator(dataloader_config=DataLoaderConfiguration(**options)).prepare(loader)


def rows_of(batches):
    return [rows.tolist() for rows in batches]


@pytest.mark.parametrize("workers", WORKERS, ids=str)
@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
def test_a_checkpoint_between_epochs_resumes(make, expected, kind, workers):
    seen, state = [], None
    for epoch in range(3):
        sampler, loader = make(kind=kind, **workers)
        if state:
            sampler.load_state_dict(json.loads(state))
        assert sampler.epoch == epoch
        seen += rows_of(loader)
        state = json.dumps(sampler.state_dict())
    assert seen == expected[: 3 * STEPS_PER_EPOCH]


@pytest.mark.parametrize("workers", [*WORKERS, {"num_workers": 2, "in_order": False}], ids=str)
def test_there_is_no_step_within_an_epoch_even_once_the_workers_have_it_all(make, workers):
    sampler, loader = make(**workers)
    for trained, _ in enumerate(loader, 1):
        if trained < STEPS_PER_EPOCH:
            for ask in sampler.state_dict, lambda: sampler.step:
                with pytest.raises(refused, match=r"within an epoch.*sampler\.follow"):
                    ask()
    assert sampler.step == STEPS_PER_EPOCH


def test_a_checkpoint_behind_a_prefetcher_is_refused(make):
    sampler, loader = make()
    list(itertools.islice(loader, 3 + 2))
    with pytest.raises(refused, match="follow"):
        sampler.state_dict()


def test_the_state_of_a_stateful_loader_with_workers_is_not_the_samplers(make):
    sampler, loader = make(kind=StatefulDataLoader, num_workers=1)
    next(iter(loader))
    assert loader.state_dict()
    with pytest.raises(refused, match="follow"):
        sampler.state_dict()


def test_signals_are_refused(make):
    sampler, loader = make()
    rows = next(iter(loader))
    for feed in lambda: watch_rows(sampler, rows), lambda: sampler.report(rows):
        with pytest.raises(refused, match=r"sampler\.follow"):
            feed()
    sampler.watch(torch.zeros(500, 3))  # Evaluation reports nothing.


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("step", [4, 9, 17, 22])
def test_a_prepared_loader_resumes_in_any_epoch(make, expected, step, workers):
    sampler, loader = make(step, num_workers=workers)
    loader = prepare(loader)
    passes = [rows_of(loader) for _ in range(sampler.epoch, 4)]
    assert list(itertools.chain(*passes)) == expected[step : 4 * STEPS_PER_EPOCH]


def test_a_prepared_stateful_loader_resumes_from_its_own_state(make, expected):
    loader = prepare(make()[1], use_stateful_dataloader=True)
    list(itertools.islice(itertools.chain(loader, loader), 13))
    resumed = prepare(make()[1], use_stateful_dataloader=True)
    resumed.load_state_dict(loader.state_dict())
    assert rows_of(resumed) + rows_of(resumed) == expected[13:27]


def test_a_pass_from_before_a_load_is_refused(make):
    sampler, loader = make()
    loader = prepare(loader, use_stateful_dataloader=True)
    sampler.load_state_dict(sampler.state_dict() | {"step": 4})
    with pytest.raises(refused, match="after this pass began"):
        list(loader)


@pytest.mark.parametrize("options", [{}, {"dispatch_batches": True, "put_on_device": True}])
def test_accelerate_may_not_split_a_ranks_batches_again(make_sampler, options):
    loader = DataLoader(range(ROWS), batch_sampler=make_sampler(rank=0, world_size=2))
    Accelerator()
    loader = prepare_data_loader(loader, "cpu", 2, 0, even_batches=False, **options)
    with pytest.raises(refused, match="already split by rank"):
        list(loader)


# huggingface/accelerate 2016
@pytest.mark.parametrize("wrap", [lambda loader: loader, prepare], ids=["plain", "prepared"])
def test_skip_first_batches_skips_nothing_twice(make, expected, wrap):
    with pytest.raises(refused, match="skip_first_batches"):
        list(skip_first_batches(wrap(make(13)[1]), 4))
    sampler, loader = make()
    sampler.set_epoch(1)
    assert rows_of(skip_first_batches(wrap(loader), 4)) == expected[13:18]


# pytorch/pytorch 1917
@pytest.mark.parametrize(
    ("wrap", "workers", "sets_epoch"),
    [(lambda x: x, 0, False), (lambda x: x, 1, True), (prepare, 0, False), (prepare, 1, False)],
)
@pytest.mark.parametrize("step", [None, 9, 13])
def test_a_peek_changes_neither_a_run_nor_its_resume(
    make, expected, step, wrap, workers, sets_epoch
):
    sampler, loader = make(step, num_workers=workers)
    loader, epochs, seen = wrap(loader), range(sampler.epoch, 3), []
    for _ in range(1 if sets_epoch else 2):
        next(iter(loader))
    for epoch in epochs:
        if sets_epoch:
            sampler.set_epoch(epoch)
        seen += rows_of(loader)
    assert seen == expected[step : 3 * STEPS_PER_EPOCH]


def test_a_peek_through_workers_is_undone_by_follow(make, expected):
    sampler, loader = make(num_workers=1)
    next(iter(loader))
    assert rows_of(sampler.follow(loader)) == expected[:STEPS_PER_EPOCH]


def test_endless_peeks_move_on_with_a_warning(make, expected):
    loader = make()[1]
    with pytest.warns(UserWarning, match="this one is the next epoch"):
        seen = [next(iter(loader)).tolist() for _ in range(6)]
    assert seen[-2:] == [expected[9], expected[18]]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_pass_that_is_cut_short_is_followed_by_the_next_epoch(make, expected, workers):
    sampler, loader = make(num_workers=workers)
    assert rows_of(itertools.islice(loader, 2)) == expected[:2]
    with pytest.warns(UserWarning, match="set_epoch.*follow"):
        assert rows_of(itertools.islice(loader, 2)) == expected[9:11]
    sampler.set_epoch(2)
    assert sampler.state_dict()["step"] == 18
    assert rows_of(loader) == expected[18:27]


def test_the_rest_of_a_resumed_epoch_is_never_dropped(make):
    loader = make(4)[1]
    list(itertools.islice(loader, 2))
    with pytest.raises(refused, match="cut short.*follow"):
        list(loader)


def test_an_epoch_read_before_a_stateful_loader_resumes_brings_a_warning(make):
    loader = make(kind=StatefulDataLoader)[1]
    list(itertools.islice(itertools.chain(loader, loader), 13))
    sampler, resumed = make(kind=StatefulDataLoader)
    resumed.load_state_dict(loader.state_dict())
    assert sampler.epoch == 0
    with pytest.warns(UserWarning, match="sampler.epoch said 0.*epoch 1"):
        iter(resumed)


def test_a_loader_that_was_refused_does_not_block_a_better_one(make_sampler):
    sampler = make_sampler()
    wrong = DataLoader(range(ROWS + 1), batch_sampler=sampler)
    with pytest.raises(refused, match="101 items"):
        iter(wrong)
    assert len(list(DataLoader(range(ROWS), batch_sampler=sampler))) == STEPS_PER_EPOCH
