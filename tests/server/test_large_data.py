"""16-bit files are served where they lie, and a large dataset's structures are small."""

import json

import numpy as np
import pytest

from tests.support.data import METHODS, clusters, draw, gaussian
from tests.support.protocol import Metrics


def save_bfloat16(path, features):
    bits = (features.view("<u4") >> 16).astype("<u2")
    entry = {"dtype": "BF16", "shape": bits.shape, "data_offsets": [0, bits.nbytes]}
    header = json.dumps({"x": entry}).encode().ljust(120)
    path.write_bytes(len(header).to_bytes(8, "little") + header + bits.tobytes())
    return (bits.astype("<u4") << 16).view("<f4")


def save_float16(path, features):
    np.save(path, features.astype(np.float16))
    return features.astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "save"), [("x.npy", save_float16), ("x.safetensors", save_bfloat16)]
)
def test_a_16_bit_file_takes_no_memory_and_gives_the_batches_of_its_values(
    start_server, client, upload, tmp_path, name, save
):
    values = save(tmp_path / name, gaussian(600, 70))
    server = start_server("--dataset", tmp_path / name, "--state-dir", tmp_path, *Metrics.FLAGS)
    assert Metrics(server)("memory_used_bytes") == 0
    mapped, uploaded = server.client(), upload(values)
    assert mapped.describe("x").content_id == client.describe(uploaded).content_id
    for method in METHODS:
        assert np.array_equal(
            draw(mapped, "x", 20, 3, method=method), draw(client, uploaded, 20, 3, method=method)
        )
    halves = {"first_rows": range(300), "second_rows": range(300, 600)}
    assert mapped.test_mmd("x", **halves) == client.test_mmd(uploaded, **halves)

    stored = mapped.upload("equal", values)
    server.kill()
    server.start()
    assert server.client().describe("equal") == stored


def test_a_16_bit_file_is_checked_like_any_other(failed_start, tmp_path):
    features = gaussian(20_000, 3)
    features[14_321, 2] = np.inf
    save_float16(tmp_path / "x.npy", features)
    assert "row 14321, column 2" in failed_start("--dataset", tmp_path / "x.npy")


def test_packed_structures_are_small_and_balance_as_well(start_server, tmp_path):
    rows, size = 530_000, 128
    features = clusters([rows // 50] * 50, columns=48)[0]
    np.save(tmp_path / "x.npy", features)
    server = start_server("--dataset", tmp_path / "x.npy", *Metrics.FLAGS)
    client = server.client()
    client.plan("x", size)
    assert Metrics(server)("memory_used_bytes") / rows < 64 + 16  # With a stream's own tables.

    unpacked = features[:520_000]
    client.upload("unpacked", unpacked)

    def gain(name="x", rows=features, **options):
        means = rows[draw(client, name, size, 256, **options)].mean(axis=1)
        error = ((means - rows.mean(axis=0, dtype=float)) ** 2).sum(axis=1).mean()
        return features[:50_000].var(axis=0).sum() / size / error

    assert gain(method="uniform") < 1.2
    for method in "stratified", "herded_epochs":
        assert gain(method=method) > 0.85 * gain("unpacked", unpacked, method=method) > 2
