"""What the integrations share: a trainer's loader, with its rows chosen by a told sampler."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader, SequentialSampler

from varibatch._errors import InvalidArgumentError, PreconditionError
from varibatch.torch._checks import check_dataset
from varibatch.torch._sampler import BatchSampler

# These only put every row in some order, so nothing is lost by replacing them.
_PLAIN_SAMPLERS = (
    "DistributedSampler",
    "RandomSampler",
    "SeedableRandomSampler",
    "SequentialSampler",
    "StatefulDistributedSampler",
)


def require(library: str, oldest: str, owner: object, *paths: str) -> None:
    """Raises unless `owner` has each of these dotted attributes."""
    for path in paths:
        found: Any = owner
        for name in path.split("."):
            if not hasattr(found, name):
                raise PreconditionError(
                    f"attach needs {type(owner).__name__}.{path}, which this {library} lacks; "
                    f"install {library} {oldest} or later, and the newest varibatch",
                    "UNSUPPORTED_LIBRARY",
                )
            found = getattr(found, name)


def with_sampler(loader: Any, replaced: Any, sampler: BatchSampler) -> DataLoader[Any]:
    """A copy of the loader, with `sampler` in place of its batch sampler, `replaced`."""
    if not isinstance(loader, DataLoader):
        raise InvalidArgumentError(
            f"attach needs one DataLoader to train on, not a {type(loader).__name__}"
        )
    inner = getattr(replaced, "sampler", loader.sampler)
    is_plain = type(replaced).__name__ == "BatchSampler" and type(inner).__name__ in _PLAIN_SAMPLERS
    if replaced is not sampler and (isinstance(replaced, BatchSampler) or not is_plain):
        raise InvalidArgumentError(
            "attach would discard the DataLoader's own way to choose rows; give it a map-style "
            "dataset and a batch_size, and say the same with the sampler's rows= or target="
        )
    copied: DataLoader[Any] = copy.copy(loader)
    # DataLoader refuses to have these set, and a subclass may not be made with the same arguments.
    vars(copied).update(
        batch_sampler=sampler,
        sampler=SequentialSampler(range(sampler.plan.rows)),
        batch_size=None,
        drop_last=False,
        in_order=True,
        _iterator=None,
    )
    check_dataset(copied, sampler.plan, needs_weights=True)
    return copied


class AttachedLoader:
    """Yields a loader's batches from the sampler's step on, and tells the sampler of each."""

    def __init__(self, loader: DataLoader[Any], sampler: BatchSampler) -> None:
        self._loader = loader
        self._sampler = sampler
        self._training_on: tuple[int, int] | None = None  # A step and a part.

    def __len__(self) -> int:
        return len(self._sampler)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def finish_batch(self) -> None:
        """The loop has trained on the last batch. Saying so again changes nothing."""
        sampler = self._sampler
        if self._training_on == (sampler.step, sampler._parts - 1):
            sampler.set_step(sampler.step + 1)
        self._training_on = None

    def _rest_of_epoch(self) -> Iterator[Any]:
        sampler, parts = self._sampler, self._sampler._parts
        for count, batch in enumerate(self._loader, sampler.step * parts):
            step, part = divmod(count, parts)
            sampler.set_part(part)
            self._training_on = step, part
            yield batch
            self.finish_batch()
            if sampler.step != (count + 1) // parts:
                raise InvalidArgumentError(
                    f"the sampler was moved to step {sampler.step} within a pass over the loader; "
                    "begin a new pass after loading a state"
                )
