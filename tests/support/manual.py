"""The manual's pages, and a way to run the code on them."""

import re
from typing import NamedTuple

from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [ROOT / "README.md", *sorted((ROOT / "docs/tasks").glob("*.md"))]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_ADDRESS = re.compile(r"[\w.]+:(50051|9464)\b")


class Block(NamedTuple):
    language: str
    code: str
    line: int


def blocks(page, language=None):
    text = page.read_text()
    found = [
        Block(*match.groups(), text.count("\n", 0, match.start(2)))
        for match in _FENCE.finditer(text)
    ]
    return [block for block in found if language in (None, block.language)]


def prose(page):
    return _FENCE.sub("", page.read_text())


def needs_pytorch(page):
    code = "".join(block.code for block in blocks(page, "python"))
    return "varibatch.torch" in code or "varibatch.transformers" in code


def addressed_to(address, code):
    """The pages name default ports, where a test must not expect a server of its own."""
    return _ADDRESS.sub(address, code)


def run_python(page, block, names, address=r"\g<0>"):
    """Runs a block among `names`. A traceback shows the page's own lines."""
    code = "\n" * block.line + addressed_to(address, block.code)
    exec(compile(code, str(page), "exec"), names)
