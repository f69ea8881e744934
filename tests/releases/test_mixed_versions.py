"""A released client works with today's server, and today's clients with a released server."""

import json
import sys

import grpc
import pytest
from google.protobuf import descriptor_pb2

from tests.releases import inputs
from tests.releases.release import needs_recorded_arithmetic
from tests.releases.tour import tour
from tests.support import protocol
from tests.support.cli import cli_at, lines, save
from tests.support.released_server import ReleasedServer
from tests.support.server import ROOT, run


def assert_as_recorded(results, release):
    recorded = release.read("tour.json")
    assert results["exact"] == recorded["exact"]
    assert results["figures"] == pytest.approx(recorded["figures"], rel=1e-4)


@needs_recorded_arithmetic
def test_the_released_python_client_gets_what_it_did(release, start_server):
    server = start_server("--data-root", release.folder / "config")
    archive = release.folder / "python-client.zip"
    env = {"PYTHONPATH": f"{archive}:{ROOT}"}
    output = run(sys.executable, "-m", "tests.releases.tour", server.address, env=env).stdout
    results = json.loads(output)
    assert results["module"].startswith(str(archive))
    assert_as_recorded(results, release)


@needs_recorded_arithmetic
def test_todays_python_client_works_with_a_released_server(release, released_server):
    with released_server.client() as client:
        assert_as_recorded(tour(client), release)


@needs_recorded_arithmetic
def test_todays_command_line_works_with_a_released_server(release, released_server, tmp_path):
    def cli(*arguments):
        return cli_at(released_server, *arguments)

    recorded = release.read("tour.json")["exact"]
    features, labels = inputs.DATASETS["labelled"]()
    x, y, signals = save(tmp_path, x=features, y=labels, signals=inputs.SIGNALS["narrow"])
    cli("upload", "labelled", x, "--labels", y)
    assert recorded["datasets"]["labelled"] in cli("datasets", "--json").stdout
    assert recorded["snapshots"][0] in cli("upload-signals", "labelled", signals).stdout
    batches = lines(cli("sample", "labelled", "-k10", "--count=12", "--rank=1", "--world-size=2"))
    assert [batch["indices"] for batch in batches] == recorded["batches"]
    inspection = cli("inspect", "labelled", "-k10", "--batches=20", "--target=balanced", "--json")
    assert recorded["plans"][2] in inspection.stdout
    trained = cli("train", "sgd", x, "--labels", y, "--feedback", "-k10", "--steps=25")
    assert lines(trained)[-1]["step"] == 25
    assert any(each.DESCRIPTOR.name == "SealSignalsRequest" for each in released_server.requests)


def test_the_stand_in_hides_what_its_protocol_lacks(server, upload, tmp_path):
    """With a protocol cut down, so that today's server does know more."""
    image = tmp_path / "older.binpb"
    run(ROOT / ".env/build/bin/buf", "build", ROOT, "--output", image)
    files = descriptor_pb2.FileDescriptorSet.FromString(image.read_bytes())
    for file in files.file:
        for message in file.message_type:
            remove_named(message.field, "seed", "steps_per_epoch")
        for enum in file.enum_type:
            remove_named(enum.value, "WEIGHTING_QUADRATURE")
        for service in file.service:
            remove_named(service.method, "ListDatasets")
    image.write_bytes(files.SerializeToString())
    name = upload(*inputs.DATASETS["labelled"]())

    def plan(channel, **fields):
        request = protocol.stream_request(name, {"batch_size": 10, **fields}, count=0)
        return next(protocol.stream(channel, request)).plan

    with ReleasedServer(server, image) as proxy, protocol.connect(proxy) as channel:
        assert (plan(channel).rows, plan(channel).steps_per_epoch) == (inputs.ROWS, 0)
        with protocol.refused("INVALID_ARGUMENT", "INVALID_REQUEST", "has field number 2,"):
            plan(channel, seed=1)
        with protocol.refused("INVALID_ARGUMENT", "INVALID_REQUEST", "weights is 3,"):
            plan(channel, weights="WEIGHTING_QUADRATURE")
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            channel.unary_unary(protocol.SERVICE + "ListDatasets")(b"")


def remove_named(items, *names):
    for item in [item for item in items if item.name in names]:
        items.remove(item)
