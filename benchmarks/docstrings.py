"""The first paragraph of a docstring, and its function without it.

The functions are those of the libraries that are installed beside PyTorch.
"""

import ast
import functools
import hashlib
import json
import sysconfig
import warnings
from pathlib import Path

from tests.support.server import ROOT

LIBRARIES = (
    "accelerate",
    "datasets",
    "networkx",
    "numpy",
    "pandas",
    "scipy",
    "sklearn",
    "sympy",
    "torch",
)
CACHE = ROOT / "build/functions.json"
SEARCHED_LETTERS = 1000


def pairs_in(path):
    with warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    for node in nodes:
        if not isinstance(node, ast.FunctionDef) or node.name.startswith(("test", "__")):
            continue
        summary = " ".join((ast.get_docstring(node) or "").split("\n\n")[0].split())
        if len(summary.split()) >= 4 and len(node.body) > 1:
            node.body, node.decorator_list = node.body[1:], []
            yield summary, " ".join(ast.unparse(node).split())


def digest(text):
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def collect():
    root, parts = Path(sysconfig.get_path("purelib")), {"train": [], "validation": [], "test": []}
    seen = set()
    for path in sorted(path for name in LIBRARIES for path in (root / name).rglob("*.py")):
        # A file's functions are alike, so they all go to one part.
        share = int(digest(str(path.relative_to(root))), 16) % 8
        for pair in [] if "tests" in path.parts else pairs_in(path):
            if seen.isdisjoint(texts := (pair[0], pair[1][:SEARCHED_LETTERS])):
                seen.update(texts)
                parts[{0: "test", 1: "validation"}.get(share, "train")].append(pair)
    return {name: sorted(pairs, key=lambda pair: digest(pair[0])) for name, pairs in parts.items()}


@functools.cache
def whole_pairs(part):
    """Of "train", "validation" or "test", in a fixed random order. No text comes twice."""
    if not CACHE.exists():
        CACHE.write_text(json.dumps(collect()))
    return json.loads(CACHE.read_text())[part]


@functools.cache
def pairs(part):
    """For code search, with the start of each function."""
    return [[summary, code[:SEARCHED_LETTERS]] for summary, code in whole_pairs(part)]


def texts(part):
    """For language models. Their lengths have a long tail."""
    return [f"{summary}\n{code}" for summary, code in whole_pairs(part)]
