"""Brings a weight for each row to the server: in the request if they are few, else by an id."""

from __future__ import annotations

import copy
import hashlib
import threading
import weakref
from collections.abc import Iterator
from typing import Any, Callable, TypeVar

import grpc
import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from varibatch._arrays import CHUNK_BYTES, to_numbers
from varibatch._connection.replicas import Connection, Replica
from varibatch._datasets.upload import upload_once
from varibatch._errors import InvalidArgumentError, from_status
from varibatch.v1 import target_pb2 as pb

_Request = TypeVar("_Request", bound=Message)
_Result = TypeVar("_Result")

_MOST_INLINE = 100_000
# A busy server may drop an upload again before the request that names it arrives.
_MOST_TRIES = 4
_MOST_REMEMBERED = 1_000

_lock = threading.Lock()
_in_use: weakref.WeakValueDictionary[bytes, NDArray[np.float64]] = weakref.WeakValueDictionary()


class TargetSender:
    """Completes the requests of one call. It does nothing unless `target` is an array."""

    def __init__(self, connection: Connection, dataset: str, target: Any) -> None:
        self._patience = connection.patience
        self._dataset = dataset
        self._weights: NDArray[np.float64] | None = None
        if target is None or isinstance(target, str):
            return
        weights = to_numbers(target, "the target's weights", "<f8")
        if weights.ndim != 1:
            raise InvalidArgumentError(f"target has shape {weights.shape}; give one weight a row")
        self._digest = hashlib.sha256(np.ascontiguousarray(weights).data).digest()
        # The caller may change its array while a stream is open, so equal targets share one copy.
        with _lock:
            self._weights = _in_use.get(self._digest)
            if self._weights is None:
                self._weights = _in_use[self._digest] = weights.copy()

    def send(
        self, replica: Replica, request: _Request, call: Callable[[_Request], _Result]
    ) -> _Result:
        """What `call` gives for the request with its weights. `request` is left without them."""
        if self._weights is None:
            return call(request)
        key, tries = (self._dataset, self._digest), 0
        while True:
            try:
                return call(self._complete(replica, request, self._weights))
            except grpc.RpcError as status:
                tries += 1
                if from_status(status).reason != "TARGET_NOT_FOUND":
                    raise
                replica.target_ids.pop(key, None)
                if tries == _MOST_TRIES:
                    raise

    def _complete(
        self, replica: Replica, request: _Request, weights: NDArray[np.float64]
    ) -> _Request:
        complete = copy.deepcopy(request)
        owner: Any = getattr(complete, "spec", complete)
        if len(weights) > _MOST_INLINE:
            owner.target.custom.id = self._find_id(replica, weights)
        else:
            for block in _blocks(weights):
                owner.target.custom.row_weights.extend(block.tolist())
        return complete

    def _find_id(self, replica: Replica, weights: NDArray[np.float64]) -> str:
        key = self._dataset, self._digest
        if known := replica.target_ids.get(key):
            return known
        messages = self._messages(weights)
        reply = upload_once(
            replica, "UploadTarget", messages, pb.UploadTargetResponse, self._patience
        )
        if len(replica.target_ids) >= _MOST_REMEMBERED:
            replica.target_ids.clear()
        replica.target_ids[key] = reply.id
        return reply.id

    def _messages(self, weights: NDArray[np.float64]) -> Iterator[tuple[Message, float]]:
        header = pb.TargetHeader(dataset=self._dataset, rows=len(weights))
        yield pb.UploadTargetRequest(header=header), 0.0
        for block in _blocks(weights):
            yield pb.UploadTargetRequest(weights=block.tobytes()), 0.0


def _blocks(weights: NDArray[np.float64]) -> Iterator[NDArray[np.float64]]:
    size = CHUNK_BYTES // weights.itemsize
    return (weights[first : first + size] for first in range(0, len(weights), size))
