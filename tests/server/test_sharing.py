"""A long computation, a stalled log or an odd disk holds nobody else up."""

import json
import subprocess
import sys
import threading

import pytest

from tests.support import heavy
from tests.support.data import draw, gaussian
from tests.support.protocol import Metrics, connect
from tests.support.server import ROOT, run
from tests.support.waiting import eventually


@pytest.fixture
def busy(start_server, heavy_file):
    """A server of one thread that has the heavy job's dataset, its metrics, and a channel."""
    server = start_server("--threads", 1, "--dataset", heavy_file, *Metrics.FLAGS)
    with connect(server) as channel:
        yield server, Metrics(server), channel


def test_small_streams_are_served_while_a_large_pool_is_computed(busy):
    server, metric, channel = busy
    client = server.client()
    client.upload("small", gaussian(1000, 4))
    call = heavy.begin(channel)
    for method in "uniform", "poisson_disk", "herded_epochs":
        assert len(draw(client, "small", 10, 100, method=method)) == 100
    assert metric("batches_computed_total", method="herded_epochs") == 100
    call.cancel()


@pytest.mark.parametrize("world_size", [1, 2])
def test_work_stops_when_its_last_caller_leaves(busy, world_size):
    server, metric, channel = busy
    calls = [heavy.begin(channel, rank=rank, world_size=world_size) for rank in range(world_size)]
    for call in calls:
        assert not server.is_idle()
        call.cancel()
    eventually(server.is_idle)
    assert metric("batches_computed_total") == 0


def test_a_computing_server_says_so_to_those_who_ask_for_progress(busy):
    _, _, channel = busy
    call = heavy.begin(channel, report_progress=True)
    assert [next(call).progress.stage for _ in range(2)] == ["computing batches"] * 2
    call.cancel()


def test_a_client_waits_for_a_computing_server(busy):
    server, _, _ = busy
    script = f"""
import os, sys, threading, varibatch
stream = varibatch.Client(sys.argv[1], retry_timeout=2.5).batches(
    "heavy", {heavy.BATCH_SIZE}, pool={heavy.POOL})
threading.Timer(4, os._exit, [0]).start()
try:
    next(stream)
except varibatch.Error:
    os._exit(1)
"""
    assert "trying again" not in run(sys.executable, "-c", script, server.address).stderr


def test_sigterm_does_not_wait_for_what_cannot_be_interrupted(start_server):
    # Far longer than the 30 s that stop() allows: only uploads get the drain's time.
    server = start_server("--drain-seconds", 600, "--threads", 1)
    client = server.client(retry_timeout=0.1)
    client.upload("data", gaussian(4096, 64))
    options = {"method": "kdpp_coreset", "kernel": "rbf", "cells": 4096}

    def decompose():
        with pytest.raises(Exception, match="no answer"):
            client.plan("data", 100, **options)

    caller = threading.Thread(target=decompose)
    caller.start()
    eventually(lambda: server.cpu_seconds() > 2)
    server.stop()
    caller.join()


def test_a_stalled_log_costs_lines_which_are_counted(start_server):
    server = start_server(*Metrics.FLAGS, stderr=subprocess.PIPE)
    metric, client, name = Metrics(server), server.client(), "é" * 100
    client.upload(name, gaussian(10, 2))
    for _ in range(2000):
        client.describe(name)
    dropped = metric("log_lines_dropped_total")
    assert dropped > 0
    described = 0
    for line in map(json.loads, server.process.stderr):
        described += line.get("rpc") == "DescribeDataset"
        if line["event"] == "log_lines_dropped":
            break
    assert (line["lines"], described) == (dropped, 2000 - dropped)


def odd_disk(**variables):
    return {"LD_PRELOAD": str(ROOT / "build/bin/libodd-disk.so"), **variables}


def test_a_folder_that_cannot_be_synced_still_stores(start_server, tmp_path):
    server = start_server("--state-dir", tmp_path / "new", env=odd_disk(ODD_DISK_FOLDERS="1"))
    stored = server.client().upload("data", gaussian(10, 2))
    server.kill()
    server.start()
    assert server.client().describe("data") == stored


def test_a_sync_that_outlasts_the_time_out_is_waited_for(start_server, tmp_path, caplog):
    # An upload syncs two files.
    server = start_server("--state-dir", tmp_path, env=odd_disk(ODD_DISK_SECONDS="2"))
    assert server.client(retry_timeout=1).upload("data", gaussian(10, 2)).rows == 10
    assert caplog.text == ""
