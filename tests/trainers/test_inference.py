"""A sampler that is not told its step is right, raises or warns.

A comment names the public report that a test answers.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import varibatch
from tests.trainers.jobs import BATCH_SIZE, ROWS, STEPS_PER_EPOCH, watch_rows
from varibatch.torch import BatchSampler

pytestmark = [pytest.mark.core, pytest.mark.filterwarnings("error:.*sampler")]
refused = varibatch.InvalidArgumentError


@pytest.fixture
def make(client, dataset):
    def make(step=None, kind=DataLoader, **workers):
        sampler = BatchSampler(client, dataset, global_batch_size=BATCH_SIZE)
        if step is not None:
            sampler.load_state_dict(sampler.state_dict() | {"step": step})
        return sampler, kind(range(ROWS), batch_sampler=sampler, **workers)

    return make


def prepare(loader, **options):
    return Accelerator(dataloader_config=DataLoaderConfiguration(**options)).prepare(loader)


def rows_of(batches):
    return [rows.tolist() for rows in batches]


# huggingface/accelerate 4071
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    "options", [{}, {"dispatch_batches": True}, {"use_stateful_dataloader": True}], ids=str
)
def test_steps_and_gradients_are_right_behind_a_prepared_loader(make, filed, workers, options):
    sampler, loader = make(num_workers=workers)
    loader, saved = prepare(loader, **options), []
    for rows in itertools.chain(loader, loader):
        watch_rows(sampler, rows)
        saved.append(sampler.state_dict()["step"])
    assert saved == list(range(1, 2 * STEPS_PER_EPOCH + 1))
    assert filed == [(step, True) for step in range(2 * STEPS_PER_EPOCH)]


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("step", [4, 9, 17, 22])
def test_a_prepared_loader_resumes_in_any_epoch(make, expected, step, workers):
    loader = prepare(make(step, num_workers=workers)[1])
    passes = [rows_of(loader) for _ in range(step // STEPS_PER_EPOCH, 4)]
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


def test_signals_behind_a_hidden_look_ahead_bring_a_warning(make):
    sampler, loader = make()
    rows, _ = next(itertools.pairwise(loader))
    with pytest.warns(UserWarning, match=r"look-ahead.*sampler\.follow"):
        watch_rows(sampler, rows)


def test_a_state_behind_a_prefetching_thread_brings_a_warning(make):
    sampler, loader = make()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(next, iter(loader)).result()
    with pytest.warns(UserWarning, match="another thread"):
        sampler.state_dict()


@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
def test_batches_out_of_order_give_a_state_only_at_an_epoch_s_end(make, kind):
    sampler, loader = make(kind=kind, num_workers=2, in_order=False)
    batches = iter(loader)
    rows = next(batches)
    for use in sampler.state_dict, lambda: watch_rows(sampler, rows):
        with pytest.raises(refused, match="in_order=False"):
            use()
    list(batches)
    assert sampler.state_dict()["step"] == STEPS_PER_EPOCH


def test_batches_dealt_out_by_accelerate_give_no_state(make):
    sampler, loader = make()
    next(iter(prepare_data_loader(loader, num_processes=2, process_index=0, even_batches=False)))
    with pytest.raises(refused, match="sharding"):
        sampler.state_dict()


def test_epochs_stay_whole_once_reports_stop(make):
    sampler, loader = make()
    for rows in loader:
        sampler.report(rows[:, None].float())
    for _ in range(3):
        rows = rows_of(loader)
        assert (len(rows), len(np.unique(rows))) == (STEPS_PER_EPOCH, ROWS)


# huggingface/accelerate 2016
@pytest.mark.parametrize("wrap", [lambda loader: loader, prepare], ids=["plain", "prepared"])
def test_skip_first_batches_skips_nothing_twice(make, expected, wrap):
    with pytest.raises(refused, match="skip_first_batches"):
        list(skip_first_batches(wrap(make(13)[1]), 4))
    sampler, loader = make()
    sampler.set_epoch(1)
    seen = [(rows.tolist(), sampler.step) for rows in skip_first_batches(wrap(loader), 4)]
    assert seen == [(expected[step], step + 1) for step in range(13, 18)]


# pytorch/pytorch 1917
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("wrap", [lambda loader: loader, prepare], ids=["plain", "prepared"])
@pytest.mark.parametrize("step", [None, 9, 13])
def test_a_peek_changes_neither_a_run_nor_its_resume(make, expected, step, wrap, workers):
    sampler, loader = make(step, num_workers=workers)
    loader = wrap(loader)
    next(iter(loader))
    next(iter(loader))
    seen = [rows for _ in range(sampler.epoch, 3) for rows in rows_of(loader)]
    assert seen == expected[step : 3 * STEPS_PER_EPOCH]


def test_a_pass_of_one_batch_that_is_trained_on_is_no_peek(make, expected):
    loader, seen = make()[1], []
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    for _ in range(5):
        seen.append(next(iter(loader)).tolist())
        optimizer.step()
    assert seen == expected[::STEPS_PER_EPOCH]


def test_endless_peeks_move_on_with_a_warning(make, expected):
    loader = make()[1]
    with pytest.warns(UserWarning, match="not as a peek"):
        seen = [next(iter(loader)).tolist() for _ in range(6)]
    assert seen[-2:] == [expected[9], expected[18]]


def test_a_resumed_pass_that_is_cut_short_brings_a_warning(make):
    loader = make(4)[1]
    list(itertools.islice(loader, 2))
    with pytest.warns(UserWarning, match="cut short"):
        iter(loader)


def test_an_epoch_read_before_a_stateful_loader_resumes_brings_a_warning(make):
    loader = make(kind=StatefulDataLoader)[1]
    list(itertools.islice(itertools.chain(loader, loader), 13))
    sampler, resumed = make(kind=StatefulDataLoader)
    resumed.load_state_dict(loader.state_dict())
    assert sampler.epoch == 0
    with pytest.warns(UserWarning, match="sampler.epoch said 0.*epoch 1"):
        iter(resumed)


def test_a_mask_gives_short_epochs_of_the_remaining_rows(client, dataset):
    sampler = BatchSampler(client, dataset, global_batch_size=10, target=np.arange(ROWS) % 2)
    assert len(sampler) == 5
    assert sorted(itertools.chain(*sampler)) == list(range(1, ROWS, 2))
