"""Snapshots of signals, and the rounds in which a job's ranks make them."""

import itertools
import time

import numpy as np
import pytest

from tests.support.data import clusters, gaussian
from tests.support.protocol import (
    SERVICE,
    SMALL_WINDOW,
    connect,
    events,
    refused,
    stream,
    stream_request,
)
from tests.support.waiting import eventually
from varibatch.v1 import signals_pb2 as pb

ROWS = 500
ALL = np.arange(ROWS)
OLD, NEW = gaussian(ROWS, 3, seed=1), gaussian(ROWS, 3, seed=2)
_job_numbers = itertools.count()


class Job:
    """A training run's calls about one round, at first that of epoch 0."""

    def __init__(self, channel, dataset):
        self.channel = channel
        self.round = pb.FeedbackRound(dataset=dataset, job=f"job-{next(_job_numbers)}")

    def _start(self, kind, rpc, request):
        response = getattr(pb, f"{rpc}Response").FromString
        call = getattr(self.channel, kind)(SERVICE + rpc, lambda m: m.SerializeToString(), response)
        return call.future(request, wait_for_ready=True)

    def upload(self, matrix, data=None):
        data = matrix.tobytes() if data is None else data
        rows, columns = matrix.shape
        parts = [{"header": {"dataset": self.round.dataset, "rows": rows, "columns": columns}}]
        parts += [{"values": data[at : at + 1001]} for at in range(0, len(data), 1001)]
        messages = (pb.UploadSignalsRequest(**part) for part in parts)
        return self._start("stream_unary", "UploadSignals", messages).result().signals

    def report(self, rows, values, step=0, **changes):
        fields = {"rows": rows, "steps": [step] * len(rows), "values": values.tobytes()} | changes
        request = pb.ReportSignalsRequest(round=self.round, columns=values.shape[1], **fields)
        return self._start("unary_unary", "ReportSignals", request).result()

    def read(self, **fields):
        """The reports, and whether the round is sealed."""
        parse = pb.ReadSignalsResponse.FromString
        call = self.channel.unary_stream(
            SERVICE + "ReadSignals", pb.ReadSignalsRequest.SerializeToString, parse
        )
        *parts, last = call(pb.ReadSignalsRequest(round=self.round, **fields))
        return [part.report for part in parts], last.sealed

    def replay(self, reports):
        for report in reports:
            report.round.CopyFrom(self.round)
            self._start("unary_unary", "ReportSignals", report).result()

    def start_seal(self, **fields):
        request = pb.SealSignalsRequest(round=self.round, **fields)
        return self._start("unary_unary", "SealSignals", request)

    def seal(self, **fields):
        return self.start_seal(**fields).result()

    def advance(self):
        self.round.base_signals = self.seal().signals
        self.round.epoch += 1
        return self.round.base_signals

    def stream(self, signals, count=50):
        spec = {"batch_size": 10, "signals": signals}
        return stream(self.channel, stream_request(self.round.dataset, spec, count=count))

    def batches(self, signals):
        first, *rest = self.stream(signals)
        assert first.plan.spec.signals == signals
        return [list(batch.indices) for message in rest for batch in message.batches]


@pytest.fixture
def job(channel, dataset):
    return Job(channel, dataset)


@pytest.fixture
def own_job(start_server):
    """own_job(*flags) gives a server of its own, and a job on its dataset "data"."""

    def start(*flags):
        server = start_server(*flags)
        server.client().upload("data", *clusters())
        return server, Job(connect(server, SMALL_WINDOW), "data")

    return start


def restart(server, job):
    server.kill()
    server.start()
    job.channel = connect(server)


def test_signals_change_the_batches_and_keep_the_epoch(job):
    old, new = job.upload(OLD), job.upload(NEW)
    assert job.upload(OLD) == old != new
    assert job.batches(old) == job.batches(old) != job.batches(new)
    assert sorted(itertools.chain(*job.batches(new))) == list(ALL)
    with refused("NOT_FOUND", "SIGNALS_NOT_FOUND", "'../absent'"):
        job.batches("../absent")


@pytest.mark.parametrize("columns", [3, 700])
def test_reports_make_the_snapshot_that_an_upload_would(job, columns):
    old, new = gaussian(ROWS, columns, seed=1), gaussian(ROWS, columns, seed=2)
    job.report(ALL[300:], old[300:], step=1)
    job.report(ALL[:300], old[:300], step=2)
    assert job.advance() == job.upload(old)

    job.report(ALL[:100], new[:100], step=9)
    job.report(ALL[:200], -new[:200], step=8)  # Too old for the first hundred.
    job.report(ALL[100:200], new[100:200], step=8)  # The same step again, as after a resume.
    seal = job.seal()
    assert (seal.reported_rows, seal.timed_out) == (200, False)
    assert job.advance() == job.upload(np.concatenate([new[:200], old[200:]]))
    assert job.round.base_signals == job.advance()


@pytest.mark.parametrize(
    ("kind", "columns"), [("SIGNAL_KIND_GRADIENT", 700), ("SIGNAL_KIND_EMBEDDING", 3000)]
)
def test_what_is_read_back_makes_the_same_snapshots_on_another_server(own_job, kind, columns):
    (_, first), (_, second) = own_job(), own_job()
    first.report(ALL[:300], gaussian(300, columns, seed=1), kind=kind)
    base = first.advance()
    first.report(ALL[200:], gaussian(300, columns, seed=2), step=7, kind=kind)
    (of_base, _), (added, is_sealed) = first.read(base=True), first.read()
    assert not is_sealed
    assert [step for report in added for step in report.steps] == [7] * 300
    second.replay(of_base)
    assert second.advance() == base
    second.replay(added)
    assert second.seal().signals == first.seal().signals != base
    added, is_sealed = first.read()
    assert is_sealed
    assert [row for report in added for row in report.rows] == list(ALL[200:])


@pytest.mark.parametrize(
    ("change", "reason", "message"),
    [
        ({"kept": b"short"}, "INVALID_REQUEST", "kept bytes"),
        ({"kept": np.full(3, np.nan, "<f4").tobytes()}, "INVALID_DATA", "not finite"),
        ({"values": OLD[0].tobytes()}, "INVALID_REQUEST", "both values and kept"),
    ],
)
def test_kept_signals_that_were_changed_are_refused(job, change, reason, message):
    job.report([4], OLD[:1])
    [report], _ = job.read()
    report.MergeFrom(pb.ReportSignalsRequest(**change))
    with refused("INVALID_ARGUMENT", reason, message):
        job.replay([report])


def test_a_round_without_reports_or_base_has_no_snapshot(job):
    assert job.seal() == pb.SealSignalsResponse()


def test_a_bad_report_is_refused_whole(job):
    job.report(ALL, OLD)
    not_finite = NEW.copy()
    not_finite[7, 2] = np.inf
    for reason, text, arguments, changes in [
        ("INVALID_DATA", "row 7 is inf in column 2", (ALL, not_finite), {}),
        ("INVALID_DATA", "4 columns", (ALL, gaussian(ROWS, 4)), {}),
        ("INVALID_REQUEST", "row is 500", (ALL + 1, NEW), {}),
        ("INVALID_REQUEST", "row is -1", (ALL - 1, NEW), {}),
        ("INVALID_REQUEST", "step is -1", (ALL, NEW, -1), {}),
        ("INVALID_REQUEST", "one step and 3 values", (ALL, NEW), {"steps": [1]}),
        ("INVALID_REQUEST", "one step and 3 values", (ALL, NEW[1:]), {}),
    ]:
        with refused("INVALID_ARGUMENT", reason, text):
            job.report(*arguments, **changes)
    assert job.advance() == job.upload(OLD)
    with refused("INVALID_ARGUMENT", "INVALID_DATA", "4 columns"):
        job.report(ALL, gaussian(ROWS, 4))
    job.round.base_signals = "absent"
    for call in job.seal, lambda: job.report(ALL, NEW):
        with refused("NOT_FOUND", "SIGNALS_NOT_FOUND"):
            call()


def test_a_bad_upload_or_seal_is_refused(job):
    for text, arguments in [
        ("499 rows", (OLD[1:],)),
        ("is nan", (OLD * np.nan,)),
        ("broke off after 499", (OLD, OLD.tobytes()[:-1])),
        ("more than the 500 rows", (OLD, OLD.tobytes() + b"\0")),
    ]:
        with refused("INVALID_ARGUMENT", "INVALID_DATA", text):
            job.upload(*arguments)
    for fields in {"rank": 1}, {"world_size": 0}, {"timeout_seconds": float("nan")}:
        with refused("INVALID_ARGUMENT", "INVALID_REQUEST", *fields):
            job.seal(**fields)


def test_a_round_is_sealed_when_every_rank_is_waiting(server, job):
    def cancellations():
        return [each["outcome"] for each in events(server, "call")].count("CANCELLED")

    before = cancellations()
    gone = job.start_seal(rank=2, world_size=3)
    job.report(ALL[:250], OLD[:250])
    # A rank that asks twice, one of another job size, and one that has left do not count.
    waiting = [job.start_seal(rank=0, world_size=3) for _ in range(2)]
    waiting.append(job.start_seal(rank=2, world_size=4))
    time.sleep(0.2)
    gone.cancel()
    eventually(lambda: cancellations() > before)
    waiting.append(job.start_seal(rank=1, world_size=3))
    time.sleep(0.2)
    assert not any(call.done() for call in waiting)
    job.report(ALL[250:], OLD[250:])
    seal = job.seal(rank=2, world_size=3)
    assert seal == pb.SealSignalsResponse(signals=job.upload(OLD), reported_rows=ROWS)
    assert all(call.result() == seal for call in waiting)


def test_a_dead_rank_holds_nobody_up_and_a_late_one_changes_nothing(job):
    assert not job.report(ALL[:250], OLD[:250]).already_sealed
    seal = job.seal(rank=0, world_size=2, timeout_seconds=0.1)
    assert (seal.reported_rows, seal.timed_out) == (250, True)
    assert job.report(ALL[250:], OLD[250:]).already_sealed
    assert job.seal(rank=1, world_size=2) == seal
    assert sorted(itertools.chain(*job.batches(seal.signals))) == list(ALL)
    assert not Job(job.channel, job.round.dataset).report(ALL, OLD).already_sealed


def test_reports_and_seals_survive_sigkill(own_job, tmp_path):
    server, job = own_job("--state-dir", tmp_path)
    job.report(ALL[:100], OLD[:100])
    job.report(ALL[100:300], OLD[100:300])
    (journal,) = (tmp_path / "rounds").iterdir()
    job.report(ALL, NEW, step=5)
    journal.write_bytes(journal.read_bytes()[:-99])  # As if the kill had come during that write.
    restart(server, job)
    job.report(ALL[300:], OLD[300:])
    restart(server, job)
    seal = job.seal()
    batches = job.batches(seal.signals)

    restart(server, job)
    assert job.seal(rank=3, world_size=4) == seal
    assert job.batches(seal.signals) == batches
    assert seal.signals == job.upload(OLD)

    (snapshot,) = (tmp_path / "snapshots").iterdir()
    snapshot.write_bytes(snapshot.read_bytes()[:-1] + b"\7")
    restart(server, job)
    with refused("NOT_FOUND", "SIGNALS_NOT_FOUND"):
        job.batches(seal.signals)
    assert job.batches(job.upload(OLD)) == batches
    server.client().delete("data")
    eventually(lambda: not list(tmp_path.rglob("*.vbsignals")))


def test_a_drain_releases_waiting_ranks(own_job):
    server, job = own_job()
    waiting = job.start_seal(world_size=2)
    job.report(ALL, OLD)
    server.stop()
    assert waiting.code().name == "UNAVAILABLE"


@pytest.mark.parametrize("durable", [False, True])
def test_the_least_recently_used_snapshot_goes_unless_a_stream_has_it(own_job, tmp_path, durable):
    state = ["--state-dir", tmp_path] if durable else []
    _, job = own_job("--max-snapshots", 3, "--max-signals-size", "92KiB", *state)
    streamed = job.upload(OLD)
    running = job.stream(streamed, count=None)
    next(running)
    epochs = []
    for epoch in range(4):
        for step in range(10):  # More than fits, unless repeated rows are merged.
            job.report(ALL[:400], NEW[:400] * (epoch + step), step)
        epochs.append(job.advance())
    with refused("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED", "--max-signals-size"):
        job.upload(gaussian(ROWS, 48))
    for kept in streamed, *epochs[2:]:
        assert len(job.batches(kept)) == 50
    with refused("NOT_FOUND", "SIGNALS_NOT_FOUND", "--max-snapshots"):
        job.batches(epochs[1])
    running.cancel()
