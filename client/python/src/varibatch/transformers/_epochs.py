"""How long a run is. Trainer divides its step by today's epoch, which a new plan makes wrong."""

from __future__ import annotations

import math
from typing import Any

from varibatch._results import Plan
from varibatch.torch._run import Run
from varibatch.transformers._data.mixture import has_fractions, in_steps


def step_at(fraction: float, args: Any, steps_per_epoch: int, epoch_offset: int) -> int:
    """The step at which so much of the run is done."""
    if args.max_steps > 0:
        return math.ceil(fraction * int(args.max_steps))
    steps: int = math.ceil(args.num_train_epochs * steps_per_epoch)
    return math.ceil(fraction * steps) - epoch_offset


def place_schedule(run: Run, args: Any, mix: Any, epoch_offset: int = 0) -> None:
    """Turns fractions of the run into steps. An epoch's length does not depend on them."""
    if has_fractions(mix):
        steps = run.plan.steps_per_epoch
        run.change_mix(in_steps(mix, lambda share: step_at(share, args, steps, epoch_offset)))


def true_length(values: tuple[Any, ...], run: Run, args: Any) -> tuple[Any, ...]:
    """Trainer's initial values, of which the first is its epochs and the last its steps."""
    plan = run.plan
    if not plan.epoch_offset:
        return values
    steps = step_at(1, args, plan.steps_per_epoch, plan.epoch_offset)
    # The steps end the run. Trainer may cut the first epoch in two, so it needs passes to spare.
    passes = steps // plan.steps_per_epoch + 3 if run.step < steps else 0
    return passes, *values[1:-1], steps


def correct_state(state: Any, plan: Plan) -> None:
    if plan.epoch_offset:
        state.epoch = (state.global_step + plan.epoch_offset) / plan.steps_per_epoch
        state.num_train_epochs = plan.epoch_of(state.max_steps - 1) + 1
