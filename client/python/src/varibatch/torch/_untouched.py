"""Lets a measurement run a user's model and leave no trace."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import torch

_Undo = Callable[[], Any]
# A larger one is a dataset or a vocabulary, and no log.
_LARGEST_CONTAINER = 1_000


@contextlib.contextmanager
def seeded(*key: int) -> Iterator[None]:
    """Seeds the global generators, from which collators and augmentations draw, for a while."""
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


@contextlib.contextmanager
def attributes_kept(*owners: object) -> Iterator[None]:
    """Restores attributes, and the contents of those that are lists, dicts, sets or generators."""
    undo = [step for owner in owners for step in _savers(getattr(owner, "__dict__", {}))]
    try:
        yield
    finally:
        for step in undo:
            step()


@contextlib.contextmanager
def untouched(model: torch.nn.Module, *others: object) -> Iterator[None]:
    """Restores the model's buffers and modes, all random state, and the attributes of `others`.

    The model runs uncompiled meanwhile, so that no graph is built for the measurement's shapes.
    """
    # Large buffers of whole numbers are quantised weights.
    changeable = (x for x in model.buffers() if x.is_floating_point() or x.numel() < 100_000)
    buffers = [(each, each.to("cpu", copy=True)) for each in changeable if not each.is_meta]
    devices = {
        each.device for each in model.parameters() if each.device.type not in ("cpu", "meta")
    }
    kind = next((device.type for device in devices), "cuda")
    with contextlib.ExitStack() as stack:
        stack.enter_context(attributes_kept(*others))
        stack.enter_context(torch.random.fork_rng(list(devices), device_type=kind))
        stack.enter_context(seeded(0))
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(torch.enable_grad())
        for module in model.modules():
            # The others may be what a sharding wrapper sets up in its first pass.
            public = {k: v for k, v in vars(module).items() if not k.startswith(("_", "ds_"))}
            stack.callback(vars(module).update, public)
            for step in *_savers(public), *_savers(module._buffers):
                stack.callback(step)
        stack.callback(_copy_back, buffers)
        yield


def _copy_back(buffers: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    for buffer, saved in buffers:
        if buffer.shape == saved.shape and not torch.equal(buffer.cpu(), saved):
            buffer.detach().copy_(saved)


def _savers(value: Any, depth: int = 4) -> Iterator[_Undo]:
    if isinstance(value, torch.Generator):
        state = value.get_state()
        yield lambda: value.set_state(state)
    elif isinstance(value, np.random.Generator):
        bits = value.bit_generator.state
        yield lambda: setattr(value.bit_generator, "state", bits)
    elif isinstance(value, random.Random):
        words = value.getstate()
        yield lambda: value.setstate(words)
    elif isinstance(value, (dict, list, set)) and depth and len(value) < _LARGEST_CONTAINER:
        saved = dict(value) if isinstance(value, dict) else list(value)
        yield lambda: _refill(value, saved)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _savers(item, depth - 1)


def _refill(container: Any, saved: Any) -> None:
    now, then = (each.values() if isinstance(each, dict) else each for each in (container, saved))
    if list(map(id, now)) != list(map(id, then)):
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(saved)
