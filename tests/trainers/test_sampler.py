"""varibatch.torch under DataLoader. A comment names the public report that a test answers."""

import itertools
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Subset

import varibatch
from tests.support.data import draw, gaussian
from tests.trainers.jobs import BATCH_SIZE, ROWS, STEPS_PER_EPOCH
from varibatch.torch import BatchSampler, Weighted, WeightedCollate


@pytest.fixture
def sampler(client, dataset):
    return BatchSampler(client, dataset, global_batch_size=BATCH_SIZE)


def rows_of(loader, epochs=1):
    return [rows.tolist() for _ in range(epochs) for rows in loader]


# huggingface/sentence-transformers 3348, dmlc/dgl 2539
@pytest.mark.parametrize("world_size", [1, 3, 12])
def test_len_is_exact_and_equal_on_all_ranks(client, dataset, expected, world_size):
    for rank in range(world_size):
        place = {"rank": rank, "world_size": world_size}
        sampler = BatchSampler(client, dataset, rank_batch_size=BATCH_SIZE // world_size, **place)
        loader = DataLoader(range(ROWS), batch_sampler=sampler)
        assert len(loader) == STEPS_PER_EPOCH
        assert rows_of(loader) == [rows[rank::world_size] for rows in expected[: len(loader)]]


# k2-fsa/icefall 1616
@pytest.mark.parametrize(
    "variables",
    [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_the_rank_comes_from_the_launcher(sampler, expected, monkeypatch, variables):
    monkeypatch.setenv(variables[1], "4")
    with pytest.raises(varibatch.InvalidArgumentError, match=variables[0]):
        iter(sampler)
    monkeypatch.setenv(variables[0], "3")
    assert next(iter(sampler)) == expected[0][3::4]


# Lightning-AI/pytorch-lightning 13316, grpc/grpc 32992
@pytest.mark.parametrize(
    "workers",
    [
        {},
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"num_workers": 2, "multiprocessing_context": "fork", "persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "fork", "prefetch_factor": 20},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
def test_epochs_advance_without_set_epoch(sampler, expected, workers):
    loader = DataLoader(range(ROWS), batch_sampler=sampler, **workers)
    assert rows_of(loader, 3) == expected[: 3 * STEPS_PER_EPOCH]
    assert (sampler.epoch, sampler.step) == (3, 3 * STEPS_PER_EPOCH)


# grpc/grpc 32992
def test_workers_fork_while_grpc_is_busy(client, dataset, logged):
    seen = []
    for epoch in range(40):
        # A new stream each time, so that it is still arriving when the workers fork.
        sampler = BatchSampler(client, dataset, global_batch_size=50, method="uniform")
        sampler.set_epoch(epoch)
        next(iter(sampler))
        sampler.set_epoch(epoch + 1)
        workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 30}
        seen += rows_of(DataLoader(range(ROWS), batch_sampler=sampler, **workers))
    assert seen == draw(client, dataset, 50, 80, method="uniform", start=2).tolist()
    assert logged() == []


def test_set_epoch_chooses_the_epoch(sampler, expected):
    for epoch in (3, 3, 0):
        sampler.set_epoch(epoch)
        assert list(sampler) == expected[epoch * STEPS_PER_EPOCH :][:STEPS_PER_EPOCH]


def test_a_mask_gives_short_epochs_of_the_remaining_rows(client, dataset):
    sampler = BatchSampler(client, dataset, global_batch_size=10, target=np.arange(ROWS) % 2)
    assert len(sampler) == 5
    assert sorted(itertools.chain(*sampler)) == list(range(1, ROWS, 2))


# timeseriesAI/tsai 154
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
        {"num_workers": 1, "collate_fn": WeightedCollate(np.array)},
    ],
    ids=["alone", "fork", "spawn", "collate_fn"],
)
def test_weights_travel_with_their_batch(client, dataset, options):
    spec = {"method": "kdpp", "weights": "unbiased"}
    sampler = BatchSampler(client, dataset, global_batch_size=BATCH_SIZE, **spec)
    loader = DataLoader(
        Weighted(Subset(range(ROWS), range(ROWS))), batch_sampler=sampler, **options
    )
    batches = client.batches(dataset, BATCH_SIZE, count=STEPS_PER_EPOCH, **spec)
    for (rows, weights), batch in zip(loader, batches, strict=True):
        assert rows.tolist() == batch.indices.tolist()
        assert weights.dtype == torch.float32
        assert weights.tolist() == batch.weights.tolist()


def test_weights_are_not_lost_in_silence(client, dataset):
    sampler = BatchSampler(client, dataset, global_batch_size=BATCH_SIZE, weights="quadrature")
    with pytest.raises(varibatch.InvalidArgumentError, match="Weighted"):
        iter(DataLoader(range(ROWS), batch_sampler=sampler))
    with pytest.raises(varibatch.InvalidArgumentError, match="carry no weights"):
        next(iter(DataLoader(Weighted(range(ROWS)), batch_size=4)))


def test_a_dataset_of_another_length_is_refused(sampler):
    with pytest.raises(varibatch.InvalidArgumentError, match="101 items.*100 rows"):
        iter(DataLoader(range(ROWS + 1), batch_sampler=sampler))


@pytest.mark.parametrize(
    "sizes", [{}, {"batch_size": 4}, {"global_batch_size": 4, "rank_batch_size": 4}]
)
def test_the_batch_size_must_say_whether_it_is_global(client, dataset, sizes):
    with pytest.raises(varibatch.InvalidArgumentError, match="global_batch_size"):
        BatchSampler(client, dataset, **sizes)


def test_a_sampler_in_use_can_be_pickled(sampler, expected):
    list(sampler)
    assert next(iter(pickle.loads(pickle.dumps(sampler)))) == expected[STEPS_PER_EPOCH]


def test_replacing_the_dataset_between_epochs_is_not_silent(client, upload):
    name = upload(gaussian(ROWS, 2))
    sampler = BatchSampler(client, name, global_batch_size=BATCH_SIZE)
    list(sampler)
    client.upload(name, gaussian(ROWS, 2, seed=1))
    sampler.set_epoch(4)
    with pytest.raises(varibatch.PlanChangedError):
        list(sampler)


@pytest.mark.parametrize(
    "dtype", [torch.float8_e4m3fn, torch.bfloat16, torch.float16, torch.float32, torch.float64]
)
def test_tensors_of_any_float_type_upload(client, dtype):
    tensor = torch.from_numpy(gaussian(6, 50)).to(dtype).requires_grad_().T
    labels = torch.arange(50) % 3
    plain = client.upload("tensor", tensor.detach().float().numpy(), labels.numpy())
    assert client.upload("tensor", tensor, labels) == plain
