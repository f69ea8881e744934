"""Adds to a trainer's logs what shows that its batches work."""

from __future__ import annotations

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from varibatch.transformers._loader import Part


class BatchLogs:
    """Nothing is gathered when an entry is made, which would hang a job that logs on one rank."""

    def __init__(self) -> None:
        self._since_entry: Counter[str] = Counter()
        self._in_run: Counter[str] = Counter()
        self._idle_since: tuple[float, int] | None = None  # A share of the step, and its start.

    def begin_run(self) -> None:
        self._since_entry.clear()
        self._in_run.clear()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        start = time.perf_counter_ns()
        yield
        self._add(nanoseconds=time.perf_counter_ns() - start)

    def count_step(self, parts: Sequence[Part]) -> None:
        if not parts:
            return
        self._add(steps=1, filled=parts[0].batch.filled)
        for part in parts:
            for mask in _attention_masks(part.collated.inputs):
                self._add(tokens=int(mask.count_nonzero()), padded=mask.numel())

    def count_packs(
        self, parts: Sequence[Part], options: Mapping[str, Any], accelerator: Any
    ) -> None:
        """Every rank calls it. A rank's work goes by the cost that the packs were evened by."""
        square, own = 1 / options.get("attention_length", math.inf), []
        for part in (each.collated for each in parts):
            *spans, last = part.spans or [0]
            lengths = [*spans, last - part.padding]
            own.append([sum(lengths), sum(x + square * x * x for x in lengths)])
        table = accelerator.gather(torch.tensor([own], device=accelerator.device).float()).cpu()
        tokens, work = table[..., 0], table[..., 1].sum(1)
        room = options.get("max_tokens", int(tokens.max())) * tokens.numel()
        self._add(packed=int(tokens.sum()), room=room)
        self._idle_since = 1 - float(work.mean() / work.max()), time.perf_counter_ns()

    def end_step(self) -> None:
        if self._idle_since is not None:
            (share, start), self._idle_since = self._idle_since, None
            self._add(idle_nanoseconds=int(share * (time.perf_counter_ns() - start)))

    def figures_for(self, logs: Mapping[str, Any]) -> dict[str, float]:
        """An entry of the loss covers the steps since the last one, and the summary the run."""
        if "loss" in logs:
            counts, self._since_entry = self._since_entry, Counter()
            return _figures(counts, "varibatch_")
        return _figures(self._in_run, "train_varibatch_") if "train_runtime" in logs else {}

    def _add(self, **counts: int) -> None:
        self._since_entry.update(counts)
        self._in_run.update(counts)


def _attention_masks(inputs: Any) -> list[Any]:
    """Sentence Transformers has one for each column."""
    return [
        value
        for name, value in (inputs.items() if isinstance(inputs, Mapping) else ())
        if str(name).endswith("attention_mask") and torch.is_tensor(value) and value.ndim == 2
    ]


def _figures(counts: Counter[str], prefix: str) -> dict[str, float]:
    if not counts["steps"]:
        return {}
    figures = {"wait_seconds": counts["nanoseconds"] / 1e9, "filled_rows": counts["filled"]}
    if counts["padded"]:
        figures["padding"] = 1 - counts["tokens"] / counts["padded"]
    if counts["room"]:
        figures["pack_fill"] = counts["packed"] / counts["room"]
        figures["rank_wait_seconds"] = counts["idle_nanoseconds"] / 1e9
    return {prefix + name: round(value, 4) for name, value in figures.items()}
