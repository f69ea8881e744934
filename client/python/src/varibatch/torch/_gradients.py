"""Turns the gradient at a model's outputs into each row's signal, without waiting for a device."""

from __future__ import annotations

import contextlib
import functools
import gc
import weakref
from typing import Any, Callable

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch._arrays import to_numbers
from varibatch._errors import InvalidArgumentError
from varibatch._feedback.feedback import Pending
from varibatch.torch._live import live_instances

# As many as the server keeps.
WIDEST = 48


class LossScale:
    """What a backward pass multiplies the weighted mean of one part's losses by."""

    def __init__(self, parts: int, scalers: Scalers) -> None:
        self._parts = parts
        self._scalers = scalers
        self._is_measured = False
        self._measured: torch.Tensor | None = None

    def measure(self, loss: torch.Tensor, times: Any) -> None:
        """`loss` is `times` that mean. The first caller counts, being the nearest to it."""
        if loss.requires_grad and not self._is_measured:
            self._is_measured = True
            loss.register_hook(lambda at_loss: setattr(self, "_measured", at_loss.float() * times))

    def undo(self, signals: torch.Tensor) -> torch.Tensor:
        signals = signals.to(torch.promote_types(signals.dtype, torch.float32))
        if self._measured is not None:
            return signals / self._measured.to(signals.device)
        return self._scalers.undo(signals) * self._parts


class Scalers:
    """For a loop that does not name its loss: the process's GradScaler, if it has one."""

    def __init__(self) -> None:
        self._found: list[weakref.ref[Any]] | None = None

    def undo(self, signals: torch.Tensor) -> torch.Tensor:
        if self._found is None or not all(each() for each in self._found):
            self._found = [weakref.ref(each) for each in _enabled_scalers()]
        if not self._found or (scaler := self._found[0]()) is None:
            return signals
        return torch.as_tensor(signals / scaler.scale(torch.ones((), device=signals.device)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Scalers, ()


def _enabled_scalers() -> list[Any]:
    def find() -> list[Any]:
        return [each for each in live_instances(torch.amp.GradScaler) if each.is_enabled()]

    if not find():
        return []
    gc.collect()  # One of an earlier run may be garbage.
    if len(found := find()) > 1:
        raise InvalidArgumentError(
            "this process has several GradScalers, and any of them may scale the loss; call "
            "sampler.watch(outputs, loss), which measures the scale"
        )
    return found


def watch_gradient(
    outputs: torch.Tensor,
    factors: NDArray[np.float64],
    scale: LossScale,
    report: Callable[[Any], None],
) -> None:
    """Calls `report` in the backward pass, with each row's gradient times its factor."""

    def hook(gradient: torch.Tensor) -> None:
        if gradient.shape[:1] != factors.shape:
            report(gradient)  # Which refuses it.
            return
        signals = gradient.detach()
        signals = _narrowed(signals) if signals[0].numel() > WIDEST else signals
        report(off_device(scale.undo(signals.reshape(len(factors), -1)), factors))

    outputs.register_hook(hook)


def off_device(signals: Any, factors: NDArray[np.float64] | None = None) -> Any:
    """Signals as Feedback.report takes them."""

    def convert(values: Any) -> NDArray[np.float32]:
        if factors is not None:
            values = to_numbers(values, "signals", "float64") * factors[:, None]
        return to_numbers(values, "signals", "<f4")

    if not torch.is_tensor(signals) or signals.is_cpu or signals.ndim == 0:
        return convert(signals)
    # A copy, since the loop may write to its tensor again. It is read on the stream that made it.
    copy = signals.detach().reshape(len(signals), -1).clone()
    stream = torch.cuda.current_stream(copy.device) if copy.is_cuda else None

    def fetch() -> NDArray[np.float32]:
        with contextlib.nullcontext() if stream is None else torch.cuda.stream(stream):
            return convert(copy.cpu())

    return Pending((copy.shape[0], copy.shape[1]), fetch)


def _narrowed(gradient: torch.Tensor) -> torch.Tensor:
    """Keeps each row's length, and roughly the direction of its sum over tokens or positions."""
    exact = torch.promote_types(gradient.dtype, torch.float32)
    rows, columns = len(gradient), gradient.shape[-1]
    lengths = torch.linalg.vector_norm(gradient.reshape(rows, -1), dim=1, dtype=exact)
    return directed(projected(gradient.reshape(rows, -1, columns)), lengths)


def projected(gradient: torch.Tensor) -> torch.Tensor:
    """The sum over the second of three axes, in WIDEST columns."""
    exact = torch.promote_types(gradient.dtype, torch.float32)
    with torch.autocast(gradient.device.type, enabled=False):
        signs = _random_signs(gradient.shape[-1], gradient.device, exact)
        return gradient.sum(1, dtype=exact) @ signs


def directed(sums: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    # The constant gives a direction to a row whose positions cancel.
    sums = sums / lengths.clamp_min(torch.finfo(lengths.dtype).tiny)[:, None] + 1e-6
    return torch.as_tensor(torch.nn.functional.normalize(sums) * lengths[:, None])


@functools.lru_cache(4)
def _random_signs(columns: int, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    bits = np.random.PCG64(0).random_raw(columns)[:, None] >> np.arange(WIDEST, dtype=np.uint64)
    return torch.from_numpy((bits & 1).astype(np.int8) * 2 - 1).to(device, dtype)
