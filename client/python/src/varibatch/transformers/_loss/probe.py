"""Measures how a trainer's loss adds up over rows.

If it is a mean over some unit, then beside another row, a row's gradient is what it was alone times
its share of the pair's units. So pairs show the unit, and where each row is in the outputs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch.torch._untouched import seeded
from varibatch.transformers._data.collation import Collated, tensors_of
from varibatch.transformers._data.lengths import sample_of
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._loss.layouts import SUM, Layout, counted, units_of
from varibatch.transformers._loss.sites import Site
from varibatch.transformers._loss.trials import Trial, Trials, forgetting_activations, trials_of
from varibatch.transformers._ranks import gather

_SAMPLED_ROWS = 32
_MOST_CLASSES = 6
_TOLERANCE, _HALF_TOLERANCE = 0.005, 0.05


class Rule(NamedTuple):
    unit: str | None = None
    """What the loss is a mean over, or SUM. If None, `fault` says why there is no such thing."""
    fault: str = ""
    layout: Layout | None = None
    """None unless each row's gradient is its own, apart from a factor."""
    watched: tuple[Site, ...] = ()
    """Where signals are read."""
    weighed: tuple[Site, ...] = ()
    """Where weights are applied. If nowhere, each row needs a pass of its own."""


class _Reading(NamedTuple):
    """Of two rows, together and alone."""

    ratios: Mapping[Layout, Sequence[float]]
    counts: Mapping[str, Sequence[float]]
    losses: Sequence[float]
    pair_loss: float

    def shares(self, unit: str) -> list[float]:
        if unit == SUM:
            return [1, 1]
        return [count / max(sum(self.counts[unit]), 1) for count in self.counts[unit]]

    def error(self, layout: Layout, unit: str) -> float:
        """Of the gradients, or half that of the loss, which also has any auxiliary terms."""
        shares = self.shares(unit)
        errors = [_gap(*each) for each in zip(self.ratios[layout], shares)]
        terms = np.multiply(shares, self.losses)
        return max(*errors, abs(terms.sum() - self.pair_loss) / (2 * np.abs(terms).sum() + 1e-2))


def measure_rule(trainer: Any, data: TrainingData, earlier_unit: str | None = None) -> Rule:
    """Every rank calls it, and gets the same answer. A resumed run keeps a unit that still fits."""
    rule = Rule()
    with trials_of(trainer) as trials, forgetting_activations(trainer.model):
        # A collator may mask at random, or a model heed padding. A pair's slices escape both.
        for slices in False, True:
            try:
                found = _measure(trials, _pairs(trainer, data, slices), earlier_unit)
            except Exception as error:
                found = Rule(fault=f"it failed on one or two rows with {error!r:.200}")
            found = gather(found)[0]
            if found.unit is not None:
                return found
            rule = found if not slices or (found.layout and not rule.layout) else rule
    return rule


def _measure(trials: Trials, pairs: Iterator[list[Collated]], earlier_unit: str | None) -> Rule:
    readings, watched, weighed = [], None, None
    for pair, *rows in pairs:
        if watched is None:
            trials.remove_noise(pair)
        both = trials.run(pair)
        if watched is None:
            watched = (frontiers := trials.frontiers(both))[0]
            weighed = next((each for each in frontiers if each.is_whole), None)
        together, pair_loss = both.lengths(watched.sites), both.loss.item()
        del both
        if pair.padded is not None and together:
            change = _change(trials.run(pair.padded), watched.sites, together, pair_loss)
            if not change <= _tolerance(trials):
                return Rule(fault="it differs between padded and packed rows")
        alone, losses = [], []
        for trial in map(trials.run, rows):
            alone.append(next(iter(trial.lengths(watched.sites).values()), [math.nan])[0])
            losses.append(trial.loss.item())
        if not together:
            return Rule(fault="none of the model's outputs has a place for each row")
        if not any(alone) and any(map(any, together.values())):
            return Rule(fault="a row's loss depends on the other rows of its micro-batch")
        if all(0 < length < math.inf for length in alone):
            ratios = {k: np.divide(lengths, alone).tolist() for k, lengths in together.items()}
            counts = {u: [int(counted(u, x).sum()) for x in rows] for u in units_of(pair)}
            readings.append(_Reading(ratios, counts, losses, pair_loss))
    if watched is None or not readings:
        return Rule(fault="no two of the sampled rows had a gradient")
    rule = _judge(readings, _tolerance(trials), earlier_unit)
    return rule._replace(watched=watched.sites, weighed=weighed.sites if weighed else ())


def _tolerance(trials: Trials) -> float:
    is_rough = trials.is_half or torch.get_float32_matmul_precision() != "highest"
    return _HALF_TOLERANCE if is_rough else _TOLERANCE


def _change(
    padded: Trial, sites: Sequence[Site], packed: Mapping[Layout, Sequence[float]], loss: float
) -> float:
    """How far packing moves the rows' gradients or their loss, as a share."""
    lengths = padded.lengths(sites).get(Layout.TOGETHER, [math.nan] * 2)
    pairs = zip([*packed[Layout.JOINED], loss], [*lengths, padded.loss.item()])
    return max(0 if found == expected else _gap(found, expected) for found, expected in pairs)


def _judge(readings: Sequence[_Reading], tolerance: float, earlier_unit: str | None) -> Rule:
    layouts = [each for each in Layout if all(each in reading.ratios for reading in readings)]
    errors = {
        (unit, layout): max(reading.error(layout, unit) for reading in readings)
        for unit in (*readings[0].counts, SUM)
        for layout in layouts
    }
    # Where rounding hides the difference, the likelier unit wins.
    near = min(tolerance, 2 * min(errors.values(), default=0) + 1e-5)
    fitting = [key for key in errors if key[0] == earlier_unit and errors[key] <= 3 * tolerance]
    fitting = sorted(fitting, key=errors.__getitem__) or [k for k in errors if errors[k] <= near]
    if fitting:
        return Rule(fitting[0][0], layout=fitting[0][1])
    gaps = {each: max(_gap(sum(r.ratios[each]), 1) for r in readings) for each in layouts}
    if min(gaps.values(), default=math.inf) <= tolerance:
        fault = "it is no plain mean over rows or labels, as with class weights or a further term"
        return Rule(fault=fault, layout=min(gaps, key=gaps.__getitem__))
    return Rule(fault="a row's loss depends on the other rows of its micro-batch")


def _gap(found: float, expected: float) -> float:
    gap = abs(found / expected - 1) if expected else math.inf
    return gap if math.isfinite(gap) else math.inf


def _pairs(trainer: Any, data: TrainingData, slices: bool) -> Iterator[list[Collated]]:
    """Each pair, and its two rows alone. The two differ in what a loss might count."""

    def collate(*rows: int) -> Collated:
        with seeded(*rows):
            return data.collation(rows)

    sample = sample_of(data.drawable, _SAMPLED_ROWS)
    if data.upload.labels is not None:
        sample += _of_each_class(data.drawable, np.asarray(data.upload.labels)[data.drawable])
    alone = {row: collate(row) for row in sample}
    sizes = {row: data.ruler(part) for row, part in alone.items()}
    units = units_of(next(iter(alone.values())))
    counts = {
        row: [int(counted(unit, part).sum()) for unit in units] for row, part in alone.items()
    }
    rows = sorted(alone, key=sizes.__getitem__)
    rows = [row for row in rows if all(counts[row])] or rows
    limit = data.options.get("max_tokens") or trainer.args.train_batch_size * sizes[rows[-1]]
    rows = rows[:2] + [row for row in rows[2:] if 2 * sizes[row] <= limit]
    pairs = [(rows[0], rows[len(rows) // 2])]
    for place in range(len(units)):
        in_order = sorted(rows, key=lambda row: counts[row][place])
        pairs.append((in_order[0], in_order[-1]))
    classes = _of_each_class(np.array(rows), [_class_of(alone[row]) for row in rows])
    for pair in dict.fromkeys(pairs + list(zip(classes, classes[1:]))):
        both = collate(*pair)
        yield [
            both,
            *(_slice(both, at, data) if slices else alone[row] for at, row in enumerate(pair)),
        ]


def _of_each_class(rows: NDArray[Any], classes: Any) -> list[int]:
    """A row of the rarest classes, which have the largest weights if any has, and the commonest."""
    _, first, counts = np.unique(classes, return_index=True, return_counts=True)
    found = rows[first[np.argsort(counts, kind="stable")]].tolist()
    return list(dict.fromkeys(found[: _MOST_CLASSES - 1] + found[-1:]))


def _class_of(row: Collated) -> str:
    tensors = tensors_of(row.inputs).items()
    return str([x.item() for name, x in tensors if "label" in name and x.numel() == 1])


def _slice(pair: Collated, row: int, data: TrainingData) -> Collated:
    if pair.padded is not None and data.collation.joining is not None:
        own = _slice(pair.padded, row, data)
        return data.collation.joining(own, own.inputs["attention_mask"].bool())

    def cut(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: cut(each) for name, each in value.items()}
        is_by_row = isinstance(value, list) or (torch.is_tensor(value) and value.ndim)
        return value[row::2] if is_by_row and len(value) % 2 == 0 else value

    return Collated(cut(pair.inputs), 1)
