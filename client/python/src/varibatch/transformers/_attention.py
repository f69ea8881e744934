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

_NAME = "varibatch_sdpa"
# Shorter rows share a call, since a call has a cost of its own.
_LEAST_ON_CPU, _LEAST_ON_DEVICE = 96, 1024
_blocks: Any = WeakIdKeyDictionary()  # By a pack's position ids, which every layer gets.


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
    own, positions = AttentionInterface()["sdpa"], rest.get("position_ids")
    tokens = query.shape[2]
    is_pack = (
        module.training
        and torch.is_tensor(positions)
        and positions.shape == (1, tokens)
        and getattr(attention_mask, "shape", None) == (1, 1, tokens, tokens)
        and not any(torch.is_tensor(each) and each.ndim > 2 for each in rest.values())
    )
    if not is_pack:
        return own(module, query, key, value, attention_mask, **rest)
    if positions not in _blocks:
        _blocks[positions] = _sizes_of_blocks(positions)
    sizes, start, outputs = _blocks[positions], 0, []
    for size, *pieces in zip(sizes, *(each.split(sizes, 2) for each in (query, key, value))):
        corner = attention_mask[:, :, start : start + size, start : start + size]
        outputs.append(own(module, *pieces, corner.contiguous(), **rest)[0])
        start += size
    return torch.cat(outputs, 1), None


def _sizes_of_blocks(positions: torch.Tensor) -> list[int]:
    least = _LEAST_ON_CPU if positions.is_cpu else _LEAST_ON_DEVICE
    starts = positions[0].diff().ne(1).nonzero().flatten().add(1).tolist()
    cuts = [0]
    for start in starts:
        if start - cuts[-1] >= least:
            cuts.append(start)
    return [end - start for start, end in zip(cuts, [*cuts[1:], positions.shape[1]])]
