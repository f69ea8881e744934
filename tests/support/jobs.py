"""A dataset with attributes, and what a job's options promise of it, from their definitions."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from tests.support.data import EPOCH_METHODS, clusters


@dataclass
class Table:
    name: str
    features: np.ndarray | None
    labels: np.ndarray | None
    attributes: dict

    def __len__(self):
        return len(next(iter(self.attributes.values())))

    def __getitem__(self, name):
        return self.labels if name == "label" else self.attributes[name]

    def upload(self, client):
        client.upload(self.name, self.features, self.labels, attributes=self.attributes)
        return self


def corpus(rows=240, seed=0, *, features=True):
    """Three classes, three sources, skewed lengths, and values that two or three rows share."""
    rng = np.random.default_rng([seed, 1])
    x, labels = clusters((rows - rows // 3 - rows // 6, rows // 3, rows // 6), 20, seed)
    attributes = {
        "source": rng.choice(["web", "code", "books"], rows, p=[0.5, 0.3, 0.2]),
        "length": rng.lognormal(2.5, 0.7, rows).clip(1, 60).astype(int),
        "question": np.array([f"q{row // 3}" for row in rng.permutation(rows)]),
        "author": rng.permutation(rows) // 2 - 7,
        "quality": rng.uniform(0.5, 2, rows),
    }
    name = f"corpus-{rows}-{seed}" + "-bare" * (not features)
    return Table(name, x if features else None, labels, attributes)


def _capped(weights, total):
    """In proportion to the weights as far as 1 allows, with this sum."""
    full = np.zeros(len(weights), bool)
    while True:
        rest = np.where(full, 0, weights)
        chances = np.where(full, 1, rest * (total - full.sum()) / max(rest.sum(), 1e-300))
        if (chances <= 1 + 1e-12).all():
            return chances
        full |= chances > 1


def _balanced(labels, among):
    return among / np.maximum(np.bincount(labels, among), 1)[labels]


class Job:
    """A table, a batch size and the keywords of Client.batches."""

    def __init__(self, table, k, **options):
        self.table, self.k, self.options = table, k, options
        self.has_epochs = options.get("method", "herded_epochs") in EPOCH_METHODS
        self.subset = np.zeros(len(table), bool)
        self.subset[options.get("rows", slice(None))] = True
        target = table[options["target_by"]] if "target_by" in options else options.get("target")
        self.is_balanced = isinstance(target, str) and target == "balanced"
        self._is_even = target is None or isinstance(target, str)
        if self.is_balanced:
            self._target = _balanced(table.labels, self.subset)
        else:
            self._target = self.subset * (1.0 if self._is_even else target)
        distinct = options.get("distinct", [])
        self.distinct = [distinct] if isinstance(distinct, str) else distinct

    def __repr__(self):
        return f"Job({self.table.name}, {self.k}, {self.options})"

    def stream(self, client, **keywords):
        return client.batches(self.table.name, self.k, **self.options | keywords)

    def draw(self, client, count, **keywords):
        return np.stack([batch.indices for batch in self.stream(client, count=count, **keywords)])

    @functools.cached_property
    def sources(self):
        """Each source that is drawn: its rows as a mask, and its share."""
        if "mix_by" not in self.options:
            return [(self._target > 0, 1)]
        column = self.table[self.options["mix_by"]]
        mix = self.options.get("mix") or {v: self._target[column == v].sum() for v in set(column)}
        return [
            ((column == value) & (self._target > 0), share / sum(mix.values()))
            for value, share in mix.items()
            if share > 0
        ]

    @functools.cached_property
    def marginals(self):
        """Each row's chance of being in a batch of an epoch method."""
        anew = self.is_balanced and "mix" in self.options
        return sum(
            _capped(
                _balanced(self.table.labels, rows) if anew else rows * self._target,
                self.k * share,
            )
            for rows, share in self.sources
        )

    @property
    def steps_per_epoch(self):
        return math.ceil(np.count_nonzero(self.marginals) / self.k)

    @property
    def groups(self):
        """The sources, and the classes of `balanced` in each: masks of what has a share.

        Each comes with the number of rows that a step keeps to its share within.
        """
        classes = self._classes
        if "mix_by" not in self.options:
            return [(rows, 1) for rows in classes]
        return [(rows, 1) for rows, _ in self.sources] + [(rows, 2) for rows in classes]

    @property
    def cycles(self):
        """The groups that are used up before any of their rows comes again."""
        return self._classes or [rows for rows, _ in self.groups if self._is_even]

    @property
    def _classes(self):
        labels = self.table.labels
        if not self.is_balanced:
            return []
        return [rows & (labels == c) for rows, _ in self.sources for c in set(labels[rows])]

    @property
    def greatest_due(self):
        """The most rows that any value of a `distinct` attribute is due in a step."""
        codes = (np.unique(self.table[name], return_inverse=True)[1] for name in self.distinct)
        return max((np.bincount(each, self.marginals).max() for each in codes), default=0)

    def fewest_parts(self, world_size):
        """For the first rank's share of the longest rows that can be drawn."""
        lengths = np.sort(self.table[self.options["length"]][self.marginals > 0])[::-1]
        worst, parts, at = lengths[: self.k : world_size], 0, 0
        while at < len(worst):
            at, parts = at + self.options["max_tokens"] // worst[at], parts + 1
        return int(parts)
