"""Learns about the DataLoader that iterates a sampler.

PyTorch tells a sampler nothing of its loader, yet only the loader's read-ahead separates the step
handed out from the step trained on. So the sampler looks for the loader among its callers.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator, Sized
from typing import Any

from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._results import Plan
from varibatch.torch._weighted import Weighted

_MOST_FRAMES = 12


def _callers() -> Iterator[Any]:
    frame = inspect.currentframe()
    for _ in range(_MOST_FRAMES):
        if frame is None or (frame := frame.f_back) is None:
            return
        # Reading other frames' locals would keep a training loop's tensors alive.
        if frame.f_code.co_name in ("__iter__", "_get_iterator", "_iter_with_no_split"):
            yield frame.f_locals.get("self")


def calling_loader(world_size: int) -> DataLoader[Any] | None:
    for caller in _callers():
        if type(caller).__name__ == "BatchSamplerShard" and world_size > 1:
            raise InvalidArgumentError(
                "Accelerate would split batches that are already split by rank; leave the "
                "DataLoader out of accelerator.prepare()"
            )
        if isinstance(caller, DataLoader):
            return caller
    return None


def read_ahead(loader: DataLoader[Any]) -> int:
    """A loader asks for this many batches at first, and for one more with each that it delivers."""
    return int(loader.num_workers * (loader.prefetch_factor or 0))


def check_dataset(loader: DataLoader[Any], plan: Plan) -> None:
    dataset = loader.dataset
    if isinstance(dataset, Sized) and len(dataset) != plan.rows:
        raise InvalidArgumentError(
            f"the DataLoader's dataset has {len(dataset)} items but the server's has {plan.rows} "
            "rows; upload one row of features for each item, in the same order"
        )
    if isinstance(dataset, Weighted):
        return
    if "max_tokens" in plan.options and plan.micro_batches > 1:
        raise InvalidArgumentError(
            "max_tokens gives unequal parts, whose weights must reach the loss; wrap the dataset "
            "in varibatch.torch.Weighted"
        )
    if plan.options.get("weights", "none") != "none":
        warnings.warn(
            "the batches' weights do not reach the loss; wrap the dataset in "
            "varibatch.torch.Weighted",
            stacklevel=2,
        )
