"""Turns a batch's rewards into a report."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._arrays import to_numbers, to_rows
from varibatch._errors import InvalidArgumentError
from varibatch._spec import build
from varibatch.v1 import curriculum_pb2 as pb


def make_report(step: int, indices: Any, rewards: Any) -> pb.ReportRewardsRequest:
    rows, groups = to_rows(indices, "the batch's indices"), _groups(rewards)
    if len(groups) != len(rows):
        raise InvalidArgumentError(
            f"rewards have {len(groups)} rows, and the batch has {len(rows)} prompts; give a row "
            "for each prompt, and a column for each rollout"
        )
    report = build(pb.ReportRewardsRequest, step=step)
    report.rows.extend(rows)
    report.rollouts.extend(map(len, groups))
    report.rewards.extend(np.concatenate(groups).tolist())
    return report


def check_repeats(report: pb.ReportRewardsRequest, kept: pb.StepRewards) -> None:
    """The server may have forgotten a step that is long past."""
    places = {row: place for place, row in enumerate(kept.rows)}
    groups = np.split(np.array(report.rewards), np.cumsum(report.rollouts)[:-1])
    for row, group in zip(report.rows, groups):
        place, finite = places.get(row), group[np.isfinite(group)]
        if place is not None and len(finite) == kept.rollouts[place]:
            scale = np.abs(finite).max(initial=0) or 1.0
            given = [(finite / scale).mean(), (finite / scale).std()] if len(finite) else [0, 0]
            if np.allclose(given, [kept.means[place] / scale, kept.spreads[place] / scale]):
                continue
        raise InvalidArgumentError(
            f"step {report.step} has been reported with other prompts or rewards, which stand; "
            "report each batch once, with all its rollouts"
        )


def _groups(rewards: Any) -> Any:
    if isinstance(rewards, (list, tuple)):
        groups = [_numbers(group, 1) for group in rewards]
        return [group if len(group) else np.array([np.nan]) for group in groups]
    return _numbers(rewards, 2)


def _numbers(values: Any, dimensions: int) -> NDArray[np.float64]:
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(values.mask, np.nan, values.data)
    array = to_numbers(values, "rewards", "<f8")
    if array.ndim != dimensions or (dimensions == 2 and array.shape[1] == 0):
        shape = f"rewards have shape {array.shape}"
        raise InvalidArgumentError(
            f"{shape if dimensions == 2 else f'the {shape} for one prompt'}; give a row for each "
            "prompt and a column for each rollout, as rewards.reshape(len(batch.indices), -1) does"
        )
    return array
