"""Checks that a DataLoader can deliver what a plan promises."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._results import Plan
from varibatch._streams.stream import Batch
from varibatch.torch._weighted import Indices, Weighted

_UNWEIGHTED_FOCUS = (
    "focus draws some rows more often, and its weights, which undo that, do not reach the loss; "
    "wrap the dataset in varibatch.torch.Weighted, or without a loader use each list's weights"
)


def check_weighed(trained_on: Batch | None) -> None:
    if trained_on is not None and Indices.is_unweighed(trained_on):
        raise InvalidArgumentError(_UNWEIGHTED_FOCUS)


def is_in_order(loader: DataLoader[Any]) -> bool:
    return loader.num_workers < 2 or bool(getattr(loader, "in_order", True))


def check_dataset(loader: DataLoader[Any], plan: Plan) -> None:
    if fault := fault_of_dataset(loader, plan):
        raise InvalidArgumentError(fault)


def fault_of_dataset(loader: DataLoader[Any], plan: Plan) -> str:
    """Empty if it has none."""
    dataset = loader.dataset
    if isinstance(dataset, Sized) and len(dataset) != plan.rows:
        return (
            f"the DataLoader's dataset has {len(dataset)} items but the server's has {plan.rows} "
            "rows; upload one row of features for each item, in the same order"
        )
    if isinstance(dataset, Weighted):
        return ""
    if plan.options.get("focus"):
        return _UNWEIGHTED_FOCUS
    remedy = "wrap the dataset in varibatch.torch.Weighted"
    if plan.options.get("pack"):
        return f"pack gives unequal numbers of rows, whose weights must reach the loss; {remedy}"
    if "max_tokens" in plan.options and plan.micro_batches > 1:
        return f"max_tokens gives unequal parts, whose weights must reach the loss; {remedy}"
    if plan.options.get("weights", "none") != "none":
        return f"the batches' weights do not reach the loss; {remedy}"
    return ""
