"""The plans that a run has had, as text that a checkpoint can hold.

The text is a version, a colon, and the base64 of the xz of a SamplerSpec that has only a history.
"""

from __future__ import annotations

import base64
import functools
import lzma
from collections.abc import Sequence

from google.protobuf.message import DecodeError

from varibatch._errors import InvalidArgumentError
from varibatch.v1 import sampler_pb2 as pb

_VERSION = "1:"


def with_plan(spec: pb.SamplerSpec, plan_id: str, rows: int, steps_per_epoch: int) -> str:
    """The specification's history, and its own plan as a last segment that has not ended."""
    own = pb.Segment(spec=spec, plan_id=plan_id, rows=rows, steps_per_epoch=steps_per_epoch)
    own.had_signals = bool(spec.signals)
    own.spec.ClearField("history")
    own.spec.ClearField("signals")
    return _encode([*spec.history, own])


def before_last(history: str) -> str | None:
    earlier = decode(history)[:-1]
    return _encode(earlier) if earlier else None


def ended(history: str, step: int, *, had_signals: bool = False) -> str | None:
    """The last segment ends at `step`. If it had no step, it is left out."""
    *earlier, last = decode(history)
    if step <= (earlier[-1].end_step if earlier else 0):
        return before_last(history)
    last.end_step = step
    last.had_signals |= had_signals
    return _encode([*earlier, last])


def decode(history: object) -> Sequence[pb.Segment]:
    try:
        if isinstance(history, str) and history.startswith(_VERSION):
            packed = base64.b64decode(history.removeprefix(_VERSION), validate=True)
            if segments := pb.SamplerSpec.FromString(lzma.decompress(packed)).history:
                return segments
    except (ValueError, lzma.LZMAError, DecodeError):
        pass
    raise InvalidArgumentError(
        f"the history {history!r:.40} is damaged, or from a newer varibatch; give what a stream's "
        "history() returned, or upgrade"
    )


def _encode(segments: Sequence[pb.Segment]) -> str:
    return _compressed(pb.SamplerSpec(history=segments).SerializeToString(deterministic=True))


@functools.lru_cache(maxsize=2)
def _compressed(message: bytes) -> str:
    return _VERSION + base64.b64encode(lzma.compress(message)).decode()
