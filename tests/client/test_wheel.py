"""The wheel of ./dev wheel, in environments that know nothing of the checkout."""

import importlib
import json
import re
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.support.certificates import Authority
from tests.support.data import clusters, draw
from tests.support.environments import new_environment, oldest_environment
from tests.support.manual import blocks
from tests.support.server import BIN_DIR, ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

BUNDLE = ROOT / "client/python/bundle"
TOOLCHAIN = (ROOT / ".env/build").resolve()
TRAINERS_PYTHON = ROOT / ".env/trainers/bin/python"
BARE = {"PATH": "/usr/bin:/bin"}
FEATURES = clusters()[0]
# Its arguments are the modules to import, in order.
SCRIPT = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import numpy, varibatch
assert varibatch.__file__.startswith(sys.prefix)
with varibatch.serve() as client:
    client.upload("x", numpy.load("x.npy"))
    print([batch.indices.tolist() for batch in client.batches("x", 5, count=20)])
assert "_varibatch_programs" not in open("/proc/self/maps").read()
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, BUNDLE / "pack.py", TOOLCHAIN, BIN_DIR.parent, folder, timeout=600)
    [path] = folder.glob("varibatch-*-py3-none-manylinux_2_28_x86_64.whl")
    return path


@pytest.fixture(scope="module")
def commands(wheel, tmp_path_factory):
    """The bin folder of a virtual environment with the wheel and the newest libraries."""
    return new_environment(tmp_path_factory.mktemp("env"), wheel, "pyarrow").parent


@pytest.fixture
def bare(tmp_path):
    """bare(*command) runs it in a folder that has x.npy, with no variable but a plain PATH."""
    np.save(tmp_path / "x.npy", FEATURES)
    return lambda *command, **options: run(
        "env", "-i", f"PATH={BARE['PATH']}", *command, cwd=tmp_path, **options
    )


@pytest.fixture
def assert_serves(bare, client, upload):
    expected = str(draw(client, upload(FEATURES), 5, 20).tolist())

    def check(python, *others):
        for order in (("varibatch", *others), (*others, "varibatch")):
            assert bare(python, "-c", SCRIPT, *order).stdout.strip() == expected

    return check


@pytest.fixture
def start(commands):
    """start(*flags) gives the process of the command varibatch-server, and its address."""
    processes = []

    def server(*flags):
        command = [commands / "varibatch-server", "--listen", "127.0.0.1:0", *flags]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, env=BARE, text=True))
        return processes[-1], processes[-1].stdout.readline().split()[-1]

    yield server
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def bundle_module(monkeypatch):
    monkeypatch.syspath_prepend(BUNDLE)
    return importlib.import_module


def test_it_holds_the_licences_and_no_path_of_the_toolchain(wheel):
    assert wheel.stat().st_size <= 100_000_000
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert not [name for name, content in files.items() if bytes(TOOLCHAIN) in content]
    [info] = {name.split("/")[0] for name in files if ".dist-info/" in name}
    declared = re.findall("^License-File: (.*)", files[f"{info}/METADATA"].decode(), re.MULTILINE)
    held = {name for name in files if name.startswith(f"{info}/licenses/")}
    assert held == {f"{info}/licenses/{name}" for name in declared}
    for name, words in {
        "LICENSE": b"Apache License",
        "bundled/openssl/LICENSE.txt": b"Apache License",
        "bundled/eigen/COPYING.MPL2": b"Mozilla Public License",
        "bundled/libstdcxx/COPYING3": b"GNU GENERAL PUBLIC LICENSE",
        "bundled/libstdcxx/RUNTIME.LIBRARY.EXCEPTION": b"RUNTIME LIBRARY EXCEPTION",
        "bundled/libarrow/NOTICE.txt": b"The Apache Software Foundation",
        "bundled/libgrpc/NOTICE.txt": b"gRPC authors",
    }.items():
        assert words in files[f"{info}/licenses/{name}"]
    index = files[f"{info}/licenses/bundled/INDEX.txt"].decode()
    for package in "libiconv", "keyutils", "eigen":
        assert re.search(rf"^{package} .*\n  source: http\S+{package}", index, re.MULTILINE)
    [expression] = re.findall("License-Expression: (.*)", files[f"{info}/METADATA"].decode())
    assert {"Apache-2.0", "LGPL-2.1-only", "MPL-2.0"} <= set(expression.split(" AND "))


@pytest.mark.parametrize("name", ["varibatch", "varibatch-server"])
def test_the_programs_need_only_glibc_2_28(commands, bare, name):
    [package] = commands.parent.glob("lib/python*/site-packages/_varibatch_programs")
    glibc = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", glibc
    program = package / "bin" / name
    listing = bare(*loader, "--list", program).stdout
    outside = re.findall(rf"(\S+) => (?!{re.escape(str(package))})(\S+)", listing)
    assert "libstdc++" in listing
    for library, path in outside:
        assert re.search(r"lib(c|dl|m|pthread|resolv|rt|util)\.so|ld-linux", library)
        assert path.startswith(str(glibc))
    assert "--help" in bare("LD_BIND_NOW=1", *loader, program, "--help").stdout


def test_it_serves_beside_the_newest_libraries(commands, assert_serves):
    assert_serves(commands / "python", "pyarrow.parquet", "grpc")


def test_it_serves_beside_the_oldest_python_and_libraries(wheel, assert_serves, bare, tmp_path):
    python = oldest_environment(tmp_path / "env", wheel, "pyarrow")
    assert_serves(python, "pyarrow.parquet", "grpc")
    assert "--listen" in bare(python.with_name("varibatch-server"), "--help").stdout


@pytest.mark.skipif(not TRAINERS_PYTHON.exists(), reason="needs PyTorch in .env/trainers")
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_runs_beside_pytorch(request, source, assert_serves, bare, tmp_path):
    """pip clones the last commit, and builds all of it."""
    package = request.getfixturevalue("wheel") if source == "wheel" else f"git+{ROOT.as_uri()}"
    python = tmp_path / "env/bin/python"
    run(TRAINERS_PYTHON, "-m", "venv", "--system-site-packages", tmp_path / "env")
    run(python, "-I", "-m", "pip", "install", package, timeout=2400)
    assert_serves(python, "torch", "pyarrow.parquet", "grpc")
    assert bare(python.with_name("varibatch"), "demo", timeout=600).stdout.count(": attach(") == 3
    assert (tmp_path / "varibatch-demo.html").exists()
    [example] = blocks(ROOT / "README.md", "python")
    elsewhere = {"VARIBATCH_BIN_DIR": "", "PATH": BARE["PATH"]}
    result = run(python, "-I", "-c", example.code, cwd=tmp_path, env=elsewhere, timeout=600)
    assert "varibatch_groups_with_gradient" in result.stdout


@pytest.mark.parametrize(("name", "remedy"), [("machine", "Linux on x86_64"), ("which", "conda")])
def test_a_build_says_in_one_line_what_is_missing(bundle_module, monkeypatch, name, remedy):
    backend = bundle_module("backend")
    monkeypatch.setattr(
        backend.shutil if name == "which" else backend.platform, name, lambda *_: ""
    )
    with pytest.raises(SystemExit, match=f"^.*{remedy}.*subdirectory=client/python.*$"):
        backend.build_wheel("dist")


def test_a_server_on_path_yields_to_the_wheel_and_a_named_folder_does_not(commands, bare, tmp_path):
    other = tmp_path / "varibatch-server"
    other.write_text("#!/bin/sh\necho another server >&2\n")
    other.chmod(0o755)
    bare(f"PATH={tmp_path}", commands / "python", "-c", SCRIPT)
    named = bare(f"VARIBATCH_BIN_DIR={tmp_path}", commands / "python", "-c", SCRIPT, check=False)
    assert "another server" in named.stderr


def test_compare_starts_its_own_server_on_a_parquet_file(commands, bare, tmp_path):
    pd.DataFrame(FEATURES).rename(columns=str).to_parquet(tmp_path / "x.parquet")
    result = bare(commands / "varibatch", "compare", "x.parquet", "--steps=5", "--seeds=2")
    assert "herded_epochs" in result.stdout


@pytest.mark.parametrize(
    "command",
    [
        ("varibatch", "no such command"),
        ("varibatch", "compare", "absent.npy"),
        ("varibatch-server", "--no-such-flag"),
    ],
)
def test_failures_are_those_of_the_programs(commands, bare, command):
    name, *arguments = command
    ours, theirs = (bare(folder / name, *arguments, check=False) for folder in (commands, BIN_DIR))
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)
    assert ours.returncode > 0


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)]
)
def test_signals_reach_the_server(start, number, status):
    server, _ = start()
    server.send_signal(number)
    # The pipe ends only when no process is left that holds it.
    server.communicate(timeout=30)
    assert server.returncode == status


def test_tls_works_without_the_toolchain(commands, bare, start, tmp_path):
    authority = Authority(tmp_path / "tls")
    cert, key = authority.issue("server")
    _, address = start("--server-cert", cert, "--server-key", key)
    health = commands / "varibatch", "health", "--server", address
    bare(*health, "--tls-ca", authority.cert)
    # The system's authorities were found, and ours is not among them.
    assert "certificate verify failed" in bare(*health, "--tls", check=False).stdout


def test_a_library_without_a_licence_is_refused(bundle_module, tmp_path):
    copy_licences = bundle_module("licences").copy_licences
    (tmp_path / "conda-meta").mkdir()
    for path in TOOLCHAIN.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        if record["name"] == "libzip":
            record["extracted_package_dir"] = str(tmp_path / "cleaned")
        (tmp_path / "conda-meta" / path.name).write_text(json.dumps(record))
    copy_licences(tmp_path, ["libssl.so.3"], tmp_path / "licences")
    with pytest.raises(SystemExit, match="the licence of libzip is not in"):
        copy_licences(tmp_path, ["libzip.so.5"], tmp_path / "licences")
    with pytest.raises(SystemExit, match="holds libstray.so, so the licence is unknown"):
        copy_licences(tmp_path, ["libstray.so"], tmp_path / "licences")


def test_the_audit_refuses_a_wheel_without_its_libraries(bundle_module, tmp_path):
    faults = bundle_module("audit").faults
    path = tmp_path / "bare-1-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(TOOLCHAIN / "lib/libprometheus-cpp-pull.so", "library.so")
        archive.writestr("bare-1.dist-info/RECORD", "library.so,,\n")
    report = json.loads(run(sys.executable, "-m", "auditwheel", "show", "--json", path).stdout)
    report["versioned_symbols"]["libm.so.6"] = ["GLIBC_2.28", "GLIBC_2.29"]
    found = "\n".join(faults(report, [], 100_000_001))
    assert re.search(r"libprometheus-cpp-core\S+ is needed but not bundled", found)
    assert "libstdc++.so.6 must have GLIBCXX" in found
    assert "GLIBC_2.29" in found
    assert "GLIBC_2.28" not in found
    assert "100,000,001 bytes" in found
