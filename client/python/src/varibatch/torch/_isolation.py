"""Tests on a user's own model that the rows of a pack cannot see each other."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any, Callable

import torch

from varibatch._errors import InvalidArgumentError
from varibatch.torch._untouched import untouched


def check_packing(
    model: torch.nn.Module, pack: Mapping[str, Any], forward: Callable[[Any], Any] | None = None
) -> None:
    """Raises if one row's outputs depend on another row of the pack. It changes nothing.

    Args:
        model: Without a DistributedDataParallel around it.
        pack: What PackCollate gives for two or three short rows, on the model's device.
        forward: Runs the model on a pack as your loop does. Default: `model(**pack)`.
    """
    owners = pack["seq_idx"][0]
    if not owners.any():
        raise InvalidArgumentError("check_packing needs a pack of two rows or more")
    with untouched(model):
        model.eval()
        run = forward or (lambda inputs: model(**inputs))
        fault = fault_of_packing(model, lambda: run(dict(pack)), int(owners.eq(0).sum()))
    if fault:
        raise cannot_pack(fault)


def cannot_pack(fault: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"this model cannot train on packed rows, since {fault}. Call it with position_ids, "
        "use_cache=False and no attention_mask; if it has convolutions, recurrence or ALiBi, leave "
        "pack out and use max_tokens"
    )


def fault_of_packing(model: torch.nn.Module, forward: Callable[[], Any], first_row: int) -> str:
    """Empty if the first so many tokens and the rest are apart.

    The gradient of one side's last hidden states at the other's embeddings is then exactly zero,
    so the test needs no tolerance, and finds a leak however small it still is.
    """
    # A pass for each side, since a sharded model gives up its weights in the backward pass.
    return next(
        filter(None, (_fault_of_side(model, forward, first_row, x) for x in (True, False))), ""
    )


def _fault_of_side(
    model: torch.nn.Module, forward: Callable[[], Any], first_row: int, is_first: bool
) -> str:
    embedded: list[torch.Tensor] = []
    states: list[torch.Tensor] = []

    def listen(module: torch.nn.Module, _: Any, outputs: Any) -> Any:
        if not embedded and isinstance(module, torch.nn.Embedding) and outputs.ndim == 3:
            embedded.append(outputs.detach().requires_grad_())
            return embedded[0].clone()
        values = outputs.values() if isinstance(outputs, Mapping) else [outputs]
        for each in outputs if isinstance(outputs, tuple) else values:
            if embedded and torch.is_tensor(each) and each.requires_grad and each.ndim == 3:
                states[:] = [each] if each.shape[:2] == embedded[0].shape[:2] else states
        return None

    with contextlib.ExitStack() as stack:
        for module in model.modules():
            if not isinstance(module, torch.jit.ScriptModule):
                stack.enter_context(module.register_forward_hook(listen))
        try:
            forward()
        except (TypeError, ValueError, RuntimeError, IndexError, KeyError) as error:
            return f"it failed on them with {error!r:.200}"
    if not states:
        return "it has no embeddings and hidden states by which to test that rows stay apart"
    side = (torch.arange(states[0].shape[1], device=states[0].device) < first_row) == is_first
    [reach] = torch.autograd.grad(states, embedded, torch.randn_like(states[0]) * side[:, None])
    leaks = reach[0, ~side.to(reach.device)].ne(0).any()
    return "its rows would see each other" if leaks else ""
