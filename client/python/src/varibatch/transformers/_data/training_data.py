"""Reads from a trainer what its options need to know of each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from varibatch._errors import InvalidArgumentError
from varibatch._rows import list_rows
from varibatch.torch._untouched import attributes_kept
from varibatch.transformers._data import sentences
from varibatch.transformers._data.collation import Collation, Ruler
from varibatch.transformers._data.columns import Columns
from varibatch.transformers._data.lengths import Lengths, sample_of
from varibatch.transformers._data.packing import attention_length, choose_joining
from varibatch.transformers._data.upload import Upload, to_ids
from varibatch.transformers._ranks import failing_together
from varibatch.transformers._refusals import check_own_loader, is_sentence_trainer

LABEL = "label"  # The server's name for the labels, where an option names an attribute.
_LENGTH = "input_ids"  # The attribute of measured lengths, whatever they were measured on.


class TrainingData:
    """Every rank makes one at the same time. `own` is the loader that the trainer would use."""

    def __init__(
        self, trainer: Any, own: Any, features: Any, given: Mapping[str, Any], keep_missing: bool
    ) -> None:
        self.dataset, self.collator = trainer.train_dataset, trainer.data_collator
        self.features, self.given = features, given
        self.options = {name: value for name, value in given.items() if value is not None}
        self.upload = Upload(None, None, {}, self.options, keep_missing)
        self.collation, self.ruler = Collation(own.dataset, own.collate_fn), Ruler()
        self.texts: dict[str, list[str]] = {}  # By attribute, what each id stands for.
        self.inputs: list[str] = []  # Of Sentence Transformers.
        self.is_unmeasured = False  # Whether its lengths differ, and would take too long to find.
        self.has_feedback = bool(self.options.get("focus"))
        with attributes_kept(self.collator):  # It may have a generator of its own.
            with failing_together():
                check_own_loader(trainer, own)
                columns = Columns(self.dataset)
                _check_columns_survive(trainer, columns, self.options)
                self._read_columns(columns)
                if is_sentence_trainer(trainer):
                    self._describe_sentences(trainer, own, columns)
                else:
                    choose_joining(trainer, self.collation, sample_of(self.drawable, 2), given)
                lengths = self._prepare_lengths(trainer, columns)
            if lengths is not None:
                self._measure(lengths, trainer)
        if self.upload.features is None and self.upload.labels is None:
            self.upload.attributes = self.upload.attributes or {"row": np.arange(len(self.dataset))}

    def brought_up_to_date(self, trainer: Any, own: Any) -> TrainingData:
        """Itself, unless the trainer has been given another collator."""
        if trainer.data_collator is not self.collator:
            return TrainingData(trainer, own, self.features, self.given, self.upload.keep_missing)
        check_own_loader(trainer, own)
        self.collation.dataset = own.dataset
        return self

    @property
    def is_weighted(self) -> bool:
        return bool(self.options.get("focus")) or self.options.get("weights", "none") != "none"

    def _read_columns(self, columns: Columns) -> None:
        options, upload, rows = self.options, self.upload, len(self.dataset)
        upload.features = read_features(self.features, columns, rows)
        self.drawable = np.arange(rows)
        if "rows" in options:
            chosen = np.array(list_rows(options["rows"], "rows", lambda: rows), np.int64)
            # The server says what is wrong with the others.
            self.drawable = chosen if chosen.size and chosen.max() < rows else self.drawable
        named = [options[name] for name in ("mix_by", "target_by") if name in options]
        for name in named + distinct_columns(options):
            if name != LABEL:
                upload.attributes[name] = columns.values(name)
                if name not in named:
                    self._replace_by_ids(name)
        target = options.get("target")
        names_classes = LABEL in named or (isinstance(target, str) and target == "balanced")
        upload.labels = read_labels(columns)
        if upload.labels is None and (names_classes or LABEL in distinct_columns(options)):
            raise InvalidArgumentError(
                'these options need a class for each row, in a column "label" or "labels": text, '
                "or a whole number of 0 or more. Add one, or filter out the rows that have none. "
                "With several labels a row, put a weight for each row in a column, and give "
                "target_by its name"
            )
        if upload.labels is not None and not names_classes:  # They may be a model's targets.
            upload.labels, self.texts[LABEL] = to_ids(upload.labels)
        if isinstance(options.get("mix"), Mapping) and "mix_by" in options:
            options["mix"] = numbered_mix(options, columns)

    def _replace_by_ids(self, name: str) -> None:
        self.upload.attributes[name], self.texts[name] = to_ids(self.upload.attributes[name])

    def _describe_sentences(self, trainer: Any, own: Any, columns: Columns) -> None:
        options, upload = self.options, self.upload
        sampler = sentences.batch_sampler_of(trainer.args)
        self.has_feedback = options.get("method") == "neighbors"
        labels = trainer.data_collator.valid_label_columns
        if sampler == sentences.GROUP_BY_LABEL:
            upload.features = sentences.group_by_label(options, columns, labels, self.features)
        # Diverse batches make in-batch negatives easy.
        options.setdefault("method", "uniform")
        described = [options[name] for name in ("mix_by", "target_by", "length") if name in options]
        described += [self.features] if isinstance(self.features, str) else []
        first = {k: v for k, v in own.dataset[0].items() if k not in (*labels, *described)}
        described += sentences.id_columns(first, distinct_columns(options))
        self.inputs = [name for name in first if name not in described]
        self.collation = Collation(own.dataset, own.collate_fn, set(described) - set(labels))
        if sampler in sentences.NO_DUPLICATES or self.has_feedback:
            duplicates = sentences.duplicate_attributes(sentences.read(own.dataset, self.inputs))
            upload.attributes |= duplicates
            for name in duplicates:
                self._replace_by_ids(name)
            if duplicates:
                options["distinct"] = [*distinct_columns(options), *duplicates]

    def _prepare_lengths(self, trainer: Any, columns: Columns) -> Lengths | None:
        """None if nothing is to be measured."""
        options, stored = self.options, {}
        if (name := options.get("length")) is not None:
            self.upload.attributes[name] = columns.lengths(name)
            if "max_tokens" not in options and self.collation.joining is None:
                return None
            if (own := np.asarray(self.upload.attributes[name])).dtype.kind in "iuf":
                stored[name] = own
        elif "length" in self.given or options.get("method") == "neighbors":
            return None
        elif is_sentence_trainer(trainer):
            return None  # Sorting would give its rows other negatives.
        stored |= Columns(self.collation.dataset).stored_sizes()
        return Lengths(self.collation, stored, self.drawable)

    def _measure(self, lengths: Lengths, trainer: Any) -> None:
        options, joining = self.options, self.collation.joining
        self.ruler, is_asked = lengths.ruler, "max_tokens" in options or options.get("pack")
        if not (lengths.vary or (is_asked and lengths.are_known)):
            return
        name = options.get("length", _LENGTH)
        # Another option may need that column as it is.
        while name in (options.get("mix_by"), options.get("target_by")):
            name += "_collated"
        if (found := lengths.of_all_rows(exact=bool(is_asked or joining))) is None:
            self.is_unmeasured = True
            return
        self.upload.attributes[name], options["length"] = found, name
        if joining is not None:
            options["pack"] = True
            options.setdefault("attention_length", attention_length(trainer))


def distinct_columns(options: Mapping[str, Any]) -> list[str]:
    distinct = options.get("distinct") or []
    return [distinct] if isinstance(distinct, str) else list(distinct)


def read_labels(columns: Columns) -> list[Any] | None:
    for name in LABEL, "labels":
        if name in columns.names and isinstance(columns.first(name), (int, str)):
            labels = columns.values(name)
            # Negative numbers mark rows without a label, and reals are no classes.
            if all(isinstance(x, str) or (isinstance(x, int) and x >= 0) for x in labels):
                return labels
    return None


def _check_columns_survive(trainer: Any, columns: Columns, options: Mapping[str, Any]) -> None:
    named = [options.get("mix_by"), options.get("target_by"), *distinct_columns(options)]
    for name in filter(None, named if getattr(trainer.args, "packing", False) else ()):
        if name not in columns.names:
            raise InvalidArgumentError(
                f"packing=True has joined the rows, and dropped the column {name!r}; turn it off, "
                "and give attach pack=True"
            )


def numbered_mix(options: Mapping[str, Any], columns: Columns) -> dict[Any, float]:
    """The names of a ClassLabel's values stand for their numbers."""
    numbers = columns.class_numbers(options["mix_by"])
    mix = {numbers.get(source, source): share for source, share in options["mix"].items()}
    if len(mix) < len(options["mix"]):
        raise InvalidArgumentError("mix has a source by name and by number; give it once")
    return mix


def read_features(features: Any, columns: Columns, items: int) -> Any:
    if features is None or features is False:
        return None
    if isinstance(features, str):
        return columns.vectors(features)
    shape = features.shape if hasattr(features, "shape") else np.shape(features)
    if tuple(shape[:1]) != (items,):
        raise InvalidArgumentError(
            f"features have shape {tuple(shape)} but train_dataset has {items} items; give one "
            "row for each item, in the same order"
        )
    return features
