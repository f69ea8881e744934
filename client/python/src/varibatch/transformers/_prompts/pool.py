"""What a curriculum is told of a trainer's prompts."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from varibatch._errors import InvalidArgumentError
from varibatch._rows import list_rows
from varibatch.transformers._data.columns import Columns
from varibatch.transformers._data.mixture import numbered_mix
from varibatch.transformers._data.training_data import read_features
from varibatch.transformers._data.upload import Upload
from varibatch.transformers._prompts.prompts import digest_of, read_attributes, read_texts
from varibatch.transformers._ranks import failing_together, gather

_OPTIONS = ("seed", "rows", "mix_by", "mix", "attributes")


class PromptPool:
    """Every rank makes one at the same time."""

    def __init__(
        self, dataset: Any, features: Any, given: Mapping[str, Any], keep_missing: bool
    ) -> None:
        options = {name: value for name, value in given.items() if value is not None}
        for name in sorted(options.keys() - set(_OPTIONS)):
            raise InvalidArgumentError(
                f"{name} does not apply to a trainer whose prompts are chosen by reward; it takes "
                f"features, {', '.join(_OPTIONS)}"
            )
        with failing_together():
            self.dataset, columns = dataset, Columns(dataset)
            self.texts = read_texts(dataset, columns)
            self.digest = digest_of(self.texts)
            self.uses_policy = features is None and any(self.texts)
            features = read_features(features, columns, len(dataset))
            attributes = read_attributes(columns, self.texts, options.pop("attributes", None))
            self._has_columns = len(attributes) > 1
            if "mix_by" in options:
                attributes[options["mix_by"]] = columns.values(options["mix_by"])
                if isinstance(options.get("mix"), Mapping):
                    options["mix"] = numbered_mix(options["mix"], options["mix_by"], columns)
            self.size = len(dataset)
            if "rows" in options:
                self.size = len(list_rows(options["rows"], "rows", lambda: len(dataset)))
            self.upload = Upload(features, None, attributes, options, keep_missing)
        if len(set(gather((self.digest, self.size)))) > 1:
            raise InvalidArgumentError(
                "the ranks differ in their prompts; give every rank the whole dataset in the same "
                "order, and the same options"
            )

    def use_features(self, features: Any) -> None:
        self.upload = dataclasses.replace(self.upload, features=features)

    @property
    def clues(self) -> str:
        alike = ["length", *(["columns"] if self._has_columns else [])]
        if self.upload.features is not None:
            alike.append("hidden states" if self.uses_policy else "features")
        return f"their rewards, and those of prompts alike in {', '.join(alike)}"
