"""Replacing, deleting, listing, and loading by path."""

import itertools

import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import (
    SMALL_WINDOW,
    chunk,
    connect,
    header,
    stream,
    stream_request,
    upload,
)
from tests.support.waiting import eventually


def test_a_stream_keeps_the_version_it_began_with(start_server, tmp_path):
    server = start_server("--data-root", tmp_path, "--state-dir", tmp_path / "state")
    client = server.client()
    np.save(tmp_path / "x.npy", gaussian(5000, 8))
    client.load("data", "x.npy")
    expected = draw(client, "data", 100, 3000, method="poisson_disk")
    with connect(server, SMALL_WINDOW) as channel:
        spec = {"batch_size": 100, "poisson_disk": {}}
        call = stream(channel, stream_request("data", spec, count=3000))
        plan = next(call).plan
        np.save(tmp_path / "x.npy", gaussian(200, 8, seed=1))
        assert client.load("data", "x.npy").rows == 200
        assert client.plan("data", 100, method="poisson_disk").plan_id != plan.plan_id
        client.delete("data")
        assert [batch.indices for each in call for batch in each.batches] == expected.tolist()


def test_equal_content_is_held_once_and_freed_with_its_last_name(monitored):
    server, metric = monitored()
    client = server.client()
    features = gaussian(20_000, 64)
    for name in "a", "b":
        client.upload(name, features)
    assert features.nbytes <= metric("memory_used_bytes") < 1.1 * features.nbytes
    running = client.batches("a", 10, method="poisson_disk")
    prepared = metric("structures_prepared_total")
    client.delete("a")
    client.plan("b", 10, method="poisson_disk")
    assert metric("structures_prepared_total") == prepared
    client.delete("b")
    next(running)
    running.close()
    eventually(lambda: metric("memory_used_bytes") < 0.1 * features.nbytes)


def test_equal_rows_keep_their_own_class_names(client):
    for name, labels in ("pets", ["cat", "dog"]), ("trees", ["elm", "oak"]):
        client.upload(name, gaussian(2, 2), labels)
    assert list(client.describe("pets").classes) == ["cat", "dog"]
    assert list(client.describe("trees").classes) == ["elm", "oak"]


def test_a_listing_goes_on_past_one_page(start_server):
    server = start_server()
    names = [f"{number:04}" for number in range(1002)]
    with connect(server) as channel:
        for group in itertools.batched(names, 20):
            calls = [upload(channel, [header(name, 1, 1), chunk(np.ones(1))]) for name in group]
            assert all(call.result().dataset.rows == 1 for call in calls)
    assert [info.name for info in server.client().datasets()] == names


def test_only_paths_under_the_data_root_are_loaded(start_server, tmp_path):
    root, outside = tmp_path / "data", tmp_path / "data-private"
    for folder in root / "inner", root / "shards", outside:
        folder.mkdir(parents=True)
        np.save(folder / "x.npy", np.arange(6))
    (root / "within.npy").symlink_to("inner/x.npy")
    (root / "escape.npy").symlink_to(outside / "x.npy")
    (root / "door").symlink_to(outside)
    (root / "shards/y.npy").symlink_to(outside / "x.npy")
    (root / "loop.npy").symlink_to("loop.npy")
    (tmp_path / "alias").symlink_to(root)
    client = start_server("--data-root", tmp_path / "alias").client()

    for path in "inner/x.npy", "inner/../within.npy", f"{root}/inner/x.npy":
        assert client.load("good", path, labels=path).class_count == 6

    messages = set()
    for path in [
        "../data-private/x.npy",
        "../data-private/absent.npy",
        f"{outside}/x.npy",
        "escape.npy",
        "door/x.npy",
        "door/../data-private/x.npy",
        "shards",
        "loop.npy",
        "inner/x.npy\0.npy",
        "x" * 100_000,
    ]:
        with pytest.raises(varibatch.AccessError, match="features path .* data root") as caught:
            client.load("bad", path)
        messages.add(str(caught.value))
        with pytest.raises(varibatch.AccessError, match="labels path"):
            client.load("bad", "inner/x.npy", labels=path)
    assert len(messages) == 1
    assert [info.name for info in client.datasets()] == ["good"]


def test_without_a_data_root_nothing_is_loaded(client, features_file):
    with pytest.raises(varibatch.AccessError, match="--data-root"):
        client.load("file", str(features_file))


def test_a_data_root_must_be_a_folder(failed_start, tmp_path):
    assert "--data-root" in failed_start("--data-root", tmp_path / "absent")
