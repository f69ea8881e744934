"""Keeps the sampler's state in trainer_state.json, so that a checkpoint has both or neither."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from transformers.trainer_utils import get_last_checkpoint

from varibatch._errors import InvalidArgumentError, PlanChangedError
from varibatch.torch._run import Run

_KEY = "varibatch"
_OR_GO_ON = "or give attach allow_plan_change=True to go on with different batches"


def record(run: Run, state: Any) -> None:
    """At every step, so it does not wait for the sampler's reports. A save does."""
    size = run.plan.options["batch_size"]
    state.stateful_callbacks[_KEY] = run.state(wait=False) | {"batch_size": size}


def find(trainer: Any, checkpoint: Any) -> Path | None:
    """The folder that `resume_from_checkpoint` means. If there is none, the trainer says so."""
    if checkpoint is True:
        checkpoint = get_last_checkpoint(trainer.args.output_dir)
    return Path(os.fspath(checkpoint)) if checkpoint else None


def resume(run: Run, folder: Path, allow_plan_change: bool) -> None:
    try:
        state = json.loads((folder / "trainer_state.json").read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(
            f"{folder} is no whole checkpoint ({error}); resume from another"
        ) from None
    saved, step = (state.get("stateful_callbacks") or {}).get(_KEY), state["global_step"]
    # A trainer that is not attached copies the state of an earlier step from one that was.
    if saved is None or saved.get("step") != step:
        if not allow_plan_change:
            raise PlanChangedError(
                f"{folder} was saved without attach, so its epoch would go on in another order; "
                f"resume without attach, {_OR_GO_ON}",
                "PLAN_CHANGED",
            )
        run.set_step(step)
        return
    size = run.plan.options["batch_size"]
    if saved.get("batch_size", size) != size and not allow_plan_change:
        raise PlanChangedError(
            f"{folder} has steps of {saved['batch_size']} rows, but per_device_train_batch_size "
            f"times gradient_accumulation_steps times the ranks is now {size}; keep that product, "
            f"{_OR_GO_ON}",
            "PLAN_CHANGED",
        )
    run.load(saved)
