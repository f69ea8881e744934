"""Spares PyTorch's own attention the work between the rows of a pack.

It computes every pair of a pack's tokens, and then masks those of different rows. So while packs
train, it is called on each few rows by themselves, with their corner of the model's own mask.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary
from transformers import AttentionInterface, AttentionMaskInterface

from varibatch.torch._packing import restarts

_NAME = "varibatch_sdpa"
# On a GPU shorter rows share a call, since a call has a cost of its own.
_LEAST_ON_DEVICE = 1024
_corners: Any = WeakIdKeyDictionary()  # By a pack's mask, which many layers get.


def base_model(trainer: Any) -> Any:
    model = getattr(trainer.model, "_orig_mod", trainer.model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model  # PEFT


def is_by_row(trainer: Any) -> bool:
    """Whether a pack's attention will cost the sum of its rows' squares."""
    kind = str(getattr(getattr(base_model(trainer), "config", None), "_attn_implementation", ""))
    return "flash" in kind or "flex" in kind or _can_split(trainer)


@contextlib.contextmanager
def attending_by_row(trainer: Any) -> Iterator[None]:
    if not _can_split(trainer):
        yield
        return
    AttentionInterface.register(_NAME, _attend)
    AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
    config = base_model(trainer).config
    config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = "sdpa"


def _can_split(trainer: Any) -> bool:
    model = base_model(trainer)
    # A compiled model would be compiled anew for each pack.
    is_compiled = trainer.args.torch_compile or hasattr(trainer.model, "_orig_mod")
    return (
        getattr(model, "_supports_attention_backend", False)
        and model.config._attn_implementation == "sdpa"
        and not model.config.sub_configs
        and not is_compiled
    )


def _attend(module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **rest: Any) -> Any:
    own, tokens = AttentionInterface()["sdpa"], query.shape[2]
    positions: Any = rest.get("position_ids")
    is_pack = (
        module.training
        and getattr(positions, "shape", None) == (1, tokens)
        and getattr(attention_mask, "shape", None) == (1, 1, tokens, tokens)
        and attention_mask.dtype == torch.bool
        and not any(torch.is_tensor(each) and each.ndim > 2 for each in rest.values())
    )
    if not is_pack:
        return own(module, query, key, value, attention_mask, **rest)
    if attention_mask not in _corners:
        _corners[attention_mask] = _corners_of(attention_mask, positions)
    sizes, corners = _corners[attention_mask]
    outputs = [
        own(module, *pieces, corner, **rest | {"is_causal": corner is None})[0]
        for corner, *pieces in zip(corners, *(each.split(sizes, 2) for each in (query, key, value)))
    ]
    return torch.cat(outputs, 1), None


def _corners_of(mask: torch.Tensor, positions: torch.Tensor) -> tuple[list[int], list[Any]]:
    """Each block's size and mask. A causal one is None, for which there are faster kernels."""
    least, cuts = 1 if mask.is_cpu else _LEAST_ON_DEVICE, [0]
    for start in restarts(positions[0]):
        if start - cuts[-1] >= least:
            cuts.append(start)
    blocks = list(zip(cuts, [*cuts[1:], mask.shape[-1]]))
    corners = [mask[:, :, start:end, start:end].clone() for start, end in blocks]
    are_causal = torch.stack([x.eq(torch.ones_like(x).tril()).all() for x in corners]).tolist()
    sizes = [end - start for start, end in blocks]
    return sizes, [None if is_causal else x for x, is_causal in zip(corners, are_causal)]
