"""What the integrations share: a trainer's loader, with its rows chosen by a told sampler."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DataLoader, SequentialSampler

from varibatch._errors import InvalidArgumentError, PreconditionError
from varibatch.torch._checks import check_dataset
from varibatch.torch._run import Run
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


def extend(instance: object, mixin: type) -> None:
    """Makes `instance` one of a subclass that has the mixin's methods, and the same name."""
    kind, own = type(instance), vars(instance)
    # A method that was set on the instance would hide the mixin's, so it goes beneath it.
    hiding = {name: staticmethod(own.pop(name)) for name in vars(mixin).keys() & own.keys()}
    base = type(kind.__name__, (kind,), {"__module__": kind.__module__, **hiding})
    instance.__class__ = type(kind.__name__, (mixin, base), {"__module__": kind.__module__})


def check_accumulation(run: Run, accumulation: int, setting: str) -> None:
    if accumulation != run.parts:
        raise InvalidArgumentError(
            f"{setting} is {accumulation}, but the sampler cuts each optimiser step into "
            f"{run.parts}; set {setting}={run.parts}"
        )


def takes_every_row(batches: Any, dataset: Any) -> bool:
    """Whether a loader's batch sampler, sharded or not, does nothing but order all the rows."""
    if type(batches).__name__ == "BatchSamplerShard":
        batches = batches.batch_sampler
    sampler = getattr(batches, "sampler", None)
    if type(batches).__name__ != "BatchSampler" or type(sampler).__name__ not in _PLAIN_SAMPLERS:
        return False
    source = getattr(sampler, "data_source", getattr(sampler, "dataset", ()))
    if len(source) != len(dataset) or getattr(sampler, "replacement", False):
        return False
    return hasattr(sampler, "num_replicas") or len(batches.sampler) == len(dataset)


def with_sampler(loader: Any, replaced: Any, sampler: BatchSampler) -> DataLoader[Any]:
    """A copy of the loader, with `sampler` in place of its batch sampler, `replaced`."""
    if not isinstance(loader, DataLoader):
        raise InvalidArgumentError(
            f"attach needs one DataLoader to train on, not a {type(loader).__name__}"
        )
    is_own = isinstance(replaced, BatchSampler)
    if replaced is not sampler and (is_own or not takes_every_row(replaced, loader.dataset)):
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
    check_dataset(copied, sampler.plan)
    return copied


class AttachedLoader:
    """Yields a loader's batches from the run's step on, and tells the run of each."""

    def __init__(self, loader: DataLoader[Any], run: Run) -> None:
        self._loader = loader
        self._run = run
        self.training_on: tuple[int, int] | None = None  # A step and a part.

    def __len__(self) -> int:
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def finish_batch(self) -> None:
        """The loop has trained on the last batch. Saying so again changes nothing."""
        if self.training_on == (self._run.step, self._run.parts - 1):
            self._run.set_step(self._run.step + 1)
        self.training_on = None

    def _rest_of_epoch(self) -> Iterator[Any]:
        run, parts = self._run, self._run.parts
        for count, batch in enumerate(self._loader, run.step * parts):
            step, part = divmod(count, parts)
            run.set_part(part)
            self.training_on = step, part
            yield batch
            self.finish_batch()
            if run.step != (count + 1) // parts:
                raise InvalidArgumentError(
                    f"the sampler was moved to step {run.step} within a pass over the loader; "
                    "begin a new pass after loading a state"
                )
