"""Adds to a trainer's logs each source's share of what was trained on, and its passes."""

from __future__ import annotations

import dataclasses
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch.torch._run import Run
from varibatch.transformers._data.training_data import LABEL, TrainingData
from varibatch.transformers._loader import Part

_MOST_LOGGED = 32


class SourceLogs:
    """Of a mixture's largest sources.

    Args:
        passes: What a checkpoint says of them, at the run's step.
    """

    def __init__(self, data: TrainingData, run: Run, passes: Mapping[str, float] | None) -> None:
        options, attributes, plan = data.options, data.upload.attributes, run.plan
        largest = sorted(plan.sources, key=lambda name: -max(plan.sources[name].shares))
        self._plan = dataclasses.replace(
            plan, sources={name: plan.sources[name] for name in largest[:_MOST_LOGGED]}
        )
        own = self._plan.passes(run.step)
        self._earlier = {name: (passes or own).get(name, 0) - own[name] for name in own}
        mix_by = options["mix_by"]
        self._names = {str(n): text for text, n in data.columns.class_numbers(mix_by).items()}
        self._places = _places(data.upload.labels if mix_by == LABEL else attributes[mix_by], own)
        self._units: dict[str, NDArray[Any] | None] = {"share": None}
        if "mix_unit" in options:
            self._units["share"] = np.asarray(attributes[options["mix_unit"]])
        elif "length" in options:
            self._units["token_share"] = np.asarray(attributes[options["length"]])
        # By unit and source. The last column is for the sources that are not logged.
        self._own, self._since_entry, self._in_run = np.zeros((3, len(self._units), len(own) + 1))

    def passes(self, step: int) -> dict[str, float]:
        return {name: own + self._earlier[name] for name, own in self._plan.passes(step).items()}

    def describe(self, steps: int) -> str:
        passes = (f"{self._names.get(x, x)!r:.40} {n:.2f}" for x, n in self.passes(steps).items())
        return f"The passes over each source will be: {', '.join(passes)}."

    def count_step(self, parts: Sequence[Part]) -> None:
        for rows in (part.batch.indices for part in parts):
            for totals, sizes in zip(self._own, self._units.values()):
                np.add.at(totals, self._places[rows], 1 if sizes is None else sizes[rows])

    def end_step(self, state: Any, accelerator: Any) -> None:
        """Every rank calls it. They add up their counts at the steps that may have an entry."""
        step = state.global_step
        is_logged = state.logging_steps >= 1 and step % state.logging_steps == 0
        if is_logged or step in (1, state.max_steps) or not self._plan.is_within_epoch(step):
            own = torch.tensor(self._own, dtype=torch.float32, device=accelerator.device)
            counts = accelerator.reduce(own, "sum").cpu().numpy()
            self._since_entry += counts
            self._in_run += counts
            self._own[:] = 0

    def figures_for(self, logs: Mapping[str, Any], step: int) -> dict[str, float]:
        if "loss" in logs:
            prefix, counts = "varibatch_", self._since_entry.copy()
            self._since_entry[:] = 0
        elif "train_runtime" in logs:
            prefix, counts = "train_varibatch_", self._in_run
        else:
            return {}
        columns = {unit: row / row.sum() for unit, row in zip(self._units, counts) if row.any()}
        columns["passes"] = np.array(list(self.passes(step).values()))
        return {
            f"{prefix}{unit}/{key}": round(float(value), 4)
            for unit, values in columns.items()
            for key, value in zip(self._keys(), values)
        }

    def _keys(self) -> list[str]:
        """Trackers make paths of these, and refuse some characters."""
        keys: list[str] = []
        for name in self._plan.sources:
            key = re.sub(r"[^\w-]", "_", self._names.get(name, name))[:60]
            keys.append(f"{key}_{len(keys)}" if key in keys else key)
        return keys


def _places(sources: Sequence[Any], logged: Mapping[str, Any]) -> NDArray[Any]:
    """Each row's place among the logged sources, which are spelled as the server spells them."""
    numbers = {name: place for place, name in enumerate(logged)}
    spelled = {
        x: unicodedata.normalize("NFC", x) if isinstance(x, str) else str(int(x or 0))
        for x in set(sources)
    }
    places = {source: numbers.get(name, len(numbers)) for source, name in spelled.items()}
    return np.fromiter(map(places.__getitem__, sources), np.int8, len(sources))
