"""Finds objects that PyTorch gives a sampler no way to reach."""

from __future__ import annotations

import gc
from typing import Any


def live_instances(*kinds: type) -> list[Any]:
    """Of these classes and their subclasses. It reads the whole heap, so call it seldom."""
    every = list(kinds)
    for kind in every:
        every += type.__subclasses__(kind)
    return [each for each in gc.get_referrers(*every) if type(each) in every]
