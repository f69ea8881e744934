"""Describes a trainer's dataset to the server."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, Callable, TypeVar

import numpy as np

from varibatch._client import Client
from varibatch._datasets.upload import DatasetMessages
from varibatch._errors import InvalidArgumentError, NotFoundError
from varibatch.transformers._columns import Columns
from varibatch.transformers._refusals import is_sentence_trainer
from varibatch.transformers._sentences import duplicate_attributes, wants_no_duplicates

_Result = TypeVar("_Result")
_TOKENS = "input_ids"
_LABEL = "label"  # The server's name for the labels, where an option names an attribute.


class TrainingData:
    """The features, labels and attributes that the options need, and those options completed."""

    def __init__(
        self, trainer: Any, features: Any, options: Mapping[str, Any], keep_missing: bool
    ) -> None:
        self._keep_missing = keep_missing
        self.dataset = trainer.train_dataset
        self.options = {name: value for name, value in options.items() if value is not None}
        columns = Columns(self.dataset)
        self._features = columns.vectors(features) if isinstance(features, str) else features
        if self._features is not None:
            _check_rows(self._features, len(self.dataset))
        self._attributes: dict[str, Any] = {
            name: columns.values(name) for name in self._named_columns() if name != _LABEL
        }
        self._labels = self._read_labels(columns)
        self._withheld: list[str] = []
        has_groups = self.options.get("method") == "neighbors"
        self.has_feedback = bool(self.options.get("focus")) or (
            has_groups and is_sentence_trainer(trainer)
        )
        self.one_epoch_warning = _needs_second_epoch(trainer, self.options, features)
        if "length" in self.options:
            self._attributes[self.options["length"]] = columns.lengths(self.options["length"])
        elif "length" not in options and _TOKENS in columns.names and not has_groups:
            self._measure_tokens(columns)
        if is_sentence_trainer(trainer):
            self._describe_sentences(trainer, columns, features)
        if self._features is None and self._labels is None and not self._attributes:
            self._attributes["row"] = np.arange(len(self.dataset))
        self.name = self._name_by_content()

    def retrying(self, client: Client, request: Callable[[], _Result]) -> _Result:
        """Uploads the data if the server lacks it, as at first and after a restart."""
        try:
            return request()
        except NotFoundError as error:
            if error.reason != "DATASET_NOT_FOUND":
                raise
        client.upload(
            self.name,
            self._features,
            self._labels,
            attributes=self._attributes,
            keep_missing=self._keep_missing,
        )
        return request()

    def without_attributes(self, dataset: Any) -> Any:
        """Leaves out the columns that describe rows, where the trainer would train on them."""
        return dataset.remove_columns(self._withheld) if self._withheld else dataset

    def _distinct(self) -> list[str]:
        distinct = self.options.get("distinct", [])
        return [distinct] if isinstance(distinct, str) else list(distinct)

    def _named_columns(self) -> list[str]:
        named = [self.options[name] for name in ("mix_by", "target_by") if name in self.options]
        return named + self._distinct()

    def _read_labels(self, columns: Columns) -> Any:
        target = self.options.get("target")
        is_needed = _LABEL in self._named_columns() or (
            isinstance(target, str) and target == "balanced"
        )
        for name in _LABEL, "labels":
            if name in columns.names and isinstance(columns.first(name), (int, str)):
                labels = columns.values(name)
                # Negative numbers mark rows without a label, and reals are no classes.
                if all(isinstance(x, str) or (isinstance(x, int) and x >= 0) for x in labels):
                    return labels
        if is_needed:
            raise InvalidArgumentError(
                'these options need a class for each row, in a column "label" or "labels": text, '
                "or a whole number of 0 or more. Add one, or filter out the rows that have none"
            )
        return None

    def _measure_tokens(self, columns: Columns) -> None:
        lengths = columns.lengths(_TOKENS)
        if "max_tokens" in self.options or np.ptp(lengths) > 0:
            self._attributes[_TOKENS], self.options["length"] = lengths, _TOKENS

    def _describe_sentences(self, trainer: Any, columns: Columns, features: Any) -> None:
        # Diverse batches make in-batch negatives easy.
        self.options.setdefault("method", "uniform")
        labels = trainer.data_collator.valid_label_columns
        described = [self.options.get(name) for name in ("mix_by", "target_by", "length")]
        described += [name for name in self._distinct() if not isinstance(columns.first(name), str)]
        described += [features] if isinstance(features, str) else []
        self._withheld = [n for n in columns.names if n in described and n not in labels]
        if wants_no_duplicates(trainer.args) or self.has_feedback:
            inputs = [name for name in columns.names if name not in (*labels, *self._withheld)]
            if duplicates := duplicate_attributes([columns.values(name) for name in inputs]):
                self._attributes |= duplicates
                self.options["distinct"] = [*self._distinct(), *duplicates]

    def _name_by_content(self) -> str:
        """So jobs that share a server neither replace each other's data nor pile up copies."""
        digest = hashlib.sha256()
        for message, _ in DatasetMessages(
            "", self._features, self._labels, self._attributes, keep_missing=self._keep_missing
        ):
            digest.update(message.SerializeToString())
        return f"trainer-{digest.hexdigest()[:24]}"


def _needs_second_epoch(trainer: Any, options: Mapping[str, Any], features: Any) -> str:
    """What to tell a run of one epoch, if its options do nothing until the second."""
    if "signals" in options:
        return ""
    if options.get("focus"):
        return (
            "focus learns each row's gradient in the first epoch, so it changes nothing in "
            "this run; train for longer, or leave it out"
        )
    if options.get("method") != "neighbors" or features is not None:
        return ""
    if not is_sentence_trainer(trainer):
        raise InvalidArgumentError(
            "neighbors needs features here, since attach collects embeddings only from a "
            "SentenceTransformerTrainer; give features, or write the loop with BatchSampler.report"
        )
    return (
        "neighbors learns its groups in the first epoch, so this run is a plain shuffle; train for "
        "longer, or give attach features=model.encode(...)"
    )


def _check_rows(features: Any, items: int) -> None:
    shape = features.shape if hasattr(features, "shape") else np.shape(features)
    if tuple(shape[:1]) != (items,):
        raise InvalidArgumentError(
            f"features have shape {tuple(shape)} but train_dataset has {items} items; give one "
            "row for each item, in the same order"
        )
