"""Whatever happens to a file, the server goes on with the bytes that it read."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.data import draw, gaussian

FEATURES, OTHER = gaussian(5000, 8), gaussian(5000, 8, seed=1)


def write_through(mapped):
    mapped[:] = OTHER
    mapped.flush()


CHANGES = {
    "saved over": lambda path, _: np.save(path, OTHER),
    "cut short": lambda path, _: path.write_bytes(b""),
    "deleted": lambda path, _: path.unlink(),
    "written through a map": lambda _, mapped: write_through(mapped),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.npy"


@pytest.fixture
def mapped(path):
    """Its pages are still unwritten, so a second write leaves the file's times as they are."""
    values = np.lib.format.open_memmap(path, "w+", np.float32, FEATURES.shape)
    values[:] = FEATURES
    return values


@pytest.fixture(scope="module")
def batches_of(client, upload):
    return lambda features: draw(client, upload(features), 10, 5).tolist()


@pytest.mark.parametrize("keeps_state", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_before_the_first_batch_changes_none(
    start_server, tmp_path, path, mapped, batches_of, change, keeps_state
):
    server = start_server("--dataset", path, *["--state-dir", tmp_path / "state"] * keeps_state)
    CHANGES[change](path, mapped)
    assert draw(server.client(), "x", 10, 5).tolist() == batches_of(FEATURES) != batches_of(OTHER)


@pytest.mark.parametrize("change", ["saved over", "written through a map"])
def test_a_restart_serves_the_file_as_it_is_then(
    start_server, tmp_path, path, mapped, batches_of, change
):
    server = start_server("--dataset", path, "--state-dir", tmp_path / "state")
    CHANGES[change](path, mapped)
    for features in OTHER, FEATURES:
        draw(server.client(), "x", 10, 5)
        server.kill()
        server.start()
        assert draw(server.client(), "x", 10, 5).tolist() == batches_of(features)
        np.save(path, FEATURES)


def test_a_restart_does_not_read_an_unchanged_file(start_server, tmp_path, path):
    def bytes_read():
        return int(Path(f"/proc/{server.process.pid}/io").read_text().split()[1])

    np.save(path, gaussian(400_000, 64))
    size = path.stat().st_size
    server = start_server("--dataset", path, "--state-dir", tmp_path / "state")
    assert bytes_read() > size
    before, peak = server.client().describe("x"), server.memory("VmHWM")
    server.kill()
    server.start()
    assert bytes_read() < size / 4
    assert server.memory("VmHWM") < peak - size / 2  # Nor has it hashed its own copy.
    assert server.client().describe("x") == before


def test_a_damaged_copy_is_made_again(start_server, tmp_path, path, mapped, batches_of):
    server = start_server("--dataset", path, "--state-dir", tmp_path / "state")
    server.kill()
    [copy] = tmp_path.rglob("*.vbfeatures")
    copy.write_bytes(copy.read_bytes()[:-4000] + bytes(4000))
    server.start()
    assert draw(server.client(), "x", 10, 5).tolist() == batches_of(FEATURES)
