"""Translates between keywords and the protocol's sampler specification."""

from __future__ import annotations

from collections.abc import Collection, Mapping, MutableSequence, Sequence
from numbers import Integral, Real
from typing import Any, Callable, TypedDict, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike

from varibatch._errors import InvalidArgumentError
from varibatch._rows import make_subset
from varibatch._streams import history
from varibatch.v1 import sampler_pb2 as pb
from varibatch.v1 import signals_pb2
from varibatch.v1.options import PlainOptions

_Message = TypeVar("_Message", bound=Message)


class KernelOptions(TypedDict, total=False):
    """How rows are compared. None, like leaving a keyword out, means the default."""

    kernel: str | None
    """One of "cosine", "linear" or "rbf"."""
    bandwidth: float | None
    """For rbf, the l of exp(-|x-y|²/2l²)."""
    center: bool | None
    """Subtract each column's mean first."""
    label_weight: float | None
    """From 0 to 1: how much the labels count."""


class SamplerOptions(KernelOptions, PlainOptions, total=False):
    """What decides a batch, besides the dataset, the batch size and the step.

    It has the keys below, those of KernelOptions, and the methods' options in PlainOptions.
    """

    rows: ArrayLike | None
    """The rows to draw from, as indices or a boolean mask. Batches keep the dataset's numbering."""
    target: str | ArrayLike | None
    """What batches represent: "data", "balanced", "flat", or a weight for each row."""
    target_by: str | None
    """In place of `target`, the attribute that holds a weight for each row."""
    flat_bandwidth: float | None
    """The bandwidth of the density estimate of target "flat"."""
    weights: str | None
    """One of "none", "unbiased" or "quadrature"."""
    history: str | None
    """From an earlier stream's `history()`. The run goes on with the rows that it has not had."""


_METHOD_OPTIONS = {
    field.name: list(field.message_type.fields_by_name)
    for field in pb.SamplerSpec.DESCRIPTOR.oneofs_by_name["method"].fields
    if field.message_type
}
_COMMON_OPTIONS = [
    name
    for name in PlainOptions.__annotations__
    if name in pb.SamplerSpec.DESCRIPTOR.fields_by_name
]
_KERNELS = {
    "cosine": pb.KERNEL_TYPE_COSINE,
    "linear": pb.KERNEL_TYPE_LINEAR,
    "rbf": pb.KERNEL_TYPE_RBF,
}
_WEIGHTINGS = {
    "none": pb.WEIGHTING_NONE,
    "unbiased": pb.WEIGHTING_UNBIASED,
    "quadrature": pb.WEIGHTING_QUADRATURE,
}


def build(message: type[_Message], /, **fields: Any) -> _Message:
    """A message with those fields that are not None. An error names the field."""
    result = message()
    for name, value in fields.items():
        if isinstance(value, str) and isinstance(getattr(result, name), MutableSequence):
            value = [value]  # Protobuf would take each letter for an entry.
        try:
            result.MergeFrom(message(**{name: value}))
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgumentError(f"{name} cannot be {value!r:.80}: {error}") from None
    return result


def _one_of(option: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InvalidArgumentError(f"unknown {option} {value!r}; use one of {', '.join(choices)}")
    return value


def _given(options: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    for name in options:
        _one_of("keyword", name, known)
    return {name: value for name, value in options.items() if value is not None}


def make_kernel(options: Mapping[str, Any]) -> pb.Kernel:
    fields = _given(options, KernelOptions.__annotations__)
    if "kernel" in fields:
        fields["type"] = _KERNELS[_one_of("kernel", fields.pop("kernel"), _KERNELS)]
    return build(pb.Kernel, **fields)


def make_target(
    target: str | ArrayLike | None, target_by: str | None, flat_bandwidth: float | None
) -> pb.Target | None:
    """An array's weights are left for TargetSender to add."""
    if target is not None and target_by is not None:
        raise InvalidArgumentError("target and target_by exclude each other; give one of them")
    if isinstance(target, str) and target == "flat":
        return pb.Target(flat=build(pb.FlatTarget, bandwidth=flat_bandwidth))
    if flat_bandwidth is not None:
        raise InvalidArgumentError('flat_bandwidth needs target="flat"')
    if target_by is not None:
        if not isinstance(target_by, str) or not target_by:
            raise InvalidArgumentError(f"target_by is {target_by!r:.80}; name an attribute")
        return pb.Target(custom=build(pb.CustomTarget, attribute=target_by))
    if target is None:
        return None
    if isinstance(target, str):
        return build(pb.Target, **{_one_of("target", target, ("data", "balanced", "flat")): {}})
    return pb.Target(custom=pb.CustomTarget())


def make_mix(mix: Any) -> dict[str, float]:
    if not hasattr(mix, "items") or len(mix) == 0:
        raise InvalidArgumentError(f"mix is {mix!r:.80}; give a share for each source, as a dict")
    shares: dict[str, float] = {}
    for source, share in mix.items():
        if not isinstance(source, (str, Integral, np.bool_)):
            raise InvalidArgumentError(f"mix has the source {source!r}; give text or an integer")
        name = source if isinstance(source, str) else str(int(source))
        if name in shares:
            raise InvalidArgumentError(f"mix has the source {name} twice; give it once")
        if not isinstance(share, Real):
            raise InvalidArgumentError(f"mix gives {name} the share {share!r}; give a number")
        # As it prints, so that float32 shares of 0.1 and 0.9 still add up to 1.
        shares[name] = float(str(share) if isinstance(share, np.floating) else share)
    return shares


def phases_of(mix: Any) -> list[tuple[Any, Any]]:
    """One set of shares, or a schedule of them, as each one's first step and its shares."""
    if not isinstance(mix, Sequence) or isinstance(mix, str) or not mix:
        return [(0, mix)]
    for phase in mix:
        if not isinstance(phase, Sequence) or len(phase) != 2 or not isinstance(phase[0], Real):
            raise InvalidArgumentError(
                f"mix has the entry {phase!r:.80}; give a dict of shares, or a list of "
                "(step, shares)"
            )
    if mix[0][0] != 0:
        raise InvalidArgumentError(f"mix begins at step {mix[0][0]}; give shares for step 0 first")
    return [(step, shares) for step, shares in mix]


def _make_change(step: Any, shares: Any) -> pb.MixChange:
    if step % 1 != 0:
        raise InvalidArgumentError(
            f"mix changes at step {step}; give a whole step, since only attach knows how long the "
            "run is"
        )
    return build(pb.MixChange, step=int(step), mix=make_mix(shares))


def make_spec(
    batch_size: int,
    options: Mapping[str, Any],
    count_rows: Callable[[], int],
    default_method: str = "herded_epochs",
) -> pb.SamplerSpec:
    given = _given(options, SamplerOptions.__annotations__)
    method = _one_of("method", given.pop("method", default_method), _METHOD_OPTIONS)
    changes = []
    if "mix" in given:
        (_, first), *changes = phases_of(given["mix"])
        given["mix"] = make_mix(first)
    for name in "mix_by", "mix_unit", "length":
        if isinstance(given.get(name), str) and not given[name]:  # The wire would drop it.
            raise InvalidArgumentError(f"{name} is empty; name an attribute, or give None")
    kernel = {name: given.pop(name) for name in KernelOptions.__annotations__ if name in given}
    spec = build(
        pb.SamplerSpec,
        batch_size=batch_size,
        mix_changes=[_make_change(*change) for change in changes],
        history=history.decode(given.pop("history")) if "history" in given else None,
        kernel=make_kernel(kernel) if kernel else None,
        rows=make_subset(given.pop("rows"), count_rows) if "rows" in given else None,
        target=make_target(
            *(given.pop(name, None) for name in ("target", "target_by", "flat_bandwidth"))
        ),
        weights=_WEIGHTINGS[_one_of("weights", given.pop("weights", "none"), _WEIGHTINGS)],
        **{name: given.pop(name, None) for name in _COMMON_OPTIONS},
    )
    for name in given.keys() - _METHOD_OPTIONS[method]:
        owners = ", ".join(other for other, names in _METHOD_OPTIONS.items() if name in names)
        raise InvalidArgumentError(f"{name} does not apply to {method}; it is for {owners}")
    chosen = getattr(spec, method)
    chosen.SetInParent()
    chosen.MergeFrom(build(type(chosen), **given))
    return spec


def set_fields(message: Message) -> dict[str, Any]:
    return {field.name: _plain(value) for field, value in message.ListFields()}


def _plain(value: Any) -> Any:
    """Protobuf's containers cannot be pickled."""
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    return list(value) if isinstance(value, MutableSequence) else value


def kernel_keywords(kernel: pb.Kernel) -> dict[str, Any]:
    keywords = set_fields(kernel)
    if keywords.pop("type", None):
        keywords["kernel"] = pb.KernelType.Name(kernel.type).removeprefix("KERNEL_TYPE_").lower()
    return keywords


def spec_keywords(spec: pb.SamplerSpec) -> dict[str, Any]:
    """The keywords that ask for `spec`, but for `rows` and a target's array of weights."""
    keywords: dict[str, Any] = {"batch_size": spec.batch_size, "seed": 0}
    keywords |= {name: value for name, value in set_fields(spec).items() if name in _COMMON_OPTIONS}
    if method := spec.WhichOneof("method"):
        keywords |= {"method": method, **set_fields(getattr(spec, method))}
    if spec.mix_changes:
        later = [(change.step, _plain(change.mix)) for change in spec.mix_changes]
        keywords["mix"] = [(0, keywords["mix"]), *later]
    keywords |= kernel_keywords(spec.kernel)
    if spec.target.custom.attribute:
        keywords["target_by"] = spec.target.custom.attribute
    else:
        keywords["target"] = spec.target.WhichOneof("kind") or "data"
    if spec.target.flat.HasField("bandwidth"):
        keywords["flat_bandwidth"] = spec.target.flat.bandwidth
    if spec.weights:
        keywords["weights"] = pb.Weighting.Name(spec.weights).removeprefix("WEIGHTING_").lower()
    return keywords


def to_signal_kind(kind: str) -> signals_pb2.SignalKind:
    kinds = {
        "gradient": signals_pb2.SIGNAL_KIND_GRADIENT,
        "embedding": signals_pb2.SIGNAL_KIND_EMBEDDING,
    }
    if kind not in kinds:
        raise InvalidArgumentError(f'kind is {kind!r}; use "gradient" or "embedding"')
    return kinds[kind]
