"""Gives each row's loss its weight under focus, and watches the logits.

A model averages its rows itself, so the cross-entropy is computed here from its logits. The first
micro-batch checks that the model's own loss is that and nothing more.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from varibatch._errors import InvalidArgumentError
from varibatch.torch._run import Run
from varibatch.transformers._loader import Part
from varibatch.transformers._loss import (
    IGNORED,
    has_own_loss,
    inner_model,
    is_divided_by_parts,
    predicts_next_token,
)


def _refuse(cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"focus's weights cannot reach the loss, since {cause}; leave focus out, or write the loop "
        "with varibatch.torch.Weighted"
    )


class FocusLoss:
    is_needed = True

    def __init__(self, trainer: Any) -> None:
        if has_own_loss(trainer) or trainer.compute_loss_func:
            raise _refuse("this trainer has a loss of its own")
        self._trainer = trainer
        self._is_checked = self._shifts = False
        self._divisor = self._factor = 1.0
        self._parts: Sequence[Part] = ()

    def begin_step(self, parts: Sequence[Part], items: Any) -> None:
        trainer, labels = self._trainer, [part.inputs.get("labels") for part in parts]
        if not torch.is_tensor(labels[0]) or labels[0].is_floating_point():
            raise _refuse('the collator gives no "labels" that are classes or tokens')
        self._shifts = predicts_next_token(trainer, [part.inputs for part in parts])
        if labels[0].numel() == parts[0].rows:
            self._divisor = sum(part.rows for part in parts)
        else:
            self._divisor = self._mean_over_ranks(
                sum(
                    float(
                        each[:, int(self._shifts) :].ne(IGNORED).sum(1).float().cpu()
                        @ _in_step(part, parts)
                    )
                    for each, part in zip(labels, parts)
                )
            )
        self._parts = parts
        self._factor = len(parts) if is_divided_by_parts(trainer, items) else 1

    def compute_loss(
        self, run: Run, number: int, compute: Any, model: Any, inputs: Any, keywords: Any
    ) -> Any:
        part, labels = self._parts[number], inputs["labels"]
        # A decoder's inputs are made from the labels. Other models need not compute their loss.
        if self._is_checked and not getattr(
            getattr(inner_model(self._trainer), "config", None), "is_encoder_decoder", False
        ):
            inputs = {name: value for name, value in inputs.items() if name != "labels"}
        outputs = model(**inputs)
        if not hasattr(outputs, "get") or (logits := outputs.get("logits")) is None:
            raise _refuse('the model returns no "logits"')
        if self._shifts:
            labels = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=IGNORED)
        if logits.shape[:-1].numel() != labels.numel() or len(logits) != part.rows:
            raise _refuse("the logits are not one set for each label of each row")
        if not self._is_checked:
            self._check(outputs.get("loss"), logits.detach(), labels)
        losses = _cross_entropy(logits, labels, self._trainer.args.label_smoothing_factor)
        weights = _in_step(part, self._parts).to(losses.device, non_blocking=True)
        total = (losses * weights).sum()
        run.watch(logits)
        run.expect_backward(total, part.rows / _size_factor(part, self._parts))
        return total * (self._factor / max(self._divisor, 1e-9))

    def _check(self, own: Any, logits: torch.Tensor, labels: torch.Tensor) -> None:
        if count := int(labels.ne(IGNORED).sum()):
            mean = float(_cross_entropy(logits, labels, 0).sum()) / count
            # The model may compute its own in 16 bits.
            if own is None or not math.isclose(own.item(), mean, rel_tol=1e-2, abs_tol=1e-4):
                raise _refuse("the model's loss is not the mean cross-entropy of its logits")
            self._is_checked = True

    def _mean_over_ranks(self, count: float) -> float:
        args = self._trainer.args
        if args.world_size == 1 or not args.average_tokens_across_devices:
            return count
        return float(
            self._trainer.accelerator.gather(torch.tensor([count], device=args.device)).mean()
        )


def _size_factor(part: Part, parts: Sequence[Part]) -> float:
    """What a part's weights are multiplied by, because it is larger or smaller than the others."""
    return part.rows * len(parts) / sum(each.rows for each in parts)


def _in_step(part: Part, parts: Sequence[Part]) -> torch.Tensor:
    return part.weights / _size_factor(part, parts)


def _cross_entropy(logits: torch.Tensor, labels: torch.Tensor, smoothing: float) -> torch.Tensor:
    """Each row's sum."""
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, -2).float(), labels.flatten(), reduction="none", label_smoothing=smoothing
    )
    return losses.reshape(len(logits), -1).sum(1)
