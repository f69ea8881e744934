"""The state directory. tests/robustness kills the server at random moments."""

import resource

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw, gaussian
from tests.support.protocol import Metrics, events
from tests.support.waiting import eventually

# Slow enough to prepare that the result is kept on any machine.
COSTLY = {"method": "poisson_disk", "weights": "unbiased", "marginal_draws": 10_000}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "new" / "state"


def restart(server):
    server.kill()
    server.start()
    return Metrics(server)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def flip_last_byte(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1])


def empty(path):
    path.write_bytes(b"")


def test_uploads_replacements_and_deletions_survive_sigkill(monitored, state, tmp_path):
    server, _ = monitored("--state-dir", state)
    client = server.client()
    features, labels = clusters()
    names = ["../../escape", f"{tmp_path}/absolute", "..", "名前", "x" * 200]
    for name in names:
        client.upload(name, features, np.array(["é", "", "c"])[labels], keep_missing=True)
    client.upload("replaced", gaussian(10, 2))
    client.upload("replaced", gaussian(11, 2))
    client.upload("deleted", gaussian(12, 2))
    client.delete("deleted")
    client.delete(names.pop())
    before = [client.describe(info.name) for info in client.datasets()]
    batches = draw(client, "..", 10, 5)
    assert len(files(state / "datasets")) == 2

    restart(server)
    assert [client.describe(info.name) for info in client.datasets()] == before
    assert np.array_equal(draw(client, "..", 10, 5), batches)
    assert files(tmp_path) == files(state)


def test_an_upload_outlasts_the_start_up_file_that_it_replaced(monitored, state):
    server, _ = monitored("--state-dir", state)
    server.client().upload("points", gaussian(7, 2))
    restart(server)
    assert server.client().describe("points").rows == 7
    assert events(server, "dataset_overridden")


@pytest.mark.parametrize("damage", [flip_last_byte, cut_short, empty, lambda path: path.unlink()])
def test_a_damaged_dataset_is_reported_while_the_others_serve(monitored, state, damage):
    server, _ = monitored("--state-dir", state)
    client = server.client()
    client.upload("hurt", *clusters())
    (stored,) = files(state / "datasets")
    client.upload("well", gaussian(30, 2))
    damage(stored)

    metric = restart(server)
    assert metric("damaged_datasets") == 1
    assert [each["dataset"] for each in events(server, "dataset_damaged")] == ["hurt"]
    assert [info.name for info in client.datasets() if info.damage] == ["hurt"]
    with pytest.raises(varibatch.Error, match="upload it again") as caught:
        client.plan("hurt", 5)
    assert caught.value.reason == "DATASET_DAMAGED"
    assert len(draw(client, "well", 5, 3)) == 3

    client.upload("hurt", *clusters())
    assert restart(server)("damaged_datasets") == 0
    assert client.describe("hurt").rows == 500


def test_a_damaged_name_is_reported_and_its_data_kept(monitored, state):
    server, _ = monitored("--state-dir", state)
    server.client().upload("hurt", gaussian(30, 2))
    flip_last_byte(*files(state / "names"))
    assert restart(server)("damaged_datasets") == 1
    assert events(server, "dataset_name_damaged")
    assert len(files(state / "datasets")) == 1


def test_a_restart_clears_what_a_crash_left_and_nothing_else(monitored, state):
    server, _ = monitored("--state-dir", state)
    for name in "0123.vbpartial", "0123.vbdata", "notes.txt":
        (state / "datasets" / name).write_text("left")
    restart(server)
    assert [path.name for path in files(state / "datasets")] == ["notes.txt"]


def test_costly_structures_are_kept_and_rebuilt_if_damaged(monitored, state):
    server, _ = monitored("--state-dir", state, "--threads", 1)
    client = server.client()

    def weights():
        return [batch.weights.tolist() for batch in client.batches("points", 20, count=5, **COSTLY)]

    expected = weights()
    assert files(state / "structures")
    metric = restart(server)
    assert weights() == expected
    assert metric("structures_loaded_total") > 0

    for path in files(state / "structures"):
        flip_last_byte(path)
    metric = restart(server)
    assert weights() == expected
    assert metric("structures_loaded_total") == 0
    assert events(server, "structure_damaged")

    assert files(state / "structures")
    client.delete("points")
    eventually(lambda: not files(state / "structures"))


def test_a_failed_write_fails_that_upload_alone(monitored, state):
    server, _ = monitored("--state-dir", state)
    client = server.client()
    before = client.upload("data", gaussian(100, 4))
    stored = files(state)
    # Writes then fail part-way, as on a full disk.
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2**20, 2**20))
    with pytest.raises(varibatch.LimitError, match="state directory") as caught:
        client.upload("data", gaussian(100_000, 4))
    assert caught.value.reason == "STORAGE_FAILED"
    assert files(state) == stored
    assert client.describe("data") == before
    client.upload("small", gaussian(100, 2))
    restart(server)
    assert client.describe("data") == before
    assert client.describe("small").rows == 100


def test_two_servers_cannot_share_a_state_directory(start_server, failed_start, state):
    start_server("--state-dir", state)
    assert "another server is using" in failed_start("--state-dir", state)
    assert "--state-dir" in failed_start("--state-dir", state / "lock" / "under-a-file")
