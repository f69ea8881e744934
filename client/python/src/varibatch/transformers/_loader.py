"""The training loader: each micro-batch comes with its step, and with random numbers of its own."""

from __future__ import annotations

import contextlib
import functools
import itertools
import random
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch.torch._passes import Loop
from varibatch.torch._run import Run
from varibatch.torch._weighted import Indices

Retrying = Callable[[Callable[[], Any]], Any]


class Part(NamedTuple):
    """A collated micro-batch."""

    inputs: Any
    step: int
    rows: int
    weights: torch.Tensor
    filled: int
    """The filled rows of the whole step, over all ranks."""


class Loader(DataLoader[Any]):  # type: ignore[misc,unused-ignore]
    """Iterating it gives the collator's micro-batches, from the sampler's step to the epoch's end.

    To resume, Trainer makes a loader of its own from `dataset` and `batch_sampler`, which skips
    what the epoch has trained on. So those two stand for a whole epoch, and give Parts.
    """

    def __init__(
        self, dataset: Any, collator: Any, run: Run, args: Any, retrying: Retrying
    ) -> None:
        self._items = dataset
        parts = _Parts(dataset, collator, run.plan.options["seed"])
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
        super().__init__(parts, batch_sampler=_Lists(run, retrying, whole=True), **settings)
        self._make_rest = functools.partial(
            DataLoader, parts, batch_sampler=_Lists(run, retrying), **settings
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
    steps = [part.step if isinstance(part, Part) else None for part in taken]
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
        return next(self.parts).inputs


class _Lists:
    """A run's lists. With `whole`, an empty one stands for each that is already trained on."""

    def __init__(self, run: Run, retrying: Retrying, whole: bool = False) -> None:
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
        while (rows := self._retrying(lambda: next(lists, None))) is not None:
            yield rows


class _Parts(torch.utils.data.Dataset[Any]):  # type: ignore[misc,unused-ignore]
    """Fetches and collates in one go, under a seed that no worker, peek or resume changes."""

    def __init__(self, dataset: Any, collator: Any, seed: int) -> None:
        self._dataset = dataset
        self._collator = collator
        self._seed = seed

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> Any:
        return self._dataset[row]

    def __getitems__(self, rows: list[int]) -> Part:
        if not isinstance(rows, Indices):
            raise InvalidArgumentError(
                "the trainer did not skip to its checkpoint's step as attach expects; upgrade "
                "varibatch, or use the trainer's own loader"
            )
        fetch = getattr(self._dataset, "__getitems__", None)
        with _seeded(self._seed, rows.step, rows[0]):
            items = fetch(list(rows)) if fetch else [self._dataset[row] for row in rows]
            weights = torch.tensor(rows.weights)
            return Part(self._collator(items), rows.step, len(rows), weights, rows.filled)


def _unchanged(part: Any) -> Any:
    return part


@contextlib.contextmanager
def _seeded(*key: int) -> Iterator[None]:
    """Seeds the global generators, from which collators and augmentations draw."""
    python, numpy, cpu = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    seeds = np.random.SeedSequence(key).generate_state(3).tolist()
    random.seed(seeds[0])
    np.random.seed(seeds[1])  # noqa: NPY002
    torch.default_generator.manual_seed(seeds[2])
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        torch.set_rng_state(cpu)
