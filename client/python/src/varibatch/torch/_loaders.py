"""The DataLoaders that were given a sampler. They are read only to refuse what would go wrong."""

from __future__ import annotations

import math
import sys
import weakref
from typing import Any

from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._results import Plan
from varibatch.torch._checks import fault_of_dataset
from varibatch.torch._live import live_instances


class Loaders:
    def __init__(self, sampler: object) -> None:
        self._sampler = weakref.ref(sampler)
        self._found: weakref.WeakSet[DataLoader[Any]] = weakref.WeakSet()
        self._found_none_at = math.inf

    def check_datasets(self, plan: Plan, step: int) -> None:
        """Raises if there are loaders, and none has a dataset that suits the plan."""
        # A search takes long. A loop that has gone on without a loader has wrapped the sampler.
        if step > self._found_none_at:
            return
        if not self._found or self._fault(plan):
            self._found = weakref.WeakSet(self._holders(DataLoader))
            self._found_none_at = math.inf if self._found else step
            if fault := self._fault(plan):
                raise InvalidArgumentError(fault)

    def forget(self) -> None:
        """The step has moved, but not by a loop."""
        self._found_none_at = math.inf

    def least_read_ahead(self) -> int:
        ahead = (each.num_workers * (each.prefetch_factor or 0) for each in self._found)
        return min(ahead, default=0)

    def saves_without_workers(self) -> bool:
        """Whether one of them has a state of its own, and no workers."""
        return any(hasattr(each, "state_dict") and not each.num_workers for each in self._found)

    def refuse_what_drops_lists(self, world_size: int, is_resumed: bool) -> None:
        """Accelerate's wrappers would, and a bare loop cannot notice."""
        if (wrappers := sys.modules.get("accelerate.data_loader")) is None:
            return
        splitting = wrappers.BatchSamplerShard, wrappers.DataLoaderDispatcher
        if world_size > 1 and self._holders(*splitting):
            raise InvalidArgumentError(
                "Accelerate would split batches that are already split by rank; use "
                "varibatch.accelerate.attach, or leave the DataLoader out of accelerator.prepare()"
            )
        if is_resumed and self._holders(wrappers.SkipBatchSampler):
            raise InvalidArgumentError(
                "the sampler's state already resumes within the epoch, so skip_first_batches would "
                "skip batches twice; leave it out"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaders, (self._sampler(),)

    def _holders(self, *kinds: type) -> list[Any]:
        sampler = self._sampler()
        return [x for x in live_instances(*kinds) if getattr(x, "batch_sampler", None) is sampler]

    def _fault(self, plan: Plan) -> str:
        faults = [fault_of_dataset(each, plan) for each in self._found]
        return faults[0] if faults and all(faults) else ""
