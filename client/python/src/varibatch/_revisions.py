"""Which revision of a method a request gets."""

from __future__ import annotations

import threading
import weakref
from typing import NamedTuple

from varibatch.v1 import sampler_pb2

Metadata = tuple[tuple[str, str], ...]


def to_wire(spec: sampler_pb2.SamplerSpec) -> Metadata:
    """The metadata that asks for `spec`'s revision: if it pins none, the resumed or the newest.

    A server from before revisions refuses the field, so the first is asked for by leaving it out.
    """
    if not spec.HasField("revision"):
        return (("varibatch-revision", "newest"),)
    if spec.revision == 1:
        spec.ClearField("revision")
    return ()


class Source(NamedTuple):
    """What a feedback run's batches are asked for with."""

    address: str
    dataset: str
    signals: str | None


class FeedbackRun:
    """A Feedback's place and revision.

    A hand-written loop tells `Client.batches` nothing but `signals=feedback.signals`, which may be
    None. The run is found by that, so that it keeps one revision from its start to its end.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.revision: int | None = None

    def offer_signals(self) -> str | None:
        """The snapshot's id. Of runs that have the same, the last to give it out is meant."""
        with _lock:
            _offers[self.source] = self
        return self.source.signals

    @staticmethod
    def that_offered(source: Source) -> FeedbackRun | None:
        with _lock:
            run = _offers.get(source)
        return run if run is not None and run.source == source else None


_lock = threading.Lock()
_offers: weakref.WeakValueDictionary[Source, FeedbackRun] = weakref.WeakValueDictionary()
