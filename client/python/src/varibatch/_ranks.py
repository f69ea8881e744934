"""This process's place in a data-parallel job, and what its ranks must agree on."""

from __future__ import annotations

import os
import sys
import time
import uuid
from collections import Counter, defaultdict
from typing import Any

from varibatch._errors import InvalidArgumentError
from varibatch._feedback.steering import Place

# torchrun and its like, Open MPI, other MPIs, and Slurm's srun.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_SECONDS_FOR_OTHER_RANKS = 5.0

# The ranks do the same things in the same order, so counting them gives each a key.
_plans: dict[str, list[str]] = defaultdict(list)
_jobs: Counter[str] = Counter()


def find_rank() -> Place:
    """From torch.distributed or else the launcher's variables."""
    if distributed := _distributed():
        return Place(distributed.get_rank(), distributed.get_world_size())
    for rank, world_size in _LAUNCHERS:
        if os.environ.get(world_size, "") in ("", "1"):
            continue
        try:
            return Place(int(os.environ[rank]), int(os.environ[world_size]))
        except (KeyError, ValueError):
            raise InvalidArgumentError(
                f"{world_size} is {os.environ[world_size]!r} but {rank} is "
                f"{os.environ.get(rank)!r}; call torch.distributed.init_process_group first, "
                "or pass rank and world_size"
            ) from None
    return Place(0, 1)


def is_whole_job(place: Place) -> bool:
    distributed = _distributed()
    return bool(distributed and place.world_size == distributed.get_world_size())


def check_ranks_agree(dataset: str, plan_id: str, world_size: int) -> None:
    """It is no collective call, so a rank that looks at a batch alone waits a while at most."""
    if world_size == 1 or not _distributed() or plan_id in _plans[dataset]:
        return
    store, key = _store(), f"varibatch/plan/{dataset}/{len(_plans[dataset])}"
    differs = store.compare_set(key, "", plan_id).decode() != plan_id
    store.add(f"{key}/differ", int(differs))
    store.add(f"{key}/ranks", 1)
    deadline = time.monotonic() + _SECONDS_FOR_OTHER_RANKS
    while store.add(f"{key}/ranks", 0) < world_size and time.monotonic() < deadline:
        time.sleep(0.001)
    _plans[dataset].append(plan_id)
    if store.add(f"{key}/differ", 0):
        raise InvalidArgumentError(
            f"the ranks differ in their plans for {dataset!r}, so they would repeat and miss rows; "
            "give every rank the same upload, seed and options"
        )


def shared_job_name(plan_id: str, world_size: int) -> str:
    """A random name, the same on all ranks."""
    name = uuid.uuid4().hex
    if world_size == 1:
        return name
    if not _distributed():
        raise InvalidArgumentError(
            "without torch.distributed the ranks cannot agree on a name for their feedback; "
            "give them all the same job=, a new one for each run"
        )
    _jobs[plan_id] += 1
    return str(_store().compare_set(f"varibatch/job/{plan_id}/{_jobs[plan_id]}", "", name).decode())


def _store() -> Any:
    """The process group's own. Unlike a broadcast, it needs no device and no fixed order."""
    return _distributed().distributed_c10d._get_default_store()


def _distributed() -> Any:
    """torch.distributed, if this process has joined a group."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None
