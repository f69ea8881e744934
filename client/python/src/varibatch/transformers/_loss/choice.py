"""Decides, as training begins, what has to be done about a trainer's loss."""

from __future__ import annotations

import warnings
from typing import Any

from varibatch._errors import InvalidArgumentError
from varibatch.torch._run import Run
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._loader import Needs
from varibatch.transformers._loss.probe import Rule, measure_rule
from varibatch.transformers._refusals import is_sentence_trainer


def choose_rule(
    trainer: Any, data: TrainingData, run: Run, needs: Needs, earlier_unit: str | None
) -> Rule | None:
    """None if the trainer's own way to add up its micro-batches stays right."""
    lists = run.parts * run.place.world_size
    # Sentence Transformers' parts are equal, and it sorts only when it is asked to.
    is_sorted = "length" in data.options and lists > 1 and not is_sentence_trainer(trainer)
    if not is_sorted and not data.is_weighted:
        return None
    rule = measure_rule(trainer, data, earlier_unit)
    needs.rows_alone = data.is_weighted and not rule.weighed
    if rule.unit is not None:
        return rule
    if data.is_weighted and (rule.layout is None or needs.rows_alone):
        raise InvalidArgumentError(
            f"weights cannot reach this loss, since {rule.fault}; leave focus and weights out"
        )
    if is_sorted and "max_tokens" in data.options:
        raise InvalidArgumentError(
            f"the unequal micro-batches of max_tokens would change this loss, since {rule.fault}; "
            "leave max_tokens out"
        )
    # Micro-batches of one row are the same in any order.
    needs.unsorted_parts = is_sorted and lists < run.plan.options["batch_size"]
    if needs.unsorted_parts and trainer.is_world_process_zero():
        warnings.warn(
            "attach keeps the trainer's own equal micro-batches and does not sort them by length. "
            f"Sorting would change this loss, since {rule.fault}. To hear no more of it, give "
            "attach length=None",
            stacklevel=2,
        )
    return rule if data.is_weighted else None
