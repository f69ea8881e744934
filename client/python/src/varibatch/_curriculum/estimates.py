"""What a curriculum has learnt of each prompt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._connection.security import StrPath
from varibatch._curriculum.page import page
from varibatch._errors import InvalidArgumentError
from varibatch.v1 import curriculum_pb2 as pb

# By the numbers of PromptStatus.
_STATUSES = np.array(["unseen", "never solved", "learning", "always solved"], object)


@dataclass(eq=False)
class Estimates:
    """Each array has an entry for each row of the dataset."""

    visits: NDArray[np.int64]
    """The groups of rewards that it has had."""
    reward: NDArray[np.float64]
    """The expected mean of its next group. NaN until the run has had a reward."""
    spread: NDArray[np.float64]
    """The expected standard deviation of that group."""
    status: NDArray[Any]
    """What its own rewards were: "never solved" or "always solved" if all the same, "learning" if
    not, or "unseen"."""
    left_out: int
    """How many of the run's rewards were missing or not finite."""

    def write_report(self, path: StrPath, prompts: Sequence[Any] | None = None) -> None:
        """Writes a web page with a picture of the prompts, and lists of those worth a look.

        With `prompts`, one for each row, the lists show their text.
        """
        if prompts is not None and len(prompts) != len(self.visits):
            raise InvalidArgumentError(
                f"there are {len(prompts)} prompts for {len(self.visits)} rows; give one for each"
            )
        text = page(self.visits, self.reward, self.spread, self.status, prompts)
        Path(path).write_text(text, encoding="utf-8", errors="replace")


def to_estimates(replies: Sequence[pb.EstimatePromptsResponse], left_out: int) -> Estimates:
    def joined(field: str, dtype: type) -> NDArray[Any]:
        return np.concatenate([np.array(getattr(each, field), dtype) for each in replies])

    return Estimates(
        joined("visits", np.int64),
        joined("rewards", np.float64),
        joined("spreads", np.float64),
        _STATUSES[joined("statuses", np.int64)],
        left_out,
    )
