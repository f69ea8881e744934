"""What Sentence Transformers' own batch samplers ask for, and which columns are its inputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import InvalidArgumentError
from varibatch.transformers._data.columns import Columns, JoinedColumns

NO_DUPLICATES = "no_duplicates", "no_duplicates_hashed"
GROUP_BY_LABEL = "group_by_label"
_NAMES_AN_ID = re.compile(r"(^|[\W_])(q|p|doc|uu|gu|u)?(ids?|key|hash)$", re.IGNORECASE)


def batch_sampler_of(args: Any) -> str:
    sampler = getattr(args.batch_sampler, "value", args.batch_sampler)
    if sampler not in ("batch_sampler", GROUP_BY_LABEL, *NO_DUPLICATES):
        raise InvalidArgumentError(
            f"batch_sampler={sampler!r} and attach would both choose the batches; use one of "
            "BatchSamplers, or do not attach"
        )
    return str(sampler)


def group_by_label(
    options: dict[str, Any], columns: Columns, names: Sequence[str], features: Any
) -> NDArray[Any]:
    """Sets options and returns features under which a batch is made of pairs of one class."""
    if features is not None or options.keys() & {"method", "group_size", "hard_core"}:
        raise InvalidArgumentError(
            "GROUP_BY_LABEL chooses the rows of a batch by their labels; leave out features and "
            "method, or use another batch_sampler"
        )
    label = next(name for name in names if name in columns.names)
    classes, of_row = np.unique(columns.values(label), return_inverse=True)
    options.update(method="neighbors", group_size=2, hard_core=0)
    return np.random.default_rng(0).normal(size=(len(classes), 16)).astype(np.float32)[of_row]


def id_columns(first: Mapping[str, Any], distinct: Sequence[str]) -> list[str]:
    """Those of `distinct` that the model must not get, though the trainer takes all for inputs."""
    ids = [x for x in distinct if not isinstance(first.get(x), str) or _NAMES_AN_ID.search(x)]
    inputs = [name for name in first if name not in ids]
    phrases = [name for name in inputs if " " in str(first[name]).strip()]
    for name in set(distinct) & set(inputs):
        # A loss needs its first two columns, unless two others look more like text.
        leads = name in inputs[:2] and (name in phrases or len(phrases) < 2)
        if not leads and not name.startswith("neg"):
            raise InvalidArgumentError(
                f"distinct names the column {name!r}, which may be an id or a text to train on; "
                f"rename an id to {name + '_id'!r}, or for a text leave it out of distinct and use "
                "BatchSamplers.NO_DUPLICATES"
            )
    return ids


def check_prompts(args: Any, columns: Columns, mix_by: str) -> None:
    """The collator passes over a key that is no column, unless it is a dataset's name."""
    for setting in "prompts", "router_mapping":
        given = getattr(args, setting, None)
        unknown = set(given) - set(columns.names) if isinstance(given, Mapping) else set()
        if unknown and mix_by != JoinedColumns.SOURCE and unknown & set(columns.values(mix_by)):
            raise InvalidArgumentError(
                f"{setting} has an entry for each {mix_by!r}, which the trainer ignores in a "
                "single dataset; give it a DatasetDict, and leave mix_by out"
            )


def mix_datasets(options: dict[str, Any], args: Any, datasets: Mapping[str, Any]) -> None:
    """Each batch comes from one dataset, as its loss and its prompts need."""
    source = options.setdefault("mix_by", JoinedColumns.SOURCE)
    if source != JoinedColumns.SOURCE or not options.setdefault("single_source", True):
        raise InvalidArgumentError(
            "each batch of a DatasetDict comes from one of its datasets; leave out mix_by and "
            "single_source, and give mix a share for each dataset"
        )
    sampler = getattr(args.multi_dataset_batch_sampler, "value", args.multi_dataset_batch_sampler)
    if sampler == "round_robin":
        options.setdefault("mix", {name: 1 for name, each in datasets.items() if len(each)})
    elif sampler != "proportional":
        raise InvalidArgumentError(
            f"multi_dataset_batch_sampler={sampler!r} and attach would both choose the datasets; "
            "leave it out, and give attach mix="
        )


def join_features(features: Mapping[str, Any], datasets: Mapping[str, Any]) -> NDArray[Any]:
    rows = {name: len(each) for name, each in datasets.items()}
    if {name: len(each) for name, each in features.items()} != rows:
        raise InvalidArgumentError(f"give features an array for each dataset, with the rows {rows}")
    return np.concatenate([np.asarray(features[name], np.float32) for name in datasets])
