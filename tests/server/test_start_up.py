"""Flags, variables, start-up datasets and the config file."""

import json
import re

import numpy as np
import pytest

from tests.support.data import clusters, draw
from tests.support.server import BIN_DIR, ROOT, run

PROGRAM = BIN_DIR / "varibatch-server"


def test_a_file_gives_the_batches_of_the_same_data_uploaded(
    start_server, tmp_path, client, dataset
):
    features, labels = clusters()
    np.save(tmp_path / "x.npy", features)
    np.save(tmp_path / "y.npy", labels)
    variables = {"VARIBATCH_DATASET": str(tmp_path / "x.npy"), "VARIBATCH_NAME": "overridden"}
    server = start_server("--name", "file", "--labels", tmp_path / "y.npy", env=variables)
    assert np.array_equal(draw(server.client(), "file", 10, 5), draw(client, dataset, 10, 5))


def test_every_flag_has_a_variable_and_is_documented():
    usage = run(PROGRAM, "--help").stdout
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("server", "files"))
    flags = set(re.findall(r"^\s+--([a-z-]+) [A-Z]", usage, re.MULTILINE))
    assert {"listen", "dataset", "config", "state-dir", "threads"} <= flags
    for flag in flags:
        assert "VARIBATCH_" + flag.upper().replace("-", "_") in usage
        assert re.search(rf"[` ]--{flag}[` ]", manual), flag


@pytest.mark.parametrize(
    "flags",
    [["--threads", "0"], ["--max-memory", "lots"], ["--max-streams", "-1"], ["--name", "alone"]],
)
def test_a_bad_flag_is_named(flags):
    result = run(PROGRAM, "--listen", "127.0.0.1:0", *flags, check=False, timeout=30)
    assert result.returncode == 2
    assert flags[0] in result.stderr


def test_an_unreadable_dataset_ends_the_server(failed_start, tmp_path, features_file):
    assert "absent.npy" in failed_start("--dataset", tmp_path / "absent.npy")
    (tmp_path / "cut.npy").write_bytes(features_file.read_bytes()[:-100])
    assert "cut.npy" in failed_start("--dataset", tmp_path / "cut.npy")
    np.save(tmp_path / "nan.npy", np.array([[1, 2], [3, np.nan]]))
    assert "row 1, column 1" in failed_start("--dataset", tmp_path / "nan.npy")
    np.save(tmp_path / "labels.npy", np.arange(7))
    message = failed_start("--dataset", features_file, "--labels", tmp_path / "labels.npy")
    assert "7 labels for 2000 rows" in message


@pytest.mark.parametrize("flag", ["access-tokens", "client-ca", "state-dir", "dataset"])
def test_an_empty_setting_is_an_error(flag):
    variable = "VARIBATCH_" + flag.upper().replace("-", "_")
    for flags, env, name in ([f"--{flag}", ""], {}, flag), ([], {variable: ""}, variable):
        others = "--listen=127.0.0.1:0", "--server-cert=a.pem", "--server-key=a.key"
        result = run(PROGRAM, *others, *flags, env=env, check=False, timeout=30)
        assert result.returncode == 2
        assert f"{name}: it is empty" in result.stderr


def test_two_servers_cannot_share_a_port(server, failed_start):
    assert f"cannot listen on {server.address}" in failed_start("--listen", server.address)
    assert "cannot serve metrics" in failed_start("--metrics-listen", server.address)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:70000", "127.0.0.1:port"])
def test_an_address_needs_a_port(failed_start, address):
    assert "HOST:PORT" in failed_start("--listen", address)


def test_a_config_file_serves_many_datasets_by_paths_relative_to_it(
    start_server, tmp_path, features_file
):
    features, labels = clusters()
    np.save(tmp_path / "x.npy", features)
    np.save(tmp_path / "y.npy", labels)
    datasets = [
        {"name": "labelled", "features": "x.npy", "labels": "y.npy"},
        {"name": "elsewhere", "features": str(features_file)},
    ]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"datasets": datasets}, indent=1), "utf-8-sig", newline="\r\n")
    served = start_server("--config", config, "--dataset", features_file).client().datasets()
    assert [(info.name, info.rows, info.class_count) for info in served] == [
        ("elsewhere", 2000, 0),
        ("labelled", 500, 3),
        ("points", 2000, 0),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets: []", "write it as"),
        ('{"version": 2}', "version 2"),
        ('{"datasets": [{"name": "a", "feature": "x.npy"}]}', "'feature'"),
        ('{"datasets": [{"features": "x.npy"}]}', "dataset 1 needs a name"),
        ('{"datasets": [{"name": "points", "features": "FILE"}]}', "two datasets are named"),
    ],
)
def test_a_bad_config_file_is_explained(failed_start, tmp_path, features_file, text, message):
    (tmp_path / "config.json").write_text(text.replace("FILE", str(features_file)))
    assert message in failed_start("--config", tmp_path / "config.json", "--dataset", features_file)
