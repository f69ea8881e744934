import pytest

from tests.lint import layers


def faults_of(root, source, header):
    (root / source).parent.mkdir(parents=True, exist_ok=True)
    (root / source).write_text(f'#pragma once\n#include "{header}"\n')
    return list(layers.faults(root))


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("core/base/a.h", "core/data/dataset.h"),
        ("core/kernel/a.cc", "core/io/text/cells.h"),
        ("core/plan/a.cc", "core/methods/table.h"),
        ("core/methods/greedy/a.cc", "core/epochs/deal/deal.h"),
        ("core/epochs/deal/a.h", "core/epochs/balance/pool.h"),
        ("core/stats/a.cc", "varibatch/v1/service.pb.h"),
        ("core/io/text/a.cc", "CLI/CLI.hpp"),
        ("server/signals/a.h", "server/streaming/stream_request.h"),
        ("server/access/a.h", "server/options.h"),
        ("server/engine.cc", "grpcpp/server.h"),
        ("client/cpp/a.cc", "core/base/error.h"),
        ("client/reference/train/a.cc", "client/cli/flags.h"),
        ("client/cli/a.cc", "server/engine.h"),
        ("server/state/a.h", "mutex"),
    ],
)
def test_a_forbidden_include_is_reported_with_its_line(tmp_path, source, header):
    (fault,) = faults_of(tmp_path, source, header)
    assert fault.startswith(f"{source}:2: ")
    assert header in fault


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("core/methods/table.cc", "core/epochs/deal/deal.h"),
        ("server/streaming/a.cc", "core/base/error.h"),
        ("server/rpc/a.cc", "varibatch/v1/service.grpc.pb.h"),
        ("core/base/a.h", "absl/synchronization/mutex.h"),
    ],
)
def test_an_include_of_a_lower_layer_passes(tmp_path, source, header):
    assert faults_of(tmp_path, source, header) == []


def test_a_relative_path_hides_nothing(tmp_path):
    assert faults_of(tmp_path, "core/data/a.h", "vector") == []
    (fault,) = faults_of(tmp_path, "core/base/a.h", "../data/a.h")
    assert "core/base may not include core/data" in fault


@pytest.mark.parametrize("source", ["server/loose.h", "core/methods/unlisted/a.cc"])
def test_every_source_needs_a_layer(tmp_path, source):
    (fault,) = faults_of(tmp_path, source, "vector")
    assert "is in no layer" in fault


def test_the_table_cannot_hold_a_cycle(monkeypatch):
    monkeypatch.setitem(layers.LAYERS, "server/state", ["server/signals"])
    with pytest.raises(ValueError, match="only the rows above"):
        layers.allowed_layers()
