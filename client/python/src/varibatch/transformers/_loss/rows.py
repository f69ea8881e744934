"""Weighs each row's gradient on its way back into the model, and reads its signal there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from varibatch._errors import InvalidArgumentError
from varibatch.torch._gradients import WIDEST, directed, projected
from varibatch.transformers._data.collation import Collated
from varibatch.transformers._loss.layouts import Layout, row_lengths, spread, sum_by_row
from varibatch.transformers._loss.probe import Rule
from varibatch.transformers._loss.sites import Listener, Site, is_among


class RowGradients:
    """For a whole run, so that a compiled model sees the same hooks in every pass."""

    def __init__(self, model: torch.nn.Module, rule: Rule, layout: Layout, watches: bool) -> None:
        self._rule, self._layout = rule, layout
        self._watched = rule.watched if watches else ()
        self.listener = Listener(model, {*rule.weighed, *self._watched})
        self._passes: list[_Pass] = []

    @contextlib.contextmanager
    def weighing(self, part: Collated, weights: torch.Tensor | None) -> Iterator[_Pass]:
        """Around one pass forward."""
        this, weighed = _Pass(), list[torch.Tensor]()

        def hear(site: Site, outputs: torch.Tensor) -> None:
            if (rows := self._layout.rows_of(outputs.shape, part)) is None:
                raise _changed()
            if weights is not None and is_among(site, self._rule.weighed):
                if not any(outputs is each for each in weighed):
                    outputs.register_hook(lambda g: g * spread(weights, rows, g).to(g.dtype))
                weighed.append(outputs)
            if not this.is_watched and is_among(site, self._watched):
                this.watch(outputs, rows, part.rows)

        with self.listener.telling(hear):
            yield this
        if (weights is not None and not weighed) or (self._watched and not this.is_watched):
            raise _changed()
        weighed.clear()
        self._passes.append(this)

    def take_signals(self) -> torch.Tensor | None:
        """After the backward pass: those of all rows since the last call."""
        signals: list[Any] = [each.signals() for each in self._passes]
        self._passes.clear()
        return torch.cat(signals) if signals and all(x is not None for x in signals) else None


class _Pass:
    def __init__(self) -> None:
        self.is_watched = False
        self._gradients: torch.Tensor | None = None
        self._factors: torch.Tensor | None = None

    def watch(self, outputs: torch.Tensor, rows: torch.Tensor, count: int) -> None:
        self.is_watched = True
        outputs.register_hook(lambda g: setattr(self, "_gradients", _signals(g, rows, count)))

    def measure(self, loss: torch.Tensor, factors: torch.Tensor) -> None:
        """A row's gradient will be its signal, times its factor, times whatever scales `loss`."""
        if self.is_watched:
            factors = factors.to(loss.device, non_blocking=True)
            loss.register_hook(lambda g: setattr(self, "_factors", g.float() * factors))

    def signals(self) -> torch.Tensor | None:
        if self._gradients is None or self._factors is None:
            return None
        factors = self._factors.to(self._gradients.device)[:, None]
        return torch.where(factors == 0, 0, self._gradients / factors)


def _signals(gradient: torch.Tensor, rows: torch.Tensor, count: int) -> torch.Tensor:
    gradient = gradient.detach()
    if (
        gradient.ndim == 2
        and len(gradient) == count == rows.numel()
        and gradient.shape[1] <= WIDEST
    ):
        return gradient.float()
    columns = gradient.shape[-1] if gradient.ndim > rows.ndim else 1
    sums = sum_by_row(projected(gradient.reshape(rows.numel(), -1, columns)), rows, count)
    return directed(sums, row_lengths(gradient, rows, count))


def _changed() -> InvalidArgumentError:
    return InvalidArgumentError(
        "the model's outputs are no longer those that attach measured before training, so the "
        "weights cannot reach the rows; leave focus and weights out"
    )
