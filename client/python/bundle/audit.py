"""Judges the wheel by the report of `auditwheel show --json`."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

# That of the sysroot in environment.yml.
GLIBC_MINOR = 28
PLATFORM = f"manylinux_2_{GLIBC_MINOR}_x86_64"
MAX_BYTES = 100_000_000


def faults(report: dict[str, Any], bundled: Collection[str], size: int) -> list[str]:
    """Why the wheel does not deserve its tag, or is too large.

    The report's own verdict, "overall_tag", cannot serve: it takes every version of libstdc++ and
    libgcc for a need of the system, even where the wheel holds those libraries.
    """
    found = [f"{library} is needed but not bundled" for library in report["external_libs"]]
    for library, versions in report["versioned_symbols"].items():
        if library not in bundled:
            found += [
                f"{library} must have {version}; pin libraries built for glibc 2.{GLIBC_MINOR}"
                for version in versions
                if not _in_glibc(version)
            ]
    if obstacles := report["policy_upgrades"].get(PLATFORM):
        found.append(f"{PLATFORM} forbids {obstacles}")
    if report["unsupported_isa"]:
        found.append("it needs instructions that some x86-64 processors lack; build without -march")
    if size > MAX_BYTES:
        found.append(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}; link with less")
    return found


def _in_glibc(version: str) -> bool:
    match = re.fullmatch(r"GLIBC_2\.(\d+)(\.\d+)?", version)
    return match is not None and int(match[1]) <= GLIBC_MINOR
