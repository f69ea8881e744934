"""Channels to a server's replicas, and the loop that repeats a call until one answers."""

from __future__ import annotations

import logging
import os
import random
import time
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

import grpc
from google.protobuf.message import Message

from varibatch._errors import UnavailableError, from_status
from varibatch._revisions import Metadata
from varibatch._security import Security

_log = logging.getLogger("varibatch")
# Not the global generator, whose sequence a trainer may have seeded.
_jitter = random.SystemRandom()
_Result = TypeVar("_Result")
_Response = TypeVar("_Response", bound=Message)

_CHANNEL_OPTIONS = (
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # By default the pause between attempts to connect grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
)
_SERVING = b"\x08\x01"
_LOOPBACK = ("127.", "localhost:", "[::1]:")


class Replica:
    """One server. Its channel opens on first use, and anew in each process."""

    def __init__(self, address: str, security: Security) -> None:
        self.address = address
        self._security = security
        # Of the weights uploaded to it, by dataset and digest. It may have dropped them since.
        self.target_ids: dict[tuple[str, bytes], str] = {}
        # A forked child keeps its parent's entry: destroying it there would disturb the parent.
        self._channels: dict[int, grpc.Channel] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Replica, (self.address, self._security)

    def channel(self) -> grpc.Channel:
        if os.getpid() not in self._channels:
            proxy = ("grpc.enable_http_proxy", int(not self.address.startswith(_LOOPBACK)))
            options = (*_CHANNEL_OPTIONS, proxy)
            credentials = self._security.credentials()
            self._channels[os.getpid()] = (
                grpc.secure_channel(self.address, credentials, options)
                if credentials
                else grpc.insecure_channel(self.address, options)
            )
        return self._channels[os.getpid()]

    def start(
        self,
        kind: str,
        name: str,
        request: object,
        response: type[Message],
        metadata: Metadata = (),
    ) -> Any:
        """Starts an RPC of a `kind` such as "unary_stream": a future, or an iterator of replies."""
        method = getattr(self.channel(), kind)(
            f"/varibatch.v1.VaribatchService/{name}", _serialize, response.FromString
        )
        begin = method if kind.endswith("stream") else method.future
        return begin(request, metadata=(*self._security.metadata(), *metadata))

    def call(
        self,
        name: str,
        request: Message,
        response: type[_Response],
        patience: float | None = None,
        metadata: Metadata = (),
    ) -> _Response:
        """One attempt at a unary RPC."""
        future = self.start("unary_unary", name, request, response, metadata)
        try:
            reply: _Response = future.result(patience)
        except grpc.FutureTimeoutError:
            raise Silence from None
        finally:
            future.cancel()
        return reply

    def is_serving(self, timeout: float) -> bool:
        # In raw bytes, because generated health messages would clash with a user's own copy.
        check: Any = self.channel().unary_unary("/grpc.health.v1.Health/Check")
        return bool(check(b"", timeout, self._security.metadata()) == _SERVING)

    def close(self) -> None:
        if channel := self._channels.pop(os.getpid(), None):
            channel.close()


class Connection:
    """Replicas to fail over between. The last to answer is asked first."""

    def __init__(self, replicas: Sequence[Replica], timeout: float) -> None:
        self.replicas = replicas
        self.timeout = timeout
        # Silent replicas share the timeout, so that each is tried before it runs out.
        self.patience = timeout / len(replicas)
        self._current = 0

    def each(self) -> list[Connection]:
        return [Connection([replica], self.timeout) for replica in self.replicas]

    def move_on(self) -> None:
        self._current = (self._current + 1) % len(self.replicas)

    def retry(self, attempt: Callable[[Replica], _Result]) -> _Result:
        """Repeats `attempt` over the replicas while they are unavailable, up to the timeout."""
        deadline = None
        pause = 0.02
        while True:
            replica = self.replicas[self._current]
            try:
                return attempt(replica)
            except grpc.RpcError as status:
                failure, waited = from_status(status), 0.0
            except Silence:
                failure, waited = UnavailableError("it sent nothing"), self.patience
            if not isinstance(failure, UnavailableError):
                raise failure
            if deadline is None:
                deadline = time.monotonic() + self.timeout - waited
                _log.warning("%s is unavailable (%s); trying again", replica.address, failure)
            self.move_on()
            if time.monotonic() >= deadline:
                addresses = ", ".join(each.address for each in self.replicas)
                raise UnavailableError(
                    f"no answer from {addresses} in {self.timeout:g} s ({failure}); check that "
                    "the server runs there with the same TLS settings, or raise retry_timeout",
                    failure.reason or "UNAVAILABLE",
                )
            # Jitter keeps a job's ranks from returning all at once.
            time.sleep(pause * _jitter.uniform(0.5, 1))
            pause = min(2 * pause, 1.0, self.timeout)

    def call(
        self, name: str, request: Message, response: type[_Response], *, computes: bool = False
    ) -> _Response:
        """A unary RPC. One that `computes` may take any time, while the server answers pings."""
        patience = None if computes else self.patience
        return self.retry(lambda replica: replica.call(name, request, response, patience))


class Silence(Exception):
    """A replica sent nothing for the connection's patience."""


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()
