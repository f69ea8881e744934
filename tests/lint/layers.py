"""Checks that the C++ sources include only what lies below them. Run by ./dev lint."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# What each layer may include, together with all that those may. A row can name only rows above it,
# so there is no cycle. A layer is a library, a folder, a folder with its subfolders (/**), a source
# and its header (no suffix), or one file.
LAYERS: dict[str, list[str]] = {
    "protobuf": [],
    "gRPC": ["protobuf"],
    "CLI11": [],
    "core/flags": ["CLI11"],
    "core/base": [],
    "core/simd": ["core/base"],
    "core/data": ["core/simd"],
    "core/io/**": ["core/simd", "core/data"],
    "core/kernel": ["core/simd", "core/data"],
    "core/steps": ["core/simd", "core/data"],
    "core/plan": ["core/kernel", "core/steps"],
    "core/curriculum": ["core/plan"],
    "core/estimate": ["core/plan"],
    "core/epochs/layout": ["core/plan"],
    "core/epochs/deal": ["core/epochs/layout"],
    "core/epochs/distinct": ["core/epochs/deal"],
    "core/epochs/balance": ["core/epochs/distinct"],
    "core/epochs/turns": ["core/epochs/deal"],
    "core/epochs": ["core/epochs/distinct", "core/epochs/turns"],
    "core/methods/fill": ["core/plan"],
    "core/methods/greedy": ["core/methods/fill", "core/estimate"],
    "core/methods/repulsive": ["core/plan"],
    "core/methods/groups": ["core/epochs"],
    "core/methods/cover": ["core/plan"],
    "core/methods": [
        "core/epochs/balance",
        "core/methods/greedy",
        "core/methods/repulsive",
        "core/methods/groups",
        "core/methods/cover",
    ],
    "core/prepare": ["core/methods"],
    "core/stats": ["core/prepare"],
    "server/base": ["core/stats", "core/curriculum", "core/io/**"],
    "server/monitoring": ["server/base"],
    "server/access": ["server/monitoring"],
    "server/state": ["server/monitoring"],
    "server/curricula": ["server/monitoring"],
    "server/datasets": ["server/state"],
    "server/signals": ["server/state"],
    "server/streaming": ["server/signals"],
    "server/options": ["server/access"],
    "server/engine": ["server/options", "server/curricula", "server/datasets", "server/streaming"],
    "server/rpc": ["server/engine", "gRPC"],
    "server/flags": ["server/options", "core/flags"],
    "server/main": ["server/rpc", "server/flags"],
    "client/cpp/**": ["gRPC"],
    "client/examples/**": ["client/cpp/**"],
    "client/reference/train": ["client/cpp/**", "core/io/**"],
    "client/reference/compare": ["client/reference/train"],
    "client/reference/demo": ["client/reference/compare"],
    "client/reference/report": ["client/reference/demo"],
    "client/cli": ["client/reference/report", "core/flags"],
}

# Headers that are not named by their path in the repository. The first match counts.
OTHER_HEADERS = {
    r"grpc(pp|\+\+)?/.*|.*\.grpc\.pb\.h": "gRPC",
    r"google/protobuf/.*|.*\.pb\.h": "protobuf",
    r"CLI/.*": "CLI11",
    r"varibatch/.*": "client/cpp/**",
}
# Clang's thread-safety analysis does not see these locks.
UNCHECKED_LOCKS = {"mutex", "shared_mutex", "condition_variable"}
ROOTS = ("core", "server", "client")
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def allowed_layers() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    for layer, below in LAYERS.items():
        if late := set(below) - set(allowed):
            raise ValueError(f"{layer} may include only the rows above it, not {sorted(late)}")
        allowed[layer] = {layer}.union(*(allowed[other] for other in below))
    return allowed


def layer_of(path: PurePosixPath) -> str | None:
    names = [path, path.with_suffix(""), path.parent, *(folder / "**" for folder in path.parents)]
    return next((str(name) for name in names if str(name) in LAYERS), None)


def included_layer(root: Path, source: PurePosixPath, header: str) -> str | None:
    """None for a header that anything may include, such as the standard library's."""
    if (root / source.parent / header).is_file():
        header = os.path.normpath(source.parent / header)
    if header.partition("/")[0] in ROOTS:
        return layer_of(PurePosixPath(header)) or header
    return next((name for form, name in OTHER_HEADERS.items() if re.fullmatch(form, header)), None)


def sources(root: Path) -> Iterator[PurePosixPath]:
    for top in ROOTS:
        for path in sorted((root / top).rglob("*")):
            source = PurePosixPath(path.relative_to(root))
            if source.suffix in (".h", ".cc") and not {"build", "node_modules"} & {*source.parts}:
                yield source


def faults(root: Path) -> Iterator[str]:
    allowed = allowed_layers()
    for source in sources(root):
        layer = layer_of(source)
        if layer is None:
            yield f"{source}: is in no layer; give its folder a row in tests/lint/layers.py"
            continue
        for number, line in enumerate((root / source).read_text("utf-8").splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            header = match[1]
            other = included_layer(root, source, header)
            if header in UNCHECKED_LOCKS:
                yield f"{source}:{number}: includes <{header}>; use absl::Mutex, which is checked"
            elif other is not None and other not in allowed[layer]:
                yield (
                    f"{source}:{number}: {layer} may not include {other} ({header}); "
                    "move what they share to a layer below both (see tests/lint/layers.py)"
                )


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).parents[2])) or None)
