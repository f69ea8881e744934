"""Bad requests and bad uploads get a status, a reason and a message, and change nothing."""

import queue

import grpc
import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import (
    SERVICE,
    chunk,
    events,
    header,
    refused,
    stream,
    stream_request,
    upload,
)
from tests.support.waiting import eventually
from varibatch.v1 import sampler_pb2

ROWS = gaussian(4, 3)


def spec(batch_size=10, **fields):
    return {"spec": {"batch_size": batch_size, **fields}}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (spec(0), "batch_size is 0"),
        (spec(-3), "batch_size is -3"),
        (spec(501), "500"),
        ({"rank": 1}, "rank is 1; it must be between 0 and 0"),
        ({"rank": -1, "world_size": 2}, "rank is -1"),
        ({"world_size": 0}, "world_size is 0"),
        (spec(300) | {"world_size": 8}, "not divisible by world_size 8; use 296 or 304"),
        ({"start_step": -1}, "start_step is -1"),
        ({"start_step": 2**62}, "start_step is"),
        ({"count": -1}, "count is -1"),
        ({"start_step": 5, "count": 2**63 - 1}, "count is"),
        (spec(weights=9), "weights is 9"),
        (spec(kernel={"type": 9}), "kernel.type is 9"),
        (spec(poisson_disk={"radius": float("nan")}), "radius"),
    ],
)
def test_a_bad_option_is_named(channel, dataset, fields, text):
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", text):
        next(stream(channel, stream_request(dataset, **fields)))


def test_an_unknown_dataset(channel):
    with refused("NOT_FOUND", "DATASET_NOT_FOUND", "'absent'"):
        next(stream(channel, stream_request("absent")))


@pytest.mark.parametrize(
    "name", ["", "x" * 100_000, "two\nlines", "\x1b[2J", "\x9b2J", "nul\0"], ids=len
)
def test_a_bad_name(channel, name):
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", "name"):
        next(stream(channel, stream_request(name)))
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", "name"):
        upload(channel, [header(name, 4, 3), chunk(ROWS)]).result()


def test_bytes_that_are_no_request(channel):
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", "not a StreamBatchesRequest"):
        next(stream(channel, b"\xff" * 20))


def test_a_call_without_a_message(channel):
    with pytest.raises(grpc.RpcError):
        next(channel.stream_stream(SERVICE + "StreamBatches")(iter([])))


def test_a_method_from_a_newer_protocol_is_not_taken_for_the_default(channel, dataset):
    empty_field_40 = b"\xc2\x02\x00"
    newer = sampler_pb2.SamplerSpec.FromString(b"\x08\x0a" + empty_field_40)
    with refused("INVALID_ARGUMENT", "INVALID_REQUEST", "SamplerSpec has field number 40"):
        next(stream(channel, stream_request(dataset, newer)))


def test_a_failed_precondition_has_its_own_reason(channel, client, dataset):
    with refused("FAILED_PRECONDITION", "PLAN_CHANGED", "allow_plan_change"):
        next(stream(channel, stream_request(dataset, plan_id="another")))
    client.upload("unlabelled", gaussian(50, 3))
    with refused("FAILED_PRECONDITION", "LABELS_REQUIRED"):
        next(stream(channel, stream_request("unlabelled", **spec(target={"balanced": {}}))))


def with_value(value):
    rows = ROWS.copy()
    rows[2, 1] = value
    return rows


PLAIN = header("kept", 4, 3)
LABELLED = header("kept", 4, 3, has_labels=True)


@pytest.mark.parametrize(
    ("messages", "reason", "text"),
    [
        ([], "INVALID_REQUEST", "begin with a header"),
        ([chunk(ROWS)], "INVALID_REQUEST", "begin with a header"),
        ([PLAIN, PLAIN], "INVALID_REQUEST", "only chunks"),
        ([header("kept", 0, 3)], "INVALID_DATA", "0 rows"),
        ([PLAIN, chunk(with_value(np.nan))], "INVALID_DATA", "row 2, column 1"),
        ([PLAIN, chunk(with_value(-np.inf))], "INVALID_DATA", "row 2, column 1"),
        ([PLAIN, chunk(ROWS[:3])], "INVALID_DATA", "broke off after 36 of 48 bytes"),
        ([PLAIN, chunk(ROWS), chunk(ROWS)], "INVALID_DATA", "more than the 48 bytes"),
        ([PLAIN, chunk(ROWS, labels=[0])], "INVALID_DATA", "has_labels"),
        ([LABELLED, chunk(ROWS, labels=[0, 1])], "INVALID_DATA", "2 labels for 4 rows"),
        ([LABELLED, chunk(ROWS, labels=[0] * 5)], "INVALID_DATA", "more than the 4 labels"),
        ([LABELLED, chunk(ROWS, labels=[0, 0, 1, 0], label_names="a")], "INVALID_DATA", "label 1"),
    ],
)
def test_a_bad_upload_leaves_the_old_dataset(channel, client, messages, reason, text):
    before = client.upload("kept", gaussian(20, 2))
    with refused("INVALID_ARGUMENT", reason, text):
        upload(channel, messages).result()
    assert client.describe("kept") == before


def test_a_cancelled_upload_stores_nothing_even_with_all_its_data(server, channel, client):
    released = queue.SimpleQueue()
    sent = queue.SimpleQueue()

    def unfinished():
        yield header("abandoned", 4, 3)
        yield chunk(ROWS)
        sent.put(True)
        released.get()

    call = upload(channel, unfinished())
    sent.get()
    client.datasets()  # By now the server has the upload's messages.
    call.cancel()
    released.put(True)
    eventually(lambda: any(call["dataset"] == "abandoned" for call in events(server, "call")))
    with pytest.raises(varibatch.NotFoundError):
        client.describe("abandoned")


def test_chunks_may_end_anywhere(channel, client):
    labels = ["b", "a", "b", "c"]
    data = ROWS.tobytes()
    pieces = [
        chunk(),
        chunk(labels=[0, 1], label_names="b"),
        chunk(labels=[0, 2], label_names="ac"),
    ]
    for piece, part in zip(pieces, [data[:5], data[5:30], data[30:]], strict=True):
        piece.chunk.features = part
    info = upload(channel, [header("pieces", 4, 3, has_labels=True), *pieces]).result().dataset
    assert [(each.label, each.rows) for each in info.classes] == [("a", 1), ("b", 2), ("c", 1)]
    assert info.content_id == client.upload("whole", ROWS, labels).content_id
    assert np.array_equal(draw(client, "pieces", 2, 4), draw(client, "whole", 2, 4))


def test_a_bare_client_gets_the_plan_that_our_clients_get(channel, client, dataset):
    request = stream_request(dataset, {"batch_size": 10}, count=0)
    assert next(stream(channel, request)).plan.plan_id == client.plan(dataset, 10).plan_id


def test_a_stored_request_may_have_a_field_that_has_since_gone(channel, client, dataset):
    """A FeedbackStream's checkpoint of ef014db has 2 in field 8 of its specification."""
    plan_id = client.plan(dataset, 10).plan_id
    request = stream_request(dataset, {"batch_size": 10}, count=0, plan_id=plan_id)
    request.spec.MergeFromString(bytes([8 << 3, 2]))
    assert not next(stream(channel, request)).plan.warnings
