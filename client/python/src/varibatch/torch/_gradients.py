"""Turns the gradient at a model's outputs into each row's signal, without waiting for a device."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable

import numpy as np
import torch
from numpy.typing import NDArray

from varibatch._arrays import to_numbers
from varibatch._feedback import Pending

# As many as the server keeps.
_WIDEST = 48


class _LossScale:
    """The factor that a GradScaler has put on the loss whose backward pass is running.

    A hook cannot see it, and it changes during training. So `GradScaler.scale` is wrapped, once, to
    note it when the pass reaches the scaled loss. Its results are unchanged.
    """

    current: torch.Tensor | None = None

    @classmethod
    def expect_backward(cls) -> None:
        cls.current = None
        kinds: list[Any] = [getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)]
        for kind in kinds:
            kinds += kind.__subclasses__()
            if "scale" in vars(kind) and not hasattr(kind.scale, "_notes_scale"):
                kind.scale = cls._noting(kind.scale)

    @classmethod
    def _noting(cls, scale: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        @functools.wraps(scale)
        def scale_and_note(scaler: Any, outputs: Any) -> Any:
            scaled = scale(scaler, outputs)
            for loss in scaled if isinstance(scaled, (list, tuple)) else [scaled]:
                if scaler.is_enabled() and torch.is_tensor(loss) and loss.requires_grad:
                    factor = scale(scaler, torch.ones((), device=loss.device))
                    loss.register_hook(lambda _, factor=factor: setattr(cls, "current", factor))
            return scaled

        scale_and_note._notes_scale = True  # type: ignore[attr-defined]
        return scale_and_note


def watch_gradient(
    outputs: torch.Tensor,
    factors: NDArray[np.float64],
    report: Callable[[Any], None],
    *,
    narrows: bool,
) -> None:
    """Calls `report` in the backward pass, with each row's gradient times its factor."""

    def hook(gradient: torch.Tensor) -> None:
        if gradient.shape[:1] != factors.shape:
            report(gradient)  # Which refuses it.
            return
        signals, scale = gradient.detach(), _LossScale.current
        signals = _narrowed(signals) if narrows and signals[0].numel() > _WIDEST else signals
        signals = signals.reshape(len(factors), -1)
        if scale is not None:
            signals = signals.to(torch.promote_types(signals.dtype, torch.float32)) / scale.to(
                signals.device
            )
        report(off_device(signals, factors))

    _LossScale.expect_backward()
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
    sums = gradient.reshape(rows, -1, columns).sum(1, dtype=exact)
    with torch.autocast(gradient.device.type, enabled=False):
        sums = sums @ _random_signs(columns, gradient.device, exact)
    # The constant gives a direction to a row whose positions cancel.
    sums = sums / lengths.clamp_min(torch.finfo(exact).tiny)[:, None] + 1e-6
    return torch.as_tensor(torch.nn.functional.normalize(sums) * lengths[:, None])


@functools.lru_cache(4)
def _random_signs(columns: int, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    bits = np.random.PCG64(0).random_raw(columns)[:, None] >> np.arange(_WIDEST, dtype=np.uint64)
    return torch.from_numpy((bits & 1).astype(np.int8) * 2 - 1).to(device, dtype)
