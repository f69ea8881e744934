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
from varibatch.transformers._data.columns import Columns, JoinedColumns, columns_of, is_dataset_dict
from varibatch.transformers._data.duplicates import TextIds
from varibatch.transformers._data.lengths import Lengths, sample_of
from varibatch.transformers._data.mixture import label_counter, numbered_mix
from varibatch.transformers._data.packing import attention_length, choose_joining
from varibatch.transformers._data.upload import Upload, to_ids
from varibatch.transformers._ranks import failing_together
from varibatch.transformers._refusals import check_own_loader, is_sentence_trainer

LABEL = "label"  # The server's name for the labels, where an option names an attribute.
_MEASURED_UNITS = "tokens", "labels"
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
        self.texts: dict[str, list[str] | TextIds] = {}  # By attribute, what each id stands for.
        self.inputs: list[str] = []  # Of Sentence Transformers.
        self.is_unmeasured = False  # Whether its lengths differ, and would take too long to find.
        self.has_feedback = bool(self.options.get("focus"))
        with attributes_kept(self.collator):  # It may have a generator of its own.
            with failing_together():
                check_own_loader(trainer, own)
                columns = self.columns = columns_of(self.dataset)
                if is_dataset_dict(self.dataset):
                    sentences.mix_datasets(self.options, trainer.args, self.dataset)
                _check_columns_survive(trainer, columns, self.options)
                self._read_columns(columns)
                if is_sentence_trainer(trainer):
                    self._describe_sentences(trainer, own, columns)
                else:
                    choose_joining(trainer, self.collation, sample_of(self.drawable, 2), given)
                lengths = self._prepare_lengths(trainer, columns)
            if lengths is not None:
                self._measure(lengths, trainer)
            if (unit := self.options.get("mix_unit")) in _MEASURED_UNITS:
                self._measure_unit(unit, trainer)
        if self.upload.features is None and self.upload.labels is None:
            self.upload.attributes = self.upload.attributes or {"row": np.arange(columns.rows)}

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
        options, upload, rows = self.options, self.upload, columns.rows
        features = self.features
        if isinstance(features, Mapping) and is_dataset_dict(self.dataset):
            features = sentences.join_features(features, self.dataset)
        upload.features = read_features(features, columns, rows)
        self.drawable = np.arange(rows)
        if "rows" in options:
            chosen = np.array(list_rows(options["rows"], "rows", lambda: rows), np.int64)
            # The server says what is wrong with the others.
            self.drawable = chosen if chosen.size and chosen.max() < rows else self.drawable
        named = _named_columns(options)
        if "distinct_across" in options:
            named += np.atleast_1d(options["distinct_across"]).tolist()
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
            upload.labels, self.texts[LABEL] = to_ids(upload.labels, by_name=True)
        if "mix" in options and "mix_by" in options:
            options["mix"] = numbered_mix(options["mix"], options["mix_by"], columns)

    def _replace_by_ids(self, name: str) -> None:
        attributes = self.upload.attributes
        attributes[name], self.texts[name] = to_ids(attributes[name], by_name=False)

    def _describe_sentences(self, trainer: Any, own: Any, columns: Columns) -> None:
        options, upload = self.options, self.upload
        sampler = sentences.batch_sampler_of(trainer.args)
        self.has_feedback = options.get("method") == "neighbors"
        labels = trainer.data_collator.valid_label_columns
        if sampler == sentences.GROUP_BY_LABEL:
            upload.features = sentences.group_by_label(options, columns, labels, self.features)
        # Diverse batches make in-batch negatives easy.
        options.setdefault("method", "uniform")
        if "mix_by" in options:
            sentences.check_prompts(trainer.args, columns, options["mix_by"])
        described = _named_columns(options) + ([options["length"]] if "length" in options else [])
        described += [self.features] if isinstance(self.features, str) else []
        unseen = {*labels, *described, JoinedColumns.SOURCE}
        datasets = [each for each in getattr(own.dataset, "datasets", [own.dataset]) if len(each)]
        inputs = []
        for dataset in datasets:
            first = {name: value for name, value in dataset[0].items() if name not in unseen}
            described += sentences.id_columns(first, distinct_columns(options))
            inputs.append([name for name in first if name not in described])
        self.inputs = list(dict.fromkeys(name for names in inputs for name in names))
        withheld = set(described) - {*labels, JoinedColumns.SOURCE}
        self.collation = Collation(own.dataset, own.collate_fn, withheld)
        keeps_apart = sampler in sentences.NO_DUPLICATES or self.has_feedback
        if keeps_apart and (ids := TextIds(datasets, inputs)).recur:
            if "distinct_across" in options:
                raise InvalidArgumentError(
                    "attach keeps this trainer's equal texts apart; leave distinct_across out"
                )
            upload.attributes |= (attributes := ids.attributes())
            self.texts |= dict.fromkeys(attributes, ids)
            options["distinct_across"] = list(attributes)

    def _measure_unit(self, unit: str, trainer: Any) -> None:
        with failing_together():
            stored = Columns(self.collation.dataset)
            sizes, count = stored.stored_sizes(), None
            if unit == "labels":
                sizes, count = sizes | stored.stored_label_counts(), label_counter(trainer.model)
            counts = Lengths(self.collation, sizes, self.drawable, count)
            if not counts.are_known:
                raise InvalidArgumentError(
                    f"attach finds no {unit} in the collated rows; give mix_unit the name of a "
                    "column of numbers"
                )
        self.options["mix_unit"] = name = f"{unit}_of_row"
        self.upload.attributes[name] = counts.of_all_rows(exact=True)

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
        while name in _named_columns(options):
            name += "_collated"
        if (found := lengths.of_all_rows(exact=bool(is_asked or joining))) is None:
            self.is_unmeasured = True
            return
        self.upload.attributes[name], options["length"] = found, name
        if joining is not None:
            options["pack"] = True
            options.setdefault("attention_length", attention_length(trainer))


def _named_columns(options: Mapping[str, Any]) -> list[str]:
    """Those whose values the server needs as they are."""
    named = [options[name] for name in ("mix_by", "target_by") if name in options]
    unit = options.get("mix_unit")
    return named if unit is None or unit in _MEASURED_UNITS else [*named, unit]


def distinct_columns(options: Mapping[str, Any]) -> list[str]:
    distinct = options.get("distinct") or []
    return [distinct] if isinstance(distinct, str) else list(distinct)


def read_labels(columns: Columns) -> list[Any] | None:
    for name in LABEL, "labels":
        if name in columns.names and isinstance(columns.first(name), (int, str)):
            labels = columns.values(name)
            # Negative numbers mark rows without a label, and reals are no classes.
            are_plain = all(issubclass(kind, (int, str)) for kind in set(map(type, labels)))
            if are_plain and all(isinstance(x, str) or x >= 0 for x in set(labels)):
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
