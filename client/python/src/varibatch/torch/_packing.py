"""Joins the rows of a micro-batch into one sequence, with what keeps them apart in a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable

import torch
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from varibatch._errors import InvalidArgumentError

IGNORED = -100
# A pack of one shape has room for the boundaries of rows of this mean length.
_SHORTEST_MEAN = 16


class PackCollate:
    """A `collate_fn` for causal language models, for use with `pack=True`.

    It gives `input_ids`, `labels`, `position_ids` and `seq_idx` of shape (1, tokens), the rows'
    boundaries as flash attention takes them, and `use_cache=False`. Each row's first label is
    masked. Call `check_packing` once, since many models let such rows see each other.

    Args:
        collate_fn: Your collator that pads, whose masks and labels are kept. By default items are
            dicts with "input_ids", and "labels" if they differ.
        pad_to: Pad every pack to so many tokens, as `torch.compile` wants. Give it `max_tokens`.
    """

    def __init__(
        self, collate_fn: Callable[[list[Any]], Any] | None = None, *, pad_to: int | None = None
    ) -> None:
        self.collate_fn = collate_fn or _padded
        self.pad_to = pad_to

    def __call__(self, items: list[Any]) -> dict[str, Any]:
        padded = self.collate_fn(items)
        return join_rows(padded, real_tokens(padded, items), self.pad_to)


def row_sums(values: torch.Tensor, pack: Mapping[str, Any], rows: int) -> torch.Tensor:
    """Adds up a value for each token of a pack, such as its loss, by row.

    `values` may lack the last token, as predictions of the next one do.
    """
    values = values.flatten()
    owners = pack["seq_idx"].flatten()[: len(values)].to(values.device).long().clamp(max=rows)
    return values.new_zeros(rows + 1).index_add(0, owners, values)[:rows]


def restarts(positions: torch.Tensor) -> list[int]:
    """Where each sequence but the first begins, from one row of position ids."""
    return list(positions.diff().ne(1).nonzero().flatten().add(1).tolist())


def real_tokens(padded: Any, items: Sequence[Any]) -> torch.Tensor:
    """True where a collator's `input_ids` are no padding."""
    tokens: Any = padded.get("input_ids") if isinstance(padded, Mapping) else None
    if not torch.is_tensor(tokens) or tokens.ndim != 2 or len(tokens) != len(items):
        raise _cannot('the collator does not give one sequence of "input_ids" for each row')
    if (mask := padded.get("attention_mask")) is not None and mask.shape == tokens.shape:
        return torch.as_tensor(mask).bool()
    if mask is not None or not all(isinstance(x, Mapping) and "input_ids" in x for x in items):
        raise _cannot('the collator gives no "attention_mask" that shows its padding')
    lengths = torch.tensor([len(item["input_ids"]) for item in items])
    return torch.arange(tokens.shape[1]) < lengths[:, None]


def join_rows(padded: Mapping[str, Any], real: torch.Tensor, pad_to: int | None) -> dict[str, Any]:
    pack: dict[str, Any] = {"position_ids": (real.cumsum(1) - 1)[real][None]}
    for name, value in padded.items():
        if not torch.is_tensor(value) or value.ndim == 0:
            pack[name] = value
        elif value.shape[:2] == real.shape:
            pack[name] = value[real][None]
        elif not name.startswith("cu_seq_lens"):
            raise _cannot(f"the collator's {name!r} has no value for each token")
    pack.pop("attention_mask", None)
    pack["seq_idx"] = torch.arange(len(real), dtype=torch.int32)[:, None].expand_as(real)[real][
        None
    ]
    if pad_to is not None:
        pack = _padded_to(pad_to, pack, len(real))
    positions = pack["position_ids"][0]
    starts = [0, *restarts(positions)]
    if "labels" in pack:
        pack["labels"][0, starts] = IGNORED
    ends = torch.tensor([*starts, len(positions)], dtype=torch.int32)
    longest = int(ends.diff().max())
    if pad_to is not None:  # Sequences of no tokens fill the room.
        room = pad_to // _SHORTEST_MEAN + 2
        ends, longest = pad(ends, (0, -len(ends) % room), value=pad_to), pad_to
    boundaries = {"cu_seq_lens_q": ends, "cu_seq_lens_k": ends}
    return (
        pack | boundaries | {"max_length_q": longest, "max_length_k": longest, "use_cache": False}
    )


def _padded_to(size: int, pack: dict[str, Any], rows: int) -> dict[str, Any]:
    positions = pack["position_ids"]
    if (lacking := size - positions.shape[1]) < 0:
        raise InvalidArgumentError(
            f"a pack has {positions.shape[1]} tokens, above pad_to={size}; give the sampler "
            f"max_tokens={size}, and each row's length as it is once collated"
        )
    fill = {"labels": IGNORED, "shift_labels": IGNORED, "seq_idx": rows}
    longer = {
        name: pad(value, [0, 0] * (value.ndim - 2) + [0, lacking], value=fill.get(name, 0))
        for name, value in pack.items()
        if torch.is_tensor(value) and value.ndim >= 2
    }
    # Padding is further sequences, none longer than the model is known to take.
    longer["position_ids"][0, size - lacking :] = torch.arange(lacking) % (positions.max() + 1)
    return pack | longer


def _padded(items: list[Any]) -> dict[str, Any]:
    def column(name: str, fill: int) -> torch.Tensor:
        rows = [torch.as_tensor(item.get(name, item["input_ids"])) for item in items]
        return pad_sequence(rows, batch_first=True, padding_value=fill)

    return {"input_ids": column("input_ids", 0), "labels": column("labels", IGNORED)}


def _cannot(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"these rows cannot be packed, since {cause}; pack=True is for causal language models, so "
        "leave it out and use max_tokens"
    )
