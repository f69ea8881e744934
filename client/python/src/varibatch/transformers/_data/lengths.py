"""Finds each row's length as the model receives it, while collating few rows.

A sample is collated, a row at a time. If some measure of the stored columns puts it in the same
order, that measure stands for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError
from varibatch._progress import ProgressBar
from varibatch._ranks import find_rank
from varibatch.torch._untouched import seeded
from varibatch.transformers._data.collation import Collated, Collation, Ruler, shapes_of
from varibatch.transformers._ranks import failing_together, gather

_SAMPLED_ROWS = 48
_MOST_KNOTS = 1024
# Beyond these a pass over all rows may cost more than sorting saves.
_MOST_COLLATED_ROWS, _MOST_COLLATED_NUMBERS = 50_000, 200_000_000
_LEAST_LIKENESS = 0.5
_Numbers = NDArray[Any]


class Lengths:
    """A dataset's rows, measured.

    Args:
        stored: Each stored column's lengths, by name.
        drawable: The rows that the job may train on.
        count: What to count in a collated row, in place of its length.
    """

    def __init__(
        self,
        collation: Collation,
        stored: Mapping[str, _Numbers],
        drawable: _Numbers,
        count: Callable[[Collated], int] | None = None,
    ) -> None:
        self._collation, self._stored, self._drawable = collation, stored, drawable
        rows = sample_of(drawable, _SAMPLED_ROWS)
        columns = [lengths[drawable] for lengths in stored.values()]
        for column, next_one in zip(columns, columns[1:] + columns[:1]):
            # The extremes, and the rows in which one column would misjudge another most.
            for key in column, column - next_one:
                rows += [int(drawable[key.argmin()]), int(drawable[key.argmax()])]
        self._sample = np.unique(rows)
        try:
            shapes = [self._shapes(row) for row in self._sample.tolist()]
        except Exception:  # It needs several rows. If it is broken, training will say so.
            shapes = []
        self.ruler = Ruler(shapes)
        self._count = count or self.ruler
        self._sizes = np.array([self.ruler.measure(each) for each in shapes], np.int64)
        if count is not None:
            self._sizes = self._measure(self._sample.tolist())
        numbers = np.mean([sum(map(math.prod, each.values())) for each in shapes] or [0])
        self._is_small = len(drawable) <= min(
            _MOST_COLLATED_ROWS, _MOST_COLLATED_NUMBERS / (numbers + 1)
        )

    @property
    def are_known(self) -> bool:
        return bool(self._sizes.any())

    @property
    def vary(self) -> bool:
        return len(set(self._sizes.tolist())) > 1

    def of_all_rows(self, *, exact: bool) -> _Numbers | None:
        """Unless `exact`, a likely order will do, or None. Every rank must call it."""
        share, lengths, rows = None, None, len(self._collation.dataset)
        with failing_together():
            keys = list(_keys(self._stored))
            if (key := next(filter(self._is_in_order, keys), None)) is not None:
                lengths = self._converted(key) if exact else key
            elif not exact and not self._is_small:
                likely = [key for key in keys if self._likeness(key) >= _LEAST_LIKENESS]
                lengths = max(likely, key=self._likeness, default=None)
            else:
                rank, world_size = find_rank()
                mine = self._drawable[rank::world_size]
                share = mine, self._measure(mine.tolist())
        shares = gather(share)
        if share is not None:
            lengths = np.zeros(rows, np.int64)
            for numbers, sizes in filter(None, shares):
                lengths[numbers[numbers < rows]] = sizes[numbers < rows]
        return lengths

    def _shapes(self, row: int) -> Any:
        with seeded(row):
            return shapes_of(self._collation([row]).inputs)

    def _measure(self, rows: Sequence[int]) -> _Numbers:
        sizes = np.empty(len(rows), np.int64)
        with ProgressBar(None) as bar, seeded(0):
            for place, row in enumerate(rows):
                sizes[place] = self._count(self._collation([row]))
                bar.update("measuring the rows' lengths", place / len(rows))
        return sizes

    def _is_in_order(self, key: _Numbers) -> bool:
        order = np.argsort(key[self._sample])
        steps, growth = np.diff(key[self._sample][order]), np.diff(self._sizes[order])
        return bool((growth >= 0).all() and not growth[steps == 0].any())

    def _likeness(self, key: _Numbers) -> float:
        own = key[self._sample]
        return float(np.corrcoef(own, self._sizes)[0, 1]) if np.ptp(own) else -1.0

    def _converted(self, key: _Numbers) -> _Numbers:
        """Each row gets the true length of a row whose key is the same, or a little larger."""
        if np.array_equal(key[self._sample], self._sizes):
            return key
        values, first = np.unique(key[self._drawable], return_index=True)
        knots = np.unique(np.linspace(0, len(values) - 1, _MOST_KNOTS).round().astype(int))
        sizes = np.maximum.accumulate(self._measure(self._drawable[first[knots]].tolist()))
        return np.asarray(sizes[np.searchsorted(values[knots], key).clip(max=len(knots) - 1)])


def sample_of(rows: _Numbers, count: int) -> list[int]:
    places = np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)
    return list(rows[places].tolist())


def check_size(size: int, limit: int | None, rows: Iterable[int]) -> None:
    if limit is not None and size > limit:
        raise InvalidArgumentError(
            f"the rows {list(rows)!r:.200} came to {size} tokens once collated, above max_tokens "
            f"{limit}, though they were measured as shorter; if a transform or collator changes "
            "lengths at random, apply it beforehand with dataset.map, or leave max_tokens out"
        )


def _keys(stored: Mapping[str, _Numbers]) -> Iterator[_Numbers]:
    """One column, the longest, all of them joined, or one joined to the longest other."""
    columns = list(stored.values())
    yield from columns
    if len(columns) > 1:
        yield np.maximum.reduce(columns)
        yield np.add.reduce(columns)
    if len(columns) > 2:
        for place, column in enumerate(columns):
            yield column + np.maximum.reduce(columns[:place] + columns[place + 1 :])
