"""The Python client outside the checkout, on the oldest and the newest libraries."""

import shutil
import sys

import numpy as np
import pytest

from tests.support.data import draw, gaussian
from tests.support.environments import new_environment, oldest_environment, pip
from tests.support.server import ROOT, run

pytestmark = pytest.mark.slow

SCRIPT = """
import importlib.resources, numpy, varibatch
assert "site-packages" in varibatch.__file__
assert importlib.resources.files("varibatch").joinpath("py.typed").is_file()
assert importlib.resources.files("varibatch").joinpath("torch/__init__.py").is_file()
with varibatch.serve() as client:
    client.upload("x", numpy.load("x.npy"), ["a", "b"] * 25)
    assert client.health() and client.inspect("x", 5).marginals.shape == (50,)
    try:
        client.batches("absent", 5)
        raise AssertionError
    except varibatch.NotFoundError:
        print([batch.indices.tolist() for batch in client.batches("x", 5, count=20)])
"""


def assert_works(python, client, upload, folder):
    features = gaussian(50, 3)
    np.save(folder / "x.npy", features)
    output = run(python, "-I", "-c", SCRIPT, cwd=folder).stdout
    assert output.strip() == str(draw(client, upload(features, ["a", "b"] * 25), 5, 20).tolist())


def test_a_wheel_on_the_oldest_python_and_libraries_that_it_declares(client, upload, tmp_path):
    shutil.copytree(ROOT / "client/python", tmp_path / "source")
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "source")
    [wheel] = tmp_path.glob("*-py3-none-any.whl")
    assert_works(oldest_environment(tmp_path / "env", wheel), client, upload, tmp_path)


def test_a_git_url_on_the_newest_libraries(client, upload, tmp_path):
    python = new_environment(tmp_path / "env", f"git+{ROOT.as_uri()}#subdirectory=client/python")
    assert_works(python, client, upload, tmp_path)
    # Commands that cannot work would hide programs that were installed in another way.
    assert not list(python.parent.glob("varibatch*"))
    start = "import varibatch; varibatch.serve().__enter__()"
    alone = run(python, "-I", "-c", start, env={"VARIBATCH_BIN_DIR": "", "PATH": ""}, check=False)
    assert "only the client. Install the repository's root" in alone.stderr
