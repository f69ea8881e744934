"""Runs the code of the README and the task pages. tests/trainers runs what needs PyTorch."""

import json
import os
import re
import shlex
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.certificates import Authority
from tests.support.cli import save
from tests.support.data import clusters, draw
from tests.support.manual import GUIDES, addressed_to, blocks, needs_pytorch, run_python
from tests.support.server import BIN_DIR, ROOT, run

FEATURES, LABELS = clusters((300, 300))
README, *TASKS = GUIDES


def check_comparison(outcome):
    assert "herded_epochs" in outcome.output
    assert (outcome.folder / "varibatch-report.html").stat().st_size > 0


def check_chosen_rows(outcome):
    chosen = [*outcome.names["first"], *outcome.names["second"]]
    assert chosen == outcome.client.select("pool", 150).tolist()
    expected = outcome.client.select("pool", 50, given=[3, *range(10, 20)])
    assert list(map(int, outcome.output.split())) == expected.tolist()


def check_shared_server(outcome):
    assert "shared-images" in outcome.output
    outcome.client.upload("the same", FEATURES, LABELS)
    assert np.array_equal(outcome.names["batch"].indices, *draw(outcome.client, "the same", 100, 1))
    outcome.names["client"].upload("red/own", FEATURES)


def check_grpcurl(outcome):
    plan, batch = json.loads("[" + outcome.output.replace("}\n{", "},{") + "]")
    assert len(set(batch["batches"][0]["indices"])) == int(plan["plan"]["spec"]["batch_size"])


CHECKS = {
    "classifier": check_comparison,
    "choose-rows": check_chosen_rows,
    "shared-server": check_shared_server,
    "write-a-client": check_grpcurl,
}


@pytest.mark.parametrize(
    "page",
    [page for page in TASKS if blocks(page, "sh") or not needs_pytorch(page)],
    ids=lambda page: page.stem,
)
def test_a_page_does_what_it_says(page, start_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, features=FEATURES, embeddings=FEATURES, labels=LABELS)
    Authority(tmp_path).issue("server")
    plain = server = start_server()
    path = os.pathsep.join([str(BIN_DIR), str(ROOT / ".env/build/bin"), os.environ["PATH"]])
    names, output = {}, ""
    with plain.client() as client:
        client.upload("pool", FEATURES)
        for block in blocks(page):
            if block.code.startswith("varibatch-server "):
                command = addressed_to("127.0.0.1:0", block.code).replace("\\\n", "")
                server = start_server(*shlex.split(command)[1:])
            elif block.language == "sh":
                script = addressed_to(server.address, block.code)
                env = {"PATH": path, "VARIBATCH_SERVER": server.address}
                output += run("bash", "-euo", "pipefail", "-c", script, env=env).stdout
            elif block.language == "python" and not needs_pytorch(page):
                run_python(page, block, names, server.address)
        CHECKS[page.stem](
            SimpleNamespace(output=output, names=names, folder=tmp_path, client=client)
        )


def test_every_block_is_of_a_kind_that_runs_or_is_marked_as_text():
    for page in GUIDES:
        assert {block.language for block in blocks(page)} <= {"python", "sh", "text"}


def test_the_readme_sets_up_with_commands_that_exist():
    """tests/client/test_wheel.py runs the first two."""
    lines = "".join(block.code for block in blocks(README, "sh")).splitlines()
    install, demo, *others = (shlex.split(line, comments=True) for line in lines)
    assert (install, demo) == (["pip", "install", "."], ["varibatch", "demo"])
    offered = re.findall(r"^  (\S+)", run(ROOT / "dev", "help").stdout, re.MULTILINE)
    assert all(program == "./dev" and name in offered for program, name in others)
    assert shlex.join(others[-1]) in (ROOT / ".ci/run").read_text().splitlines()
