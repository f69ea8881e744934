"""A release's folder of records, named by its commit."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Release:
    folder: Path

    def __str__(self):
        return self.folder.name

    @property
    def image(self):
        """The protocol, as `buf build` writes it."""
        return self.folder / "protocol.binpb"

    def read(self, name):
        text = (self.folder / name).read_text()
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text) if name.endswith(".json") else text.splitlines()

    def write(self, name, content):
        """A value for .json, and otherwise one item for each line."""
        if name.endswith(".jsonl"):
            content = [json.dumps(item, separators=(",", ":")) for item in content]
        elif name.endswith(".json"):
            content = [json.dumps(content, indent=1)]
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text("".join(f"{line}\n" for line in content))


# Oldest first.
RELEASES = [Release(FOLDER / commit) for commit in ("bfaf6d9", "ef014db")]


def has_recorded_arithmetic():
    """Plan ids name the CPU's arithmetic, and the records hold those of x86-64 with FMA."""
    return {"avx2", "fma", "bmi2", "f16c"} <= set(Path("/proc/cpuinfo").read_text().split())


needs_recorded_arithmetic = pytest.mark.skipif(
    not has_recorded_arithmetic(), reason="a CPU without AVX2 and FMA has other plan ids"
)
