"""Tells the user of attach what it does, and what went wrong, in the trainer's terms."""

from __future__ import annotations

import contextlib
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from varibatch._errors import Error, InvalidArgumentError
from varibatch.torch._run import Run
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._loader import Needs
from varibatch.transformers._loss.layouts import SUM
from varibatch.transformers._loss.probe import Rule
from varibatch.transformers._refusals import is_sentence_trainer

_log = logging.getLogger("varibatch")
ROWS_IN_STEP = (
    "per_device_train_batch_size times gradient_accumulation_steps times the number of ranks"
)
PROMPTS_IN_STEP = "generation_batch_size over num_generations"
_BATCH_SIZE = re.compile(r"(?<![\w-])batch[_ ]size\b")
_VALUE = re.compile(r"the value '(\d+)' of '([^']*)'")


def say_what_it_does(data: TrainingData, run: Run, rule: Rule | None, needs: Needs) -> None:
    options, upload, done = data.options, data.upload, []
    method = run.plan.options["method"]
    if upload.features is not None and method != "uniform":
        done.append(f"chooses rows by their features with {method}")
    elif upload.labels is not None and method != "uniform":
        done.append("gives every step its share of each class")
    elif method == "neighbors":
        done.append("groups rows by their embeddings")
    if options.get("single_source"):
        done.append(f"takes every step from one {options['mix_by']!r}")
    elif "mix_by" in options:
        done.append(f"gives every step its share of each {options['mix_by']!r}")
    if "target" in options or "target_by" in options:
        done.append("draws rows by the target")
    if options.keys() & {"distinct", "distinct_across"}:
        done.append("keeps duplicates apart")
    if options.get("pack"):
        done.append(f"packs rows into {run.parts} even micro-batches on each rank")
    elif "length" in options:
        sorts = run.parts > 1 and not needs.unsorted_parts
        done.append(f"sorts by length into {run.parts} micro-batches" if sorts else "evens lengths")
    if rule is not None and rule.unit not in (None, SUM):
        done.append(f"weighs micro-batches by their {rule.unit}")
    if data.is_weighted:
        done.append("weighs rows" + (", with a pass for each" if needs.rows_alone else ""))
    if data.is_unmeasured:
        done.append(
            "does not sort, since measuring every row would be slow (give length= a column)"
        )
    if not done:
        done.append("only shuffles, since it has no features, classes or unequal lengths to use")
    if data.inputs:
        done.append(f"gives the model the columns {', '.join(data.inputs)}")
    say(f"attach makes steps of {run.plan.options['batch_size']} rows. It {'; '.join(done)}.")


def say(text: str) -> None:
    """Where the job logs at INFO it goes to the log, and otherwise to the terminal."""
    if _log.isEnabledFor(logging.INFO):
        _log.info("%s", text)
    else:
        print(text, file=sys.stderr)


def one_epoch_warning(trainer: Any, data: TrainingData) -> str:
    """What to tell a run of one epoch, if its options do nothing until the second."""
    if "signals" in data.options:
        return ""
    if data.options.get("focus"):
        return (
            "focus learns each row's gradient in the first epoch, so it changes nothing in "
            "this run; train for longer, or leave it out"
        )
    if data.options.get("method") != "neighbors" or data.upload.features is not None:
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


@contextlib.contextmanager
def in_the_trainers_terms(
    texts: Mapping[str, Any], is_local: bool, step_size: str = ROWS_IN_STEP
) -> Iterator[None]:
    """The server knows ids in place of texts, and has flags and a batch size of its own."""
    try:
        yield
    except Error as error:
        error.args = (_reworded(str(error), texts, is_local, step_size),)
        raise


def _reworded(message: str, texts: Mapping[str, Any], is_local: bool, step_size: str) -> str:
    def value(match: re.Match[str]) -> str:
        number, name = int(match[1]), match[2]
        if number >= len(texts.get(name, ())):
            return match[0]
        place = "" if name.startswith("no_duplicates_") else f" of {name!r}"
        return f"the value {texts[name][number]!r:.80}{place}"

    message, sizes = _BATCH_SIZE.subn("step size", message)
    if sizes:
        message += f". The step size is {step_size}"
    if is_local and re.search(r"(^|[ (])--[a-z]", message):
        message += ". To set such a flag, start varibatch-server yourself and give attach client="
    return _VALUE.sub(value, message)
