"""Gives a step that is sorted by length the loss that it would have as one micro-batch.

A model's loss is a mean over its labels. Part p holds the share s of the step's labels, and the
trainer counts n of them in all. Some models divide their sum by the `num_items_in_batch` that they
are given, and others accept it and take their own mean. Given s·n, both return the part's mean, and
s times that is the part's term in the step's mean.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import PreTrainedModel, Trainer

from varibatch._errors import InvalidArgumentError
from varibatch.torch._run import Run
from varibatch.transformers._loader import Part

IGNORED = -100


class StepLoss:
    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._shares: list[float] = []  # By part. Empty if the loss needs none.
        self._has_warned = False
        self._parts = self._ranks = 1
        self._items: Any = None
        if hasattr(getattr(trainer.model, "config", None), "ctc_loss_reduction"):
            raise InvalidArgumentError(
                "a CTC loss is no mean over labels, so sorting by length could change it; leave "
                "length out"
            )

    @property
    def is_needed(self) -> bool:
        return bool(self._shares)

    def begin_step(self, parts: Sequence[Part], items: Any) -> None:
        trainer = self._trainer
        self._shares.clear()
        # These two promise a loss that is already divided by the whole step's count.
        if trainer.compute_loss_func or getattr(trainer, "loss_is_scaled_for_ga", None):
            if items is None and len({part.rows for part in parts}) > 1:
                raise InvalidArgumentError(
                    "this custom loss gets no num_items_in_batch, so it cannot weigh the unequal "
                    'micro-batches of max_tokens; collate "labels", or leave max_tokens out'
                )
            return
        counts = self._count_labels(parts)
        total = sum(counts)
        self._ranks = trainer.args.world_size if trainer.args.average_tokens_across_devices else 1
        if self._ranks > 1:
            own = torch.tensor([total], device=trainer.args.device)
            total = int(trainer.accelerator.gather(own).sum())
        self._shares.extend(count / max(total, 1) for count in counts)
        self._parts, self._items = len(parts), items

    def compute_loss(
        self, run: Run, number: int, compute: Any, model: Any, inputs: Any, keywords: Any
    ) -> Any:
        if not self._shares:
            return compute(**keywords)
        share, args = self._shares[number], self._trainer.args
        if keywords.get("num_items_in_batch") is not None and share > 0:
            keywords["num_items_in_batch"] = keywords["num_items_in_batch"].float() * share
        # With this flag Trainer's compute_loss multiplies by the ranks, and a subclass's may not.
        averages, args.average_tokens_across_devices = args.average_tokens_across_devices, False
        try:
            result = compute(**keywords)
        finally:
            args.average_tokens_across_devices = averages
        if isinstance(result, tuple):
            return self._weigh(result[0], share), *result[1:]
        return self._weigh(result, share)

    def _weigh(self, loss: Any, share: float) -> Any:
        if share == 0:
            return loss.nan_to_num() * 0  # A mean of no labels. The ranks still need its backward.
        is_divided = is_divided_by_parts(self._trainer, self._items)
        # Undoes the mean over ranks, and the one that training_step may take over parts.
        return loss * (share * self._ranks * (self._parts if is_divided else 1))

    def _count_labels(self, parts: Sequence[Part]) -> list[int]:
        batches = [part.inputs for part in parts]
        name = "shift_labels" if "shift_labels" in batches[0] else "labels"
        first = batches[0].get(name)
        if not torch.is_tensor(first) or first.is_floating_point():
            if first is None:
                self._warn_if_unknown("rows")
            return [part.rows for part in parts]
        if first.numel() > parts[0].rows:
            self._warn_if_unknown("labelled tokens")
        start = int(name == "labels" and predicts_next_token(self._trainer, batches))
        return [int(batch[name][..., start:].ne(IGNORED).sum()) for batch in batches]

    def _warn_if_unknown(self, unit: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        is_known = not has_own_loss(self._trainer)
        if not (is_known and isinstance(inner_model(self._trainer), PreTrainedModel)):
            warnings.warn(
                f"attach takes this custom loss for a mean over {unit}, and weighs micro-batches "
                "of unlike lengths by that; if it is not one, give attach length=None",
                stacklevel=2,
            )


def predicts_next_token(trainer: Any, batches: Sequence[Mapping[str, Any]]) -> bool:
    """Labels that copy the inputs are shifted by the model, so a row's first does not count."""
    model = inner_model(trainer)
    if getattr(getattr(model, "config", None), "is_encoder_decoder", False):
        return False
    if type(model).__name__.endswith(("ForMaskedLM", "ForTokenClassification")):
        return False
    for batch in batches:
        labels, tokens = batch["labels"], batch.get("input_ids")
        if tokens is None or tokens.shape != labels.shape:
            return False
        if not (labels.eq(tokens) | labels.eq(IGNORED)).all():
            return False
    return True


def has_own_loss(trainer: Any) -> bool:
    owners = [kind for kind in type(trainer).__mro__ if "compute_loss" in vars(kind)]
    return next(k for k in owners if not k.__module__.startswith("varibatch.")) is not Trainer


def inner_model(trainer: Any) -> Any:
    model = trainer.accelerator.unwrap_model(trainer.model)
    model = getattr(model, "_orig_mod", model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model  # PEFT


def is_divided_by_parts(trainer: Any, items: Any) -> bool:
    """Whether training_step divides what compute_loss returns by the number of micro-batches."""
    return getattr(trainer, "loss_is_scaled_for_ga", None) is False or not (
        trainer.model_accepts_loss_kwargs and items is not None
    )
