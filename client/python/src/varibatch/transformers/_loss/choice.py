"""Decides, as training begins, what has to be done about a trainer's loss."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from varibatch._errors import InvalidArgumentError
from varibatch.torch._isolation import cannot_pack, fault_of_packing
from varibatch.torch._run import Run
from varibatch.transformers._data.lengths import sample_of
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._loader import Needs
from varibatch.transformers._loss.probe import Rule, measure_rule
from varibatch.transformers._loss.trials import trials_of
from varibatch.transformers._ranks import gather
from varibatch.transformers._refusals import is_sentence_trainer

_SAMPLED_ROWS = 16
_TESTED_TOKENS = 32


def choose_rule(
    trainer: Any, data: TrainingData, run: Run, needs: Needs, earlier_unit: str | None
) -> Rule | None:
    """None if the trainer's own way to add up its micro-batches stays right."""
    lists, packs = run.parts * run.place.world_size, bool(data.options.get("pack"))
    # Sentence Transformers' parts are equal, and it sorts only when it is asked to.
    is_sorted = "length" in data.options and lists > 1 and not is_sentence_trainer(trainer)
    if not is_sorted and not data.is_weighted and not packs:
        return None
    if packs and (fault := _fault_of_packing(trainer, data)):
        if data.given.get("pack"):
            raise cannot_pack(fault)
        rule = Rule(fault=f"the collator joins rows, and with this model {fault}")
    else:
        rule = measure_rule(trainer, data, earlier_unit)
    needs.rows_alone = data.is_weighted and not rule.weighed
    if rule.unit is not None:
        return rule
    if data.given.get("pack"):
        raise InvalidArgumentError(
            f"packing would change this loss, since {rule.fault}; leave pack out"
        )
    if packs:
        data.options["pack"] = data.options["attention_length"] = None
        run.stop_packing()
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
    if (needs.unsorted_parts or packs) and trainer.is_world_process_zero():
        warnings.warn(
            "attach keeps the trainer's own equal micro-batches and does not sort them by length. "
            f"Sorting would change this loss, since {rule.fault}. To hear no more of it, give "
            "attach length=None",
            stacklevel=2,
        )
    return rule if data.is_weighted else None


def _fault_of_packing(trainer: Any, data: TrainingData) -> str:
    """Through the trainer's own compute_loss, which may add a mask or a cache."""
    with trials_of(trainer) as trials:
        items = data.collation.fetch(sample_of(data.drawable, _SAMPLED_ROWS))
        items.sort(key=lambda item: data.ruler(data.collation.collate([item])))
        # Rows of a token or two might be too short to reach each other.
        middle = len(items) // 4
        pack = data.collation.collate(list(map(_shortened, items[middle : middle + 2])))
        trainer.model.eval().training = True
        first_row = pack.spans[0] if pack.spans else 0
        return gather(fault_of_packing(trainer.model, lambda: trials.run(pack), first_row))[0]


def _shortened(item: Any) -> Any:
    """The test keeps every layer's activations, so it takes only a row's start where it can."""
    if not isinstance(item, Mapping) or "input_ids" not in item:
        return item
    lists = {k: v for k, v in item.items() if isinstance(v, list) or getattr(v, "shape", None)}
    if any(len(each) != len(item["input_ids"]) for each in lists.values()):
        return item
    return {**item, **{name: each[:_TESTED_TOKENS] for name, each in lists.items()}}
