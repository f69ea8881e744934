"""Channels to a server's replicas, and the loop that repeats a call until one answers."""

from __future__ import annotations

import enum
import itertools
import logging
import os
import random
import re
import time
from collections.abc import Sequence
from typing import Any, Callable, TypeVar

import grpc
from google.protobuf.message import Message

from varibatch._connection.liveness import Silence, ends_within, take_last_silence, wait_until
from varibatch._connection.security import Security
from varibatch._errors import Error, UnavailableError, from_status

_log = logging.getLogger("varibatch")
# Not the global generator, whose sequence a trainer may have seeded.
_jitter = random.SystemRandom()
_Result = TypeVar("_Result")
_Response = TypeVar("_Response", bound=Message)

_CHANNEL_OPTIONS = (
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    # Newer versions of gRPC wait for this instead, by default a minute.
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # By default the pause between attempts to connect grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
)
_SERVING = b"\x08\x01"
_THIS_MACHINE = re.compile(
    r"unix:.+|(dns:(//[^/]*/)?|ipv[46]:)?(localhost\.?|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?",
    re.I,
)


class Standing(enum.Enum):
    """What a call has achieved, with the server's refusals that it then waits out."""

    NEW = ()
    # It goes on with a job, which had better wait for memory than end.
    CONTINUING = ("MEMORY_EXHAUSTED",)
    # It has worked, so any end that is not the server's own word is a break on the way.
    BEGUN = ("MEMORY_EXHAUSTED", "LIMIT_EXCEEDED")


class Replica:
    """One server. Its channel opens on first use, and anew in each process."""

    def __init__(self, address: str, security: Security) -> None:
        if not _THIS_MACHINE.fullmatch(address):
            security.require_privacy(address)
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
            proxy = ("grpc.enable_http_proxy", int(not _THIS_MACHINE.fullmatch(self.address)))
            options = (*_CHANNEL_OPTIONS, proxy)
            credentials = self._security.credentials()
            self._channels[os.getpid()] = (
                grpc.secure_channel(self.address, credentials, options)
                if credentials
                else grpc.insecure_channel(self.address, options)
            )
        return self._channels[os.getpid()]

    def start(self, kind: str, name: str, request: object, response: type[Message]) -> Any:
        """Starts an RPC of a `kind` such as "unary_stream": a future, or an iterator of replies."""
        method = getattr(self.channel(), kind)(
            f"/varibatch.v1.VaribatchService/{name}", _serialize, response.FromString
        )
        begin = method if kind.endswith("stream") else method.future
        return begin(request, metadata=self._security.metadata())

    def call(
        self,
        name: str,
        request: Message,
        response: type[_Response],
        patience: float,
        *,
        computes: bool = True,
    ) -> _Response:
        """One attempt at a unary RPC. If it `computes`, it has time while the server is there."""
        future = self.start("unary_unary", name, request, response)
        try:
            check = self.start_check if computes else None
            wait_until(lambda seconds: ends_within(future, seconds), patience, check)
            reply: _Response = future.result()
        finally:
            future.cancel()
        return reply

    def start_check(self, timeout: float | None = None) -> grpc.Future[bytes]:
        # In raw bytes, because generated health messages would clash with a user's own copy.
        check: Any = self.channel().unary_unary("/grpc.health.v1.Health/Check")
        future: grpc.Future[bytes] = check.future(b"", timeout, self._security.metadata())
        return future

    def is_serving(self, timeout: float) -> bool:
        return self.start_check(timeout).result() == _SERVING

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

    def retry(
        self, attempt: Callable[[Replica], _Result], standing: Standing = Standing.NEW
    ) -> _Result:
        """Repeats `attempt` over the replicas while they are unavailable, up to the timeout."""
        outage = 0.0  # The silences and the pauses, and so none of the time that we were away.
        pause = 0.02
        for tries in itertools.count(1):
            replica = self.replicas[self._current]
            failure: Error
            try:
                return attempt(replica)
            except grpc.RpcError as status:
                failure = from_status(status, has_worked=standing is Standing.BEGUN)
            except Silence:
                failure = UnavailableError("it sent nothing")
            except EndedEarly:
                failure = UnavailableError("the stream ended early")
            if not isinstance(failure, UnavailableError) and failure.reason not in standing.value:
                raise failure
            if tries == 1:
                _log.warning("%s is unavailable (%s); trying again", replica.address, failure)
            outage += take_last_silence()
            self.move_on()
            if outage >= self.timeout and tries >= len(self.replicas):
                break
            # Jitter keeps a job's ranks from returning all at once.
            slept = pause * _jitter.uniform(0.5, 1)
            time.sleep(slept)
            outage += slept
            pause = min(2 * pause, 1.0, self.timeout)
        raise self._gave_up(failure)

    def _gave_up(self, failure: Error) -> Error:
        if not isinstance(failure, UnavailableError):
            return failure
        addresses = ", ".join(each.address for each in self.replicas)
        return UnavailableError(
            f"no answer from {addresses} in {self.timeout:g} s ({failure}); check that "
            "the server runs there with the same TLS settings, or raise retry_timeout",
            failure.reason or "UNAVAILABLE",
        )

    def call(
        self, name: str, request: Message, response: type[_Response], *, computes: bool = False
    ) -> _Response:
        """A unary RPC. One that `computes`, or writes to a disk, may take any time."""
        return self.retry(
            lambda replica: replica.call(name, request, response, self.patience, computes=computes)
        )


class EndedEarly(Exception):
    """A stream ended with OK before all of it had come, as when a proxy shuts down."""


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()
