"""Valid inputs for each fuzz target to start from."""

import io
import itertools
import tempfile
from pathlib import Path

import numpy as np

from tests.robustness.fuzz.file_seeds import FILE_TARGETS
from tests.support.data import METHODS, gaussian
from tests.support.protocol import SERVICE, chunk, connect, header, stream_request
from tests.support.server import Server
from varibatch.v1 import signals_pb2
from varibatch.v1 import statistics_pb2 as statistics

FINDINGS = Path(__file__).parent / "findings"


def npy():
    types = ["<f4", ">f8", "<f2", "g", "|u1", "<i8", ">i2", "?", "<U3", "|S2"]
    for kind, shape, order in itertools.product(types, [(6,), (3, 2), (1, 3, 2)], "CF"):
        file = io.BytesIO()
        array = np.arange(6).reshape(shape).astype(kind, order=order)
        np.lib.format.write_array(file, array, version=(len(shape), 0))
        yield file.getvalue()


def report(job, columns=2):
    values = gaussian(2, columns).tobytes()
    fields = {"columns": columns, "rows": [2, 0], "steps": [4, 5], "values": values}
    return signals_pb2.ReportSignalsRequest(round={"dataset": "None", "job": job}, **fields)


def state():
    with tempfile.TemporaryDirectory() as folder, Server("--state-dir", folder) as server:
        for labels in None, [5, -1, 5], ["cat", "", "dog"]:
            server.client().upload(str(labels), gaussian(3, 2), labels, keep_missing=True)
        attributes = {"length": [7, -1, 7], "weight": [0.5, 2, 1], "source": ["web", "", "code"]}
        server.client().upload("attributes", None, attributes=attributes, keep_missing=True)
        with connect(server) as channel:
            for rpc, message in [
                ("ReportSignals", report("open")),
                ("ReportSignals", report("sealed")),
                ("SealSignals", signals_pb2.SealSignalsRequest(round=report("sealed").round)),
            ]:
                channel.unary_unary(SERVICE + rpc)(message.SerializeToString())
        yield from (path.read_bytes() for path in Path(folder).rglob("*.vb*"))


def request():
    """The first byte is a position in request.cc's list of RPCs."""
    kernels = [{"type": 1, "center": True}, {"type": 2, "label_weight": 0.5}, {"bandwidth": 2}]
    targets = [{"balanced": {}}, {"flat": {"bandwidth": 3}}, {"custom": {"row_weights": [1] * 24}}]
    extras = [{}, {"weights": 2, "marginal_draws": 200}, {"weights": 3}]
    extras += [{"kernel": each} for each in kernels] + [{"target": each} for each in targets]
    own = {"poisson_disk": {"radius": 0.1}, "kdpp_coreset": {"cells": 8}}
    own |= dict.fromkeys(["dpp_map", "herding", "sbq", "herded_epochs"], {"pool": 2})  # noqa: RUF024
    messages = [(6, report("job")), (6, report("job", columns=50))]
    for method, extra in itertools.product(METHODS, extras):
        spec = {"batch_size": 4, "seed": 1, method: own.get(method, {}), **extra}
        fields = {"start_step": 9, "count": 3, "rank": 1, "world_size": 2, "report_mmd": not extra}
        messages.append((0, stream_request("a", spec, **fields)))
        messages.append((1, statistics.InspectSamplerRequest(spec=spec, batches=3)))
    for kernel, target in zip(kernels, targets, strict=True):
        test = {"kernel": kernel, "permutations": 9, "seed": 1}
        messages += [
            (2, statistics.EvaluateMeanEmbeddingRequest(kernel=kernel, target=target, rows=[0, 5])),
            (2, statistics.EvaluateMeanEmbeddingRequest(points=gaussian(2, 3).tobytes())),
            (
                3,
                statistics.TestMmdRequest(
                    first={"rows": [0, 1, 2]}, second={"rows": [3, 4]}, **test
                ),
            ),
            (4, statistics.TestHsicRequest(**test)),
            (4, statistics.TestHsicRequest(other_dataset="b", other_kernel=kernel, **test)),
        ]
    yield from (bytes([rpc]) + message.SerializeToString() for rpc, message in messages)
    upload = [header("a", 2, 2, has_labels=True), chunk(np.eye(2), labels=[1, 0], label_names="xy")]
    entries = chunk(np.ones(2), entry_columns=np.int32([2, 0]).tobytes(), row_entries=[2, 0])
    for parts in upload, [header("a", 2, 3, sparse_entries=2), entries]:
        yield b"\5" + b"".join(bytes([one.ByteSize()]) + one.SerializeToString() for one in parts)


TARGETS = {"npy": npy, "state": state, "request": request} | FILE_TARGETS


def write_corpus(target, folder):
    """Writes the target's seeds, and the inputs that once broke it, and returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    findings = [path.read_bytes() for path in sorted(FINDINGS.glob(f"{target}-*"))]
    paths = []
    for number, content in enumerate([*TARGETS[target](), *findings]):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(content)
    return paths
