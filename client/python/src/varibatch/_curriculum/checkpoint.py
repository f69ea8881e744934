"""A curriculum's state as plain values, which JSON and torch.save both take."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf.message import DecodeError

from varibatch._errors import InvalidArgumentError
from varibatch.v1 import curriculum_pb2 as pb

_VERSION = 1


def describe(spec: pb.CurriculumSpec) -> dict[str, Any]:
    """For saying what has changed."""
    rows = spec.rows.SerializeToString()
    return {
        "batch_size": spec.batch_size,
        "seed": str(spec.seed),
        "lag": spec.lag,
        "rows": f"those with the hash {hashlib.sha256(rows).hexdigest()[:8]}" if rows else "all",
        "mix_by": spec.mix_by,
        "mix": dict(sorted(spec.mix.items())),
        "attributes": sorted(spec.attributes),
    }


def what_changed(state: Mapping[str, Any], spec: pb.CurriculumSpec) -> str:
    then = state.get("options", {})
    changes = [
        f"{name}={then[name]!r:.80} (now {now!r:.80})"
        for name, now in describe(spec).items()
        if then.get(name, now) != now
    ]
    return ", ".join(changes) or "other prompts, features or attributes"


def write(
    plan_id: str, spec: pb.CurriculumSpec, history: Iterable[pb.StepRewards]
) -> dict[str, Any]:
    message = pb.CurriculumCheckpoint(version=_VERSION, plan_id=plan_id, history=history)
    stored = message.SerializeToString()
    return {
        "version": _VERSION,
        "options": describe(spec),
        "checkpoint": base64.b64encode(stored).decode(),
        "sha256": hashlib.sha256(stored).hexdigest(),
    }


def read(state: Any) -> pb.CurriculumCheckpoint:
    if not isinstance(state, Mapping) or "checkpoint" not in state:
        raise InvalidArgumentError("this is no state of a Curriculum; give what state_dict gave")
    if state.get("version") != _VERSION:
        raise InvalidArgumentError(
            f"the state has version {state.get('version')!r}, which this client cannot read; "
            "upgrade varibatch"
        )
    try:
        stored = base64.b64decode(state["checkpoint"], validate=True)
        if hashlib.sha256(stored).hexdigest() == state.get("sha256"):
            return pb.CurriculumCheckpoint.FromString(stored)
    except (DecodeError, TypeError, ValueError):
        pass
    raise InvalidArgumentError("the curriculum's state is damaged; resume from another checkpoint")
