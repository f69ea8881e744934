"""Finds this process's place in a data-parallel job."""

from __future__ import annotations

import os
import uuid

import torch.distributed

from varibatch._errors import InvalidArgumentError
from varibatch._feedback.steering import Place

# torchrun and its like, Open MPI, other MPIs, and Slurm's srun.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def find_rank() -> Place:
    """From torch.distributed or else the launcher's variables."""
    if _has_process_group():
        return Place(torch.distributed.get_rank(), torch.distributed.get_world_size())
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


def shared_job_name(world_size: int) -> str:
    """A random name, the same on all ranks. They must all call this."""
    name = [uuid.uuid4().hex]
    if world_size > 1:
        if not _has_process_group():
            raise InvalidArgumentError(
                "without torch.distributed the ranks cannot agree on a name for their feedback; "
                "give them all the same job=, a new one for each run"
            )
        torch.distributed.broadcast_object_list(name, src=0)
    return name[0]


def _has_process_group() -> bool:
    return bool(torch.distributed.is_available() and torch.distributed.is_initialized())
