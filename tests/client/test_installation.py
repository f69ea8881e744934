"""The installed programs and the C++ package, away from the checkout."""

import re
import shutil
import tarfile

import pytest

from tests.support.cli import save
from tests.support.data import clusters, draw
from tests.support.server import BIN_DIR, ROOT, run

TOOLCHAIN = ROOT / ".env/build"
CMAKE = TOOLCHAIN / "bin/cmake"
CONFIGURE = (
    *("-GNinja", f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/ninja"),
    *(f"-DCMAKE_C_COMPILER={TOOLCHAIN}/bin/gcc", f"-DCMAKE_CXX_COMPILER={TOOLCHAIN}/bin/g++"),
)
FEATURES = clusters()[0]


def assert_self_contained(prefix, folder):
    for program in ("varibatch", "varibatch-server"):
        listing = run("ldd", prefix / "bin" / program).stdout
        outside = re.findall(rf"(\S+) => (?!{re.escape(str(prefix))})", listing)
        assert "libgrpc" in listing
        assert all(re.match(r"lib(c|dl|m|pthread|resolv|rt|util)\.so", name) for name in outside)
    [path] = save(folder, features=FEATURES)
    result = run(prefix / "bin/varibatch", "compare", path, "--steps=5", "--seeds=2", cwd=folder)
    assert "herded_epochs" in result.stdout


def assert_example_builds_and_streams(prefix, folder, client, upload):
    source = shutil.copytree(ROOT / "client/examples/cpp", folder / "example")
    run(CMAKE, source, "-B", source, *CONFIGURE, f"-DCMAKE_PREFIX_PATH={prefix};{TOOLCHAIN}")
    run(CMAKE, "--build", source)
    name = upload(FEATURES)
    printed = run(source / "print-batches", client.server, name).stdout.splitlines()
    expected = draw(client, name, 16, 10, method="poisson_disk").tolist()
    assert [list(map(int, line.split())) for line in printed] == expected


def test_installed_programs_run_after_a_move(tmp_path):
    run(CMAKE, "--install", BIN_DIR.parent, "--component=programs", "--prefix", tmp_path / "old")
    assert_self_contained((tmp_path / "old").rename(tmp_path / "new"), tmp_path)


@pytest.mark.slow
def test_the_archive_holds_the_programs_and_the_package(tmp_path, client, upload):
    run(TOOLCHAIN / "bin/cpack", "--config", BIN_DIR.parent / "CPackConfig.cmake", "-B", tmp_path)
    [archive] = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(tmp_path / "unpacked", filter="data")
    [prefix] = (tmp_path / "unpacked").iterdir()
    assert "Apache" in (prefix / "share/varibatch/licenses/openssl/LICENSE.txt").read_text()
    assert_self_contained(prefix, tmp_path)
    assert_example_builds_and_streams(prefix, tmp_path, client, upload)


@pytest.mark.slow
def test_the_client_builds_and_installs_alone(tmp_path, client, upload):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    only = ("-DVARIBATCH_CLIENT_ONLY=ON", f"-DCMAKE_PREFIX_PATH={TOOLCHAIN}")
    run(CMAKE, ROOT, "-B", build, *CONFIGURE, *only)
    run(CMAKE, "--build", build, "--parallel=2", timeout=280)
    run(CMAKE, "--install", build, "--prefix", prefix)
    assert not (prefix / "bin").exists()
    assert_example_builds_and_streams(prefix, tmp_path, client, upload)
