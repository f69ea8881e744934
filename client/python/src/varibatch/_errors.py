"""The exceptions, and their translation from gRPC statuses."""

from __future__ import annotations

import grpc

_Code = grpc.StatusCode


class Error(Exception):
    """A failure of Varibatch. `reason` is a stable name for its cause, like DATASET_NOT_FOUND."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class InvalidArgumentError(Error, ValueError):
    """An option or the data is wrong."""

    def __init__(self, message: str, reason: str = "INVALID_REQUEST") -> None:
        super().__init__(message, reason)


class NotFoundError(Error):
    """The server has nothing of that name."""


class PreconditionError(Error):
    """The request does not suit this dataset: it needs labels, or no weights are unbiased."""


class PlanChangedError(PreconditionError):
    """Resuming would continue with another sequence of batches."""


class LimitError(Error):
    """The request is past one of the server's limits."""


class AccessError(Error):
    """The token is missing or wrong, or its role does not allow the call."""


class UnavailableError(Error):
    """No server answered within the timeout."""


_CLASSES: dict[grpc.StatusCode, type[Error]] = {
    _Code.INVALID_ARGUMENT: InvalidArgumentError,
    _Code.NOT_FOUND: NotFoundError,
    _Code.FAILED_PRECONDITION: PreconditionError,
    _Code.RESOURCE_EXHAUSTED: LimitError,
    _Code.UNAUTHENTICATED: AccessError,
    _Code.PERMISSION_DENIED: AccessError,
    _Code.UNAVAILABLE: UnavailableError,
    _Code.DEADLINE_EXCEEDED: UnavailableError,
}

# gRPC and proxies also report a broken connection under these codes. The server's own carry a
# reason.
_TRANSPORT_CODES = (_Code.CANCELLED, _Code.INTERNAL, _Code.UNKNOWN)


def from_status(failure: grpc.RpcError, *, has_worked: bool = False) -> Error:
    """The exception for a failed call. An UnavailableError means that it is worth repeating."""
    metadata: dict[str, str] = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type]
    reason = metadata.get("varibatch-reason")
    code = failure.code()
    kind = _CLASSES.get(code, Error)
    if reason == "PLAN_CHANGED":
        kind = PlanChangedError
    elif reason is None and (has_worked or code in _TRANSPORT_CODES):
        kind = UnavailableError
    return kind(failure.details() or code.name, reason or code.name)
