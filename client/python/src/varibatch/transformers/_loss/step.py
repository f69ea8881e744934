"""Gives a step the gradient that it would have as one micro-batch, with each row at its weight.

The trainer computes each part's loss as if that part were the whole step. The loss is then a mean
over the part's units, and its share of the step's units times that is its term in the step's mean.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Callable

import numpy as np
import torch
from accelerate.utils import send_to_device

from varibatch.torch._run import Run
from varibatch.transformers._loader import Part
from varibatch.transformers._loss.layouts import ROWS, SUM, Layout, counted, spread
from varibatch.transformers._loss.metrics import StepMetrics
from varibatch.transformers._loss.probe import Rule
from varibatch.transformers._loss.rows import RowGradients
from varibatch.transformers._loss.sites import Listener
from varibatch.transformers._loss.trials import as_whole_step

Compute = Callable[..., Any]
"""The trainer's compute_loss, which takes the inputs, and keywords that replace those given."""


class StepLoss:
    """Without a unit, parts are equal and unsorted, and the trainer adds them up as it likes."""

    def __init__(
        self, trainer: Any, run: Run, rule: Rule, accumulation: int, is_weighted: bool
    ) -> None:
        self._trainer, self._run, self._rule = trainer, run, rule
        self._accumulation = accumulation
        self._is_mean = rule.unit not in (None, SUM)
        self._rows: RowGradients | None = None
        if is_weighted and rule.layout is not None:
            watches = bool(run.plan.options.get("focus"))
            self._rows = RowGradients(trainer.model, rule, rule.layout, watches)
        self._parts: Sequence[Part] = ()

    def begin_step(self, parts: Sequence[Part]) -> None:
        args, unit = self._trainer.args, self._rule.unit or ROWS
        self._parts, self._metrics = parts, StepMetrics.of(self._trainer)
        own = self._count(parts, unit)
        ranks = self._trainer.accelerator.gather(own[None]) if args.world_size > 1 else own[None]
        table = ranks.cpu().numpy().astype(np.float64)
        # Without that flag the trainer takes a mean over labels within each rank.
        is_shared = args.average_tokens_across_devices or unit == ROWS
        pooled = table if is_shared else table[args.process_index][None]
        total, weighted_total = pooled[:, :, :2].sum((0, 1))
        self._counts = table[args.process_index, :, 0].tolist()
        self._shares = [count / max(total, 1) for count in self._counts]
        self._ranks = len(pooled)
        # Rows that are drawn more often may be longer, and a mean over labels must not shrink.
        self._lift = total / weighted_total if weighted_total else 1.0
        self._metric_counts = table[:, :, 2:].sum(0)

    @contextlib.contextmanager
    def training_on(self, number: int, items: Any) -> Iterator[Any]:
        """Around training_step. It yields what that should get as num_items_in_batch."""
        self._number = number
        with contextlib.ExitStack() as stack:
            if self._rule.unit is not None:
                # A sum has the scale that the trainer gives it with its own micro-batches.
                accumulation = 1 if self._is_mean else self._accumulation
                stack.enter_context(as_whole_step(self._trainer, accumulation))
            if self._is_mean and items is not None and self._shares[number]:
                items = items * self._shares[number]
            self._items = items
            yield items
        if self._rows is not None and (signals := self._rows.take_signals()) is not None:
            self._run.report(signals)
        if self._metrics is not None and number == len(self._parts) - 1:
            self._metrics.merge(self._metric_counts)

    def compute_loss(self, compute: Compute, inputs: Any) -> Any:
        part, share = self._parts[self._number], self._shares[self._number]
        with contextlib.ExitStack() as stack:
            if self._is_mean and not share and not part.alone:
                stack.enter_context(self._without_gradient())
            result = self._row_by_row(compute, part) if part.alone else self._whole(compute, inputs)
        return _times(result, share * self._ranks) if self._is_mean else result

    def close(self) -> None:
        if self._rows is not None:
            self._rows.listener.close()

    def _weights(self, part: Part) -> torch.Tensor:
        """Those of the step, without the factor for the part's size."""
        lists = self._run.parts * self._run.place.world_size
        even_rows = self._run.plan.options["batch_size"] / lists
        return torch.tensor(part.batch.weights * (even_rows / part.collated.rows))

    def _count(self, parts: Sequence[Part], unit: str) -> torch.Tensor:
        """For each part: its units, the same at their rows' weights, and the metrics' counts."""
        table = []
        for part in parts:
            units = counted(unit, part.collated)
            weighted = total = units.sum()
            if self._rows is not None and self._rule.layout and units.numel() > part.collated.rows:
                layout = Layout.TOGETHER if part.collated.padded else self._rule.layout
                rows = layout.rows_of(units.shape, part.collated.padded or part.collated)
                if rows is not None:
                    weighted = (units * spread(self._weights(part), rows, units)).sum()
            table += [
                total,
                weighted,
                *(StepMetrics.counts(part.collated) if self._metrics else ()),
            ]
        device = self._trainer.args.device
        values = [torch.as_tensor(each).to(device, torch.float32) for each in table]
        return torch.stack(values).reshape(len(parts), -1)

    @contextlib.contextmanager
    def _without_gradient(self) -> Iterator[None]:
        """A mean of no labels may be 0 / 0. The other ranks still need its backward pass."""
        listener = Listener(self._trainer.model, self._rule.watched)
        zeroing = listener.telling(lambda _, outputs: outputs.register_hook(torch.zeros_like))
        with contextlib.closing(listener), zeroing:
            yield

    def _whole(self, compute: Compute, inputs: Any) -> Any:
        if self._rows is None:
            return compute(inputs)
        part = self._parts[self._number]
        weights = self._weights(part) * self._lift
        with self._rows.weighing(part.collated, weights) as this:
            result = compute(inputs)
        count = 1 if self._rule.unit == SUM else max(self._counts[self._number], 1)
        this.measure(_loss_in(result), weights / count)
        return result

    def _row_by_row(self, compute: Compute, part: Part) -> torch.Tensor:
        """For a loss that uses parameters after the last outputs in which rows are apart."""
        assert self._rows is not None
        trainer, terms = self._trainer, []
        counts = [int(counted(self._rule.unit or ROWS, row).sum()) for row in part.alone]
        for row, count, weight in zip(part.alone, counts, self._weights(part) * self._lift):
            share = count / max(sum(counts), 1) if self._is_mean else 1.0
            inputs = trainer._prepare_inputs(send_to_device(row.inputs, trainer.args.device))
            items = self._items * share if self._items is not None and share else self._items
            with contextlib.ExitStack() as stack:
                if not share:
                    stack.enter_context(self._without_gradient())
                this = stack.enter_context(self._rows.weighing(row, None))
                loss = _loss_in(compute(inputs, num_items_in_batch=items))
            this.measure(loss, torch.tensor([1 / max(count, 1)]))
            terms.append(_times(loss, share))
            terms[-1].register_hook(functools.partial(torch.mul, other=float(weight)))
        return torch.stack(terms).sum()


def _loss_in(result: Any) -> torch.Tensor:
    return torch.as_tensor(result[0] if isinstance(result, tuple) else result)


def _times(result: Any, factor: float) -> Any:
    loss = _loss_in(result)
    loss = (loss if factor else loss.nan_to_num()) * factor
    return (loss, *result[1:]) if isinstance(result, tuple) else loss
