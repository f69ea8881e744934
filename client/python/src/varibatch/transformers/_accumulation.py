"""Makes a trainer take as many micro-batches a step as the plan has parts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def with_accumulation(args: Any, count: int) -> Iterator[None]:
    before, args.gradient_accumulation_steps = args.gradient_accumulation_steps, count
    try:
        yield
    finally:
        args.gradient_accumulation_steps = before


@contextlib.contextmanager
def accumulating(trainer: Any, parts: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if trainer.args.gradient_accumulation_steps == 1 < parts and _is_sharded(trainer):
            stack.enter_context(_reducing_every_part(trainer.accelerator))
        stack.enter_context(with_accumulation(trainer.args, parts))
        yield


def _is_sharded(trainer: Any) -> bool:
    return bool(trainer.is_fsdp_enabled) or hasattr(trainer.model, "set_requires_gradient_sync")


@contextlib.contextmanager
def _reducing_every_part(accelerator: Any) -> Iterator[None]:
    """Until it reduces them FSDP keeps whole gradients, which one micro-batch a step never had."""
    settings = accelerator.gradient_state.plugin_kwargs
    before, settings["sync_each_batch"] = settings.get("sync_each_batch", False), True
    # transformers 4 does not read that setting.
    accelerator.no_sync = lambda model: contextlib.nullcontext()
    try:
        yield
    finally:
        settings["sync_each_batch"] = before
        del accelerator.no_sync
