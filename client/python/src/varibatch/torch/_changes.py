"""Says how a checkpoint's plan differs from today's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from varibatch._results import Plan

# They cut a step, and leave its rows as they are.
NOT_IN_PLAN_ID = "micro_batches", "max_tokens", "align_parts", "pack", "attention_length"


def describe_plan(plan: Plan) -> dict[str, Any]:
    options = {name: value for name, value in plan.options.items() if name not in NOT_IN_PLAN_ID}
    if isinstance(options.get("mix"), list):  # As JSON would give it back.
        options["mix"] = [list(phase) for phase in options["mix"]]
    return {"content_id": plan.content_id, "rows": plan.rows, "options": options}


def what_changed(saved: Mapping[str, Any] | None, plan: Plan) -> str:
    """Completes "it was saved with"."""
    if saved is None:
        return "other data, other options or another global batch size"
    changes, then, now = [], saved["options"], describe_plan(plan)["options"]
    if saved["content_id"] != plan.content_id:
        rows = f" ({saved['rows']} rows, now {plan.rows})" if saved["rows"] != plan.rows else ""
        changes.append(f"other data{rows}")
    names = sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))
    if listed := [f"{name}={then.get(name)!r:.80}, now {now.get(name)!r:.80}" for name in names]:
        changes.append(f"other options ({'; '.join(listed)})")
    return " and ".join(changes) or "other rows=, or other weights of its target"
