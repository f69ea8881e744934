"""The server as a client in another language sees it: bare gRPC calls, metrics and logs."""

import contextlib
import json
import urllib.request

import grpc
import pytest

from varibatch.v1 import dataset_pb2, service_pb2

SERVICE = "/varibatch.v1.VaribatchService/"
# Without this, gRPC lets a reader that takes nothing buffer many megabytes.
SMALL_WINDOW = (("grpc.http2.bdp_probe", 0),)


def connect(server, options=()):
    own = (("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1))
    return grpc.insecure_channel(server.address, (*own, *options))


def _serialize(message):
    return message if isinstance(message, bytes) else message.SerializeToString()


def stream_request(dataset, spec=None, **fields):
    spec = {"batch_size": 10, "uniform": {}} if spec is None else spec
    return service_pb2.StreamBatchesRequest(dataset=dataset, spec=spec, **fields)


def stream(channel, request, **options):
    """The StreamBatches call for a message, or for bytes."""
    response = service_pb2.StreamBatchesResponse.FromString
    return channel.unary_stream(SERVICE + "StreamBatches", _serialize, response)(request, **options)


def upload(channel, messages, **options):
    """The future of an UploadDataset call."""
    response = dataset_pb2.UploadDatasetResponse.FromString
    call = channel.stream_unary(SERVICE + "UploadDataset", _serialize, response)
    return call.future(iter(messages), **options)


def header(name, rows, columns, **fields):
    fields |= {"name": name, "rows": rows, "columns": columns}
    return dataset_pb2.UploadDatasetRequest(header=fields)


def chunk(features=None, **fields):
    values = b"" if features is None else features.astype("<f4").tobytes()
    return dataset_pb2.UploadDatasetRequest(chunk={"features": values, **fields})


@contextlib.contextmanager
def refused(code, reason, text=""):
    """The block must fail with this status code, this reason, and `text` in its message."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    failure = caught.value
    reasons = dict(failure.trailing_metadata())
    assert (failure.code().name, reasons.get("varibatch-reason")) == (code, reason), failure
    assert text in failure.details()


def events(server, event=None):
    """The server's log, every line of which must be JSON."""
    records = [json.loads(line) for line in server.log.split("\n")[:-1]]
    return [record for record in records if event in (None, record["event"])]


class Metrics:
    """Reads the metrics of a server that was just started with Metrics.FLAGS."""

    FLAGS = ("--metrics-listen", "127.0.0.1:0")

    def __init__(self, server):
        self.url = f"http://{server.process.stdout.readline().split()[-1]}/metrics"

    def text(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url, timeout=30) as response:
            return response.read().decode()

    def __call__(self, name, **labels):
        """The sum of the series of varibatch_NAME that have these labels."""
        samples = (line.rsplit(" ", 1) for line in self.text().splitlines())
        return sum(
            float(value)
            for series, value in samples
            if series.split("{")[0] == f"varibatch_{name}"
            and all(f'{label}="{text}"' in series for label, text in labels.items())
        )
