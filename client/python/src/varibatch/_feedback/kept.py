"""A run's signals as a checkpoint holds them, so that it resumes on any server with the data."""

from __future__ import annotations

import base64
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from varibatch._client import Client
from varibatch._connection.reader import Reader
from varibatch._connection.replicas import EndedEarly, Replica
from varibatch._errors import InvalidArgumentError
from varibatch.v1 import signals_pb2 as pb


class Added(NamedTuple):
    """What a round has added to its base."""

    reports: list[pb.ReportSignalsRequest]
    is_sealed: bool

    def rows_at(self, step: int) -> int:
        return sum(list(report.steps).count(step) for report in self.reports)


def read(client: Client, which: pb.FeedbackRound, *, base: bool = False) -> Added:
    request = pb.ReadSignalsRequest(round=which, base=base)

    def attempt(replica: Replica) -> list[Any]:
        call = replica.start("unary_stream", "ReadSignals", request, pb.ReadSignalsResponse)
        replies = Reader(call).rest(client._connection.patience, replica.start_check)
        if not replies or not replies[-1].HasField("sealed"):
            raise EndedEarly
        return replies

    *replies, last = client._connection.retry(attempt)
    return Added([reply.report for reply in replies], last.sealed)


def pack(content_id: str, base: Added, rounds: Sequence[Added]) -> dict[str, Any]:
    """As plain values, which JSON and `torch.load(weights_only=True)` take."""

    def plain(added: Added) -> dict[str, Any]:
        texts = [base64.b64encode(each.SerializeToString()).decode() for each in added.reports]
        return {"reports": texts, "sealed": added.is_sealed}

    return {"content_id": content_id, "base": plain(base), "rounds": list(map(plain, rounds))}


def restore(client: Client, first: pb.FeedbackRound, kept: Mapping[str, Any]) -> None:
    """Gives the server `first`, its base and the rounds after it. Every rank may do so at once."""
    if first.base_signals:
        job = f"restoring-{first.base_signals}"
        _replay(client, pb.FeedbackRound(dataset=first.dataset, job=job), kept["base"])
    signals = first.base_signals
    for number, added in zip(itertools.count(first.epoch), kept["rounds"]):
        which = pb.FeedbackRound(
            dataset=first.dataset, job=first.job, epoch=number, base_signals=signals
        )
        signals = _replay(client, which, added)


def _replay(client: Client, which: pb.FeedbackRound, added: Mapping[str, Any]) -> str:
    """The round's snapshot, if it was sealed."""
    call = client._connection.call
    for report in _decoded(added["reports"]):
        report.round.CopyFrom(which)
        call("ReportSignals", report, pb.ReportSignalsResponse, computes=True)
    if not added["sealed"]:
        return ""
    seal = pb.SealSignalsRequest(round=which, world_size=1)
    return call("SealSignals", seal, pb.SealSignalsResponse, computes=True).signals


def _decoded(texts: Sequence[str]) -> Iterator[pb.ReportSignalsRequest]:
    for text in texts:
        try:
            yield pb.ReportSignalsRequest.FromString(base64.b64decode(text, validate=True))
        except (ValueError, DecodeError) as error:
            raise InvalidArgumentError(
                f"the checkpoint's signals are damaged ({error}); resume from another"
            ) from None
