"""The training loader: each micro-batch comes with its step, and with random numbers of its own."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._streams.stream import Batch
from varibatch.torch._passes import Loop
from varibatch.torch._run import Run
from varibatch.torch._untouched import seeded
from varibatch.torch._weighted import Indices
from varibatch.transformers._data.collation import Collated, Collation

Retrying = Callable[[Callable[[], Any]], Any]


class Part(NamedTuple):
    """A micro-batch."""

    batch: Batch
    collated: Collated
    alone: Sequence[Collated]
    """Each row by itself, where the loss needs that."""


@dataclasses.dataclass
class Needs:
    """What the model and its loss turn out to need. That is known before any worker starts."""

    unsorted_parts: bool = False
    rows_alone: bool = False
    pad_to: int | None = None


class Loader(DataLoader[Any]):  # type: ignore[misc,unused-ignore]
    """Iterating it gives the collator's micro-batches, from the sampler's step to the epoch's end.

    To resume, Trainer makes a loader of its own from `dataset` and `batch_sampler`, which skips
    what the epoch has trained on. So those two stand for a whole epoch, and give Parts.
    """

    def __init__(
        self, collation: Collation, run: Run, args: Any, retrying: Retrying, needs: Needs
    ) -> None:
        self._items = collation.dataset
        parts = _Parts(collation, run.plan.options["seed"], needs)
        settings = {
            "collate_fn": _unchanged,
            "num_workers": args.dataloader_num_workers,
            "pin_memory": args.dataloader_pin_memory,
            "persistent_workers": args.dataloader_persistent_workers,
            "prefetch_factor": args.dataloader_prefetch_factor,
            "multiprocessing_context": getattr(args, "dataloader_multiprocessing_context", None),
            # Otherwise each pass, and each peek, would draw from the generator of dropout.
            "generator": torch.Generator(),
        }
        super().__init__(parts, batch_sampler=_Lists(run, retrying, needs, True), **settings)
        self._make_rest = functools.partial(
            DataLoader, parts, batch_sampler=_Lists(run, retrying, needs), **settings
        )
        self._rest = self._make_rest()

    def __iter__(self) -> Any:
        return _Inputs(iter(self._rest))

    def end_workers(self) -> None:
        """Left to the garbage collector, each persistent worker takes five seconds to end."""
        self._rest = self._make_rest()

    def tell_dataset(self, epoch: int) -> None:
        """As the loader that Trainer would have made does."""
        if hasattr(self._items, "set_epoch"):
            self._items.set_epoch(epoch)


def take_step(iterator: Any, count: int, step: int, parts: int) -> list[Part]:
    """What the trainer asks for: all the micro-batches of its step, or none after an epoch."""
    source = iterator.parts if isinstance(iterator, _Inputs) else iterator
    taken = list(itertools.islice(source, count))
    steps = [part.batch.step if isinstance(part, Part) else None for part in taken]
    if taken and steps != [step] * parts:
        raise InvalidArgumentError(
            f"step {step} needs its {parts} micro-batches, but the trainer took those of steps "
            f"{steps}; while it trains, do not wrap its loader, draw from its persistent workers "
            "or change gradient_accumulation_steps"
        )
    return taken


class _Inputs:
    """Whoever looks at a batch sees what the collator made."""

    def __init__(self, parts: Iterator[Part]) -> None:
        self.parts = parts

    def __iter__(self) -> _Inputs:
        return self

    def __next__(self) -> Any:
        return next(self.parts).collated.inputs


class _Lists:
    """A run's lists. With `whole`, an empty one stands for each that is already trained on."""

    def __init__(self, run: Run, retrying: Retrying, needs: Needs, whole: bool = False) -> None:
        self._needs = needs
        self._run = run
        self._retrying = retrying
        self._whole = whole

    def __len__(self) -> int:
        return self._run.plan.steps_per_epoch * self._run.parts

    def __iter__(self) -> Iterator[list[int]]:
        lists, plan = Loop(self._run).begin_pass(), self._run.plan
        if self._whole:
            trained = self._run.step % plan.steps_per_epoch * self._run.parts
            yield from itertools.repeat([], trained)
        while step := self._retrying(lambda: list(itertools.islice(lists, self._run.parts))):
            yield from _unsorted(step) if self._needs.unsorted_parts else step


def _unsorted(parts: Sequence[Indices]) -> list[Indices]:
    """Equal parts again, of the same rows in a random order."""
    rows, weights = np.concatenate(parts), np.concatenate([part.weights for part in parts])
    step, filled = parts[0].step, parts[0].filled
    order = np.random.default_rng([step, rows[0]]).permutation(len(rows)).reshape(len(parts), -1)
    return [Indices(Batch(step, rows[each], weights[each], filled, None)) for each in order]


class _Parts(torch.utils.data.Dataset[Any]):  # type: ignore[misc,unused-ignore]
    """Fetches and collates in one go, under a seed that no worker, peek or resume changes."""

    def __init__(self, collation: Collation, seed: int, needs: Needs) -> None:
        self._collation = collation
        self._seed = seed
        self._needs = needs

    def __len__(self) -> int:
        return len(self._collation.dataset)

    def __getitem__(self, row: int) -> Any:
        return self._collation.dataset[row]

    def __getitems__(self, rows: list[int]) -> Part:
        if not isinstance(rows, Indices):
            raise InvalidArgumentError(
                "the trainer did not skip to its checkpoint's step as attach expects; upgrade "
                "varibatch, or use the trainer's own loader"
            )
        batch = Batch(rows.step, np.array(rows), rows.weights, rows.filled, None)
        with seeded(self._seed, rows.step, rows[0]):
            collated = self._collation(rows, self._needs.pad_to)
            alone = [self._collation([row]) for row in rows] if self._needs.rows_alone else []
        return Part(batch, collated, alone)


def _unchanged(part: Any) -> Any:
    return part
