"""Keeps a run in its checkpoint's folder: its place in trainer_state.json, and its signals beside.

The trainer writes trainer_state.json last, so a checkpoint that has it has both.
"""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, get_last_checkpoint

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError, PlanChangedError
from varibatch.torch._run import Run
from varibatch.transformers import _first_form as first_form
from varibatch.transformers._data.mixture import has_fractions
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._epochs import place_schedule
from varibatch.transformers._ranks import failing_together, gather

_KEY = "varibatch"
_SIGNALS_FILE = "varibatch_signals.json"
_OR_GO_ON = "or give attach allow_plan_change=True to go on with different batches"


class Notes(NamedTuple):
    """What a checkpoint holds beside the run's own state."""

    loss_unit: str | None = None
    """What the loss was found to be a mean over."""
    passes: Mapping[str, float] | None = None
    """By source, under all the run's plans."""


def record(run: Run, state: Any, notes: Notes) -> None:
    own = {"batch_size": run.plan.options["batch_size"], "epoch_offset": run.plan.epoch_offset}
    state.stateful_callbacks[_KEY] = run.state(with_signals=False) | own | notes._asdict()


def being_saved(trainer: Any, folder: Any) -> Path | None:
    """The folder that save_model was given, if it is that of this step's checkpoint."""
    name = f"{PREFIX_CHECKPOINT_DIR}-{trainer.state.global_step}"
    return Path(folder) if folder is not None and Path(folder).name == name else None


def save_signals(run: Run, trainer: Any, output_dir: Any) -> None:
    """Every rank calls it, whenever the trainer saves its model."""
    if (folder := being_saved(trainer, output_dir)) is None:
        return
    with failing_together():
        run.flush()
    with failing_together():
        if trainer.args.should_save and (feedback := run.state().get("feedback")):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _SIGNALS_FILE).write_text(json.dumps(feedback), encoding="utf-8")


def find(trainer: Any, checkpoint: Any) -> Path | None:
    """The folder that `resume_from_checkpoint` means. If there is none, the trainer says so."""
    if checkpoint is True:
        checkpoint = get_last_checkpoint(trainer.args.output_dir)
    return Path(os.fspath(checkpoint)) if checkpoint else None


def resume(
    run: Run, folder: Path, trainer: Any, data: TrainingData, client: Client, may_change: bool
) -> Notes:
    """Every rank calls it."""
    # What the server has under the old name may be from beyond this checkpoint.
    job = gather(uuid.uuid4().hex)[0]
    with failing_together():
        state = _read(folder, "trainer_state.json")
        saved, step = (state.get("stateful_callbacks") or {}).get(_KEY), state["global_step"]
        # A trainer that is not attached copies the state of an earlier step from one that was.
        if saved is None or saved.get("step") != step:
            if not may_change:
                raise PlanChangedError(
                    f"{folder} was saved without attach, so its epoch would go on in another "
                    f"order; resume without attach, {_OR_GO_ON}",
                    "PLAN_CHANGED",
                )
            run.set_step(step)
            return Notes()
        size = run.plan.options["batch_size"]
        if saved.get("batch_size", size) != size and not may_change:
            raise PlanChangedError(
                f"{folder} has steps of {saved['batch_size']} rows, but per_device_train_batch_size"
                f" times gradient_accumulation_steps times the ranks is now {size}; keep that "
                f"product, {_OR_GO_ON}",
                "PLAN_CHANGED",
            )
        if saved.get("version") == first_form.VERSION:
            saved = first_form.upgraded(saved, folder, run, trainer, data, client, may_change)
        elif "feedback" in saved:
            saved["feedback"] = _read(folder, _SIGNALS_FILE)
        if "feedback" in saved:
            saved["feedback"]["job"] = job
        mix, offset = data.options.get("mix"), saved.get("epoch_offset", 0)
        place_schedule(run, trainer.args, mix, offset)
        run.load(saved)
        if has_fractions(mix) and run.plan.epoch_offset != offset:
            place_schedule(run, trainer.args, mix, run.plan.epoch_offset)
            run.load(saved)
        return Notes(saved.get("loss_unit"), saved.get("passes"))


def _read(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(
            f"{folder} is no whole checkpoint ({error}); resume from another"
        ) from None
