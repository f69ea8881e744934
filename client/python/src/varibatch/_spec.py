"""Translates between keywords and the protocol's sampler specification."""

from __future__ import annotations

from collections.abc import Collection, Mapping, MutableSequence
from typing import Any, TypedDict, TypeVar

from google.protobuf.message import Message
from numpy.typing import ArrayLike

from varibatch._arrays import to_numbers
from varibatch._errors import InvalidArgumentError
from varibatch.v1 import sampler_pb2 as pb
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

    target: str | ArrayLike | None
    """What batches represent: "data", "balanced", "flat", or a weight for each row."""
    flat_bandwidth: float | None
    """The bandwidth of the density estimate of target "flat"."""
    weights: str | None
    """One of "none", "unbiased" or "quadrature"."""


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


def make_target(target: str | ArrayLike | None, flat_bandwidth: float | None) -> pb.Target | None:
    if isinstance(target, str) and target == "flat":
        return pb.Target(flat=build(pb.FlatTarget, bandwidth=flat_bandwidth))
    if flat_bandwidth is not None:
        raise InvalidArgumentError('flat_bandwidth needs target="flat"')
    if target is None:
        return None
    if isinstance(target, str):
        return build(pb.Target, **{_one_of("target", target, ("data", "balanced", "flat")): {}})
    row_weights = to_numbers(target, "the target's weights", "float64")
    if row_weights.ndim != 1:
        raise InvalidArgumentError(f"target has shape {row_weights.shape}; give one weight a row")
    return pb.Target(custom=pb.CustomTarget(row_weights=row_weights.tolist()))


def make_spec(batch_size: int, options: Mapping[str, Any]) -> pb.SamplerSpec:
    given = _given(options, SamplerOptions.__annotations__)
    method = _one_of("method", given.pop("method", "herded_epochs"), _METHOD_OPTIONS)
    kernel = {name: given.pop(name) for name in KernelOptions.__annotations__ if name in given}
    spec = build(
        pb.SamplerSpec,
        batch_size=batch_size,
        kernel=make_kernel(kernel) if kernel else None,
        target=make_target(given.pop("target", None), given.pop("flat_bandwidth", None)),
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
    """The keywords that ask for `spec`, but for the weights of a custom target."""
    keywords: dict[str, Any] = {"batch_size": spec.batch_size, "seed": 0, "revision": 1}
    keywords |= {name: value for name, value in set_fields(spec).items() if name in _COMMON_OPTIONS}
    if method := spec.WhichOneof("method"):
        keywords |= {"method": method, **set_fields(getattr(spec, method))}
    keywords |= kernel_keywords(spec.kernel)
    keywords["target"] = spec.target.WhichOneof("kind") or "data"
    if spec.target.flat.HasField("bandwidth"):
        keywords["flat_bandwidth"] = spec.target.flat.bandwidth
    if spec.weights:
        keywords["weights"] = pb.Weighting.Name(spec.weights).removeprefix("WEIGHTING_").lower()
    return keywords
