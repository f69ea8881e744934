"""The users of a shared server. Each works until `over` is set, and can then be checked."""

import contextlib
import hashlib
import itertools
import random
import time

import grpc
import numpy as np

import varibatch
from tests.support.data import gaussian
from tests.support.prompts import graded_pool, play, rewards_of
from tests.support.protocol import SERVICE, SMALL_WINDOW, chunk, connect, header, stream, upload
from tests.support.protocol import stream_request as request_for
from varibatch.v1 import dataset_pb2

ROWS = 6000
TOKEN = "everybody-0123456789"
AS_ADMIN = {"metadata": [("authorization", f"Bearer {TOKEN}")]}
SOON = (("grpc.initial_reconnect_backoff_ms", 20), ("grpc.max_reconnect_backoff_ms", 50))


def reason_of(failure):
    return dict(failure.trailing_metadata() or ()).get("varibatch-reason")


class Trainer:
    """Reads one endless stream through the Python client, which resumes it."""

    def __init__(self, dataset="steady", **options):
        self._dataset, self._options = dataset, options
        self._hash = hashlib.sha256()
        self.done = 0

    def run(self, server, over):
        with server.client(token=TOKEN) as client:
            for batch in client.batches(self._dataset, 50, start=1, **self._options):
                self._hash.update(batch.indices.tobytes() + batch.weights.tobytes())
                self.done += 1
                if self.done % 200 == 0 and over.wait(0.02):
                    return

    def check(self, quiet):
        expected = hashlib.sha256()
        for batch in quiet.client().batches(
            self._dataset, 50, start=1, count=self.done, **self._options
        ):
            expected.update(batch.indices.tobytes() + batch.weights.tobytes())
        assert self._hash.digest() == expected.digest()


class Visitor:
    """Opens streams as a bare gRPC client, reads them quickly or slowly, and may vanish."""

    METHODS = "uniform", "stratified", "herded_epochs", "neighbors", "poisson_disk", "herding"

    def __init__(self, seed):
        self._choices = random.Random(seed)
        self._seen = []
        self.done = self.refused = 0

    def run(self, server, over):
        while not over.is_set():
            with connect(server, SMALL_WINDOW + SOON) as channel:
                self._visit(channel)

    def _visit(self, channel):
        choose = self._choices.choice
        method, world_size = choose(self.METHODS), choose([1, 2])
        size = 16 if method == "herding" else choose([16, 128])
        spec = {"batch_size": size, "seed": choose(range(3)), method: {}}
        place = {"start_step": choose(range(200)), "rank": choose(range(world_size))}
        request = request_for("steady", spec, count=60, world_size=world_size, **place)
        pause, messages = choose([0, 0, 0.1]), choose([None, None, 0, 1])
        batches, admitted = [], False
        try:
            call = stream(channel, request, wait_for_ready=True, **AS_ADMIN)
            admitted = next(call).HasField("plan")
            for message in itertools.islice(call, messages):
                batches += message.batches
                time.sleep(pause)
            self.done += 1
        except grpc.RpcError as failure:
            if reason_of(failure) not in ([None] if admitted else [None, "MEMORY_EXHAUSTED"]):
                raise
            self.refused += reason_of(failure) is not None
        request.count = len(batches)
        self._seen.append((request, self._digest(batches)))

    @staticmethod
    def _digest(batches):
        return hashlib.sha256(b"".join(batch.SerializeToString() for batch in batches)).digest()

    def check(self, quiet):
        with connect(quiet) as channel:
            for request, digest in self._seen:
                replies = stream(channel, request) if request.count else ()
                assert self._digest(each for reply in replies for each in reply.batches) == digest


class Reporter:
    """Reports a third of the rows in each round, so that a snapshot depends on three rounds."""

    def __init__(self):
        self._sealed = []
        self.done = 0

    def run(self, server, over):
        with server.client(token=TOKEN) as client:
            job = varibatch.Feedback(client, "steady")
            signals = gaussian(ROWS, 3)
            rows = np.arange(ROWS)
            while not over.is_set():
                for part in np.array_split(rows, 4):
                    self._until_there_is_memory(job, self._report, part, signals[part])
                snapshot = self._until_there_is_memory(job, varibatch.Feedback.seal)
                assert job.lost_rows == 0
                self._sealed.append((snapshot, signals.copy()))
                self.done += 1
                rows = np.arange(self.done % 3, ROWS, 3)
                signals[rows] = gaussian(len(rows), 3, self.done)
                over.wait(0.2)

    @staticmethod
    def _report(job, rows, signals):
        job.report(0, rows, signals)
        job.flush()

    @staticmethod
    def _until_there_is_memory(job, call, *arguments):
        while True:
            refused = job.refused
            try:
                result = call(job, *arguments)
                if job.refused == refused:
                    return result
            except varibatch.LimitError:
                time.sleep(0.05)

    def check(self, quiet):
        with quiet.client() as client:
            for snapshot, signals in self._sealed:
                assert snapshot == client.upload_signals("steady", signals)


class Learner:
    """Plays a curriculum, which every kill takes from the server."""

    RATES = graded_pool(ROWS)[1]

    def __init__(self):
        self._drawn = []
        self.done = 0

    def run(self, server, over):
        run = None
        with server.client(token=TOKEN) as client:
            while not over.wait(0.05):
                with contextlib.suppress(varibatch.LimitError):
                    run = run or varibatch.Curriculum(client, "steady", 16)
                    batch = run.draw()
                    while not self._is_taken(run, batch):
                        time.sleep(0.05)
                    self._drawn.append(batch.indices)
                    self.done += 1

    def _is_taken(self, run, batch):
        with contextlib.suppress(varibatch.LimitError):
            run.report(batch, rewards_of(batch, self.RATES))
            return True
        return False

    def check(self, quiet):
        run = varibatch.Curriculum(quiet.client(), "steady", 16)
        assert np.array_equal(play(run, self.RATES, self.done), self._drawn)


class Gatekeeper:
    """Gives out one token after another, each of which withdraws the one before."""

    def __init__(self, file):
        self._file = file
        self.done = 0
        self._write("")

    def run(self, server, over):
        while not over.wait(0.05):
            former, guest = (f"guest-{number:020}" for number in (self.done - 1, self.done))
            self._write(f"reader {guest}\n")
            if self._is_admitted(server, guest):
                assert not self._is_admitted(server, former)
                self.done += 1

    def _write(self, lines):
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"admin {TOKEN}\n{lines}")
        draft.replace(self._file)

    @staticmethod
    def _is_admitted(server, token):
        with server.client(token=token) as client, contextlib.suppress(varibatch.AccessError):
            return bool(client.datasets())
        return False


class Administrator:
    """Replaces and deletes three datasets. A version is known by its number of rows."""

    FEATURES = gaussian(125_000, 32)

    def __init__(self, seed):
        self._choices = random.Random(seed)
        # By name, the versions that the server may hold; None for no dataset.
        self._allowed = {name: {None} for name in "abc"}
        self.done = self.refused = 0

    def run(self, server, over):
        with connect(server, SOON) as channel, server.client(token=TOKEN) as client:
            while not over.wait(0.05):
                self._change(channel)
                self.compare_with(client)

    def _change(self, channel):
        name = self._choices.choice("abc")
        rows = self._choices.choice([None, self._choices.randrange(1, len(self.FEATURES))])
        try:
            if rows is None:
                request = dataset_pb2.DeleteDatasetRequest(name=name).SerializeToString()
                channel.unary_unary(SERVICE + "DeleteDataset")(request, **AS_ADMIN)
            else:
                messages = [header(name, rows, 32), chunk(self.FEATURES[:rows])]
                upload(channel, messages, **AS_ADMIN).result()
            self._allowed[name] = {rows}
            self.done += 1
        except grpc.RpcError as failure:
            if reason_of(failure) not in (None, "MEMORY_EXHAUSTED", "DATASET_NOT_FOUND"):
                raise
            self.refused += reason_of(failure) == "MEMORY_EXHAUSTED"
            if reason_of(failure) is None:
                self._allowed[name].add(rows)

    def compare_with(self, client):
        listed = client.datasets()
        assert not any(info.damage for info in listed)
        held = {info.name: info.rows for info in listed}
        for name, versions in self._allowed.items():
            assert held.get(name) in versions
            self._allowed[name] = {held.get(name)}
