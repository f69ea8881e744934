"""Opens checkpoints of the first form, whose signals lie in a folder `_varibatch` beside them.

Their plan id covers an upload with texts and stored lengths. That upload is made again, where no
one else can read it, to check that the data and the options are still the same.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import logging
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from varibatch._client import Client
from varibatch._feedback import kept
from varibatch._feedback.feedback import Feedback
from varibatch._serve import serve
from varibatch.torch._changes import NOT_IN_PLAN_ID
from varibatch.torch._run import Run
from varibatch.transformers._data import sentences
from varibatch.transformers._data.columns import Columns
from varibatch.transformers._data.training_data import (
    LABEL,
    TrainingData,
    distinct_columns,
    read_labels,
)
from varibatch.transformers._data.upload import Upload
from varibatch.transformers._job import new_run, sampler_options, step_rows
from varibatch.transformers._refusals import is_sentence_trainer

VERSION = 1
_COMPARED_STEPS = 16
_SHOWN_LETTERS = 60
_log = logging.getLogger("varibatch")


def upgraded(
    saved: Mapping[str, Any],
    folder: Path,
    run: Run,
    trainer: Any,
    data: TrainingData,
    client: Client,
    may_change: bool,
) -> dict[str, Any]:
    """The state that `run` would have saved."""
    old, args, step = _upload_of(trainer, data), trainer.args, saved["step"]
    state = run.state() | {"step": step}
    beside = [Path(parent, "_varibatch") for parent in (folder.parent, args.output_dir)]
    stored = next(filter(Path.is_dir, beside), None)
    with _server_of(old, client, stored) as server:
        old_run = new_run(args, old, server, may_change)
        old.retrying(server, lambda: old_run.load(saved))
        if feedback := saved.get("feedback"):
            signals = _signals(server, old, feedback) | {"content_id": run.plan.content_id}
            state["feedback"] = feedback | {"kept": signals}
        if _steps(server, old, args, step) != _steps(client, data.upload, args, step):
            _log.warning(
                "attach now lays out these rows in another way, so from step %d this run "
                "gets other batches than it would have; this epoch may repeat or miss some rows",
                step,
            )
    return state


@contextlib.contextmanager
def _server_of(old: Upload, client: Client, stored: Path | None) -> Iterator[Client]:
    if stored is None and any(each.name == old.name for each in client.datasets()):
        yield client
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = stored and shutil.copytree(stored, Path(scratch, "state"))
        with serve(state_dir=copy) as server:
            yield server


def _signals(server: Client, old: Upload, saved: Mapping[str, Any]) -> dict[str, Any]:
    feedback = Feedback(server, old.name)
    feedback._restore(saved)
    states = [feedback._state()]
    if kept.read(server, feedback._current_round()).is_sealed:
        feedback.seal()  # The last steps' reports may be in the next round.
        states.append(feedback._state())
    return feedback._read_back(states)


def _steps(server: Client, upload: Upload, args: Any, start: int) -> list[set[int]]:
    options: dict[str, Any] = sampler_options(args, upload) | dict.fromkeys(NOT_IN_PLAN_ID)
    size = step_rows(args)
    batches = server.batches(upload.name, size, start=start, count=_COMPARED_STEPS, **options)
    return [set(batch.indices.tolist()) for batch in batches]


def _upload_of(trainer: Any, data: TrainingData) -> Upload:
    columns = Columns(data.dataset)
    options = {name: value for name, value in data.given.items() if value is not None}
    named = [options[name] for name in ("mix_by", "target_by") if name in options]
    distinct = distinct_columns(options)
    attributes: dict[str, Any] = {x: columns.values(x) for x in named + distinct if x != LABEL}
    has_groups = options.get("method") == "neighbors"
    may_sort = "length" not in data.given and "input_ids" in columns.names and not has_groups
    if may_sort and ("max_tokens" in options or np.ptp(columns.lengths("input_ids")) > 0):
        options["length"] = "input_ids"
    if "length" in options:
        attributes[options["length"]] = columns.lengths(options["length"])
    if is_sentence_trainer(trainer):
        options.setdefault("method", "uniform")
        hidden = [*trainer.data_collator.valid_label_columns, *named, options.get("length")]
        hidden += [name for name in distinct if not isinstance(columns.first(name), str)]
        hidden += [data.features] if isinstance(data.features, str) else []
        if has_groups or sentences.batch_sampler_of(trainer.args) in sentences.NO_DUPLICATES:
            inputs = [columns.values(name) for name in columns.names if name not in hidden]
            attributes |= (duplicates := _duplicate_attributes(inputs))
            options["distinct"] = [*distinct, *duplicates] or None
    features, labels = data.upload.features, read_labels(columns)
    if features is None and labels is None and not attributes:
        attributes["row"] = np.arange(len(data.dataset))
    return Upload(features, labels, attributes, options, data.upload.keep_missing, prefix="")


def _duplicate_attributes(columns: Sequence[Sequence[Any]]) -> dict[str, list[str]]:
    """Attributes such that two rows agree in one just if they share a value, in any two columns.

    `distinct` compares within an attribute, but one row's anchor may be another's positive. So each
    repeated value goes to the first attribute that is still free in all of its rows.
    """
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, values in enumerate(zip(*columns)):
        for name in dict.fromkeys(map(_name_of, values)):
            rows_of[name].append(row)
    repeated = [name for name, rows in rows_of.items() if len(rows) > 1]
    attributes: list[dict[int, str]] = []
    for name in sorted(repeated, key=lambda name: -len(rows_of[name])):
        for place in itertools.count():
            if place == len(attributes):
                attributes.append({})
            if attributes[place].keys().isdisjoint(rows_of[name]):
                attributes[place].update(dict.fromkeys(rows_of[name], name))
                break
    return {
        f"no_duplicates_{place}": [names.get(row, str(row)) for row in range(len(columns[0]))]
        for place, names in enumerate(attributes)
    }


def _name_of(value: Any) -> str:
    """Short, yet enough to recognise the value by in a refusal."""
    text = str(value)
    return f"{text[:_SHOWN_LETTERS]} #{hashlib.blake2b(text.encode(), digest_size=8).hexdigest()}"
