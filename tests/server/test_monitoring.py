"""Metrics and logs."""

import re

import pytest

import varibatch
from tests.support.data import gaussian
from tests.support.protocol import events
from tests.support.server import ROOT


def test_metrics_count_what_clients_saw_and_are_all_documented(monitored):
    server, metric = monitored()
    client = server.client()
    batches = list(client.batches("points", 20, count=30, method="poisson_disk", radius=1.5))
    with pytest.raises(varibatch.NotFoundError):
        client.describe("absent")

    method = {"method": "poisson_disk"}
    assert metric("batches_sent_total", **method) == metric("batches_computed_total") == 30
    assert metric("filled_rows_total", **method) == sum(batch.filled for batch in batches) > 0
    assert metric("preparation_seconds_count", **method) == 1
    assert metric("batch_seconds_sum", **method) > 0
    assert metric("calls_total", rpc="DescribeDataset", outcome="DATASET_NOT_FOUND") == 1
    assert metric("datasets") == 1
    manual = (ROOT / "docs/server.md").read_text()
    for name in re.findall(r"# TYPE varibatch_(\w+)", metric.text()):
        assert f"`{name}" in manual


def test_a_name_stays_text_in_the_log_and_out_of_the_metrics(monitored):
    server, metric = monitored()
    name = '"}, {"level": "error"} \\ %s \u2028 \u202e'
    server.client().upload(name, gaussian(5, 2))
    (call,) = events(server, "call")
    assert (call["rpc"], call["dataset"], call["outcome"]) == ("UploadDataset", name, "OK")
    assert server.log.isascii()
    assert "level" not in metric.text()


def test_the_log_level(start_server):
    server = start_server("--log-level", "warning")
    server.client().datasets()
    with pytest.raises(varibatch.NotFoundError):
        server.client().describe("absent")
    assert [each["outcome"] for each in events(server)] == ["DATASET_NOT_FOUND"]
