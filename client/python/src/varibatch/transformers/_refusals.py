"""The trainers, arguments and options with which attach could not keep its promises."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping, Sized
from typing import Any

import torch
import transformers
from packaging.version import Version

from varibatch._errors import InvalidArgumentError
from varibatch.torch._attached import takes_every_row
from varibatch.transformers._data.columns import is_dataset_dict

_OLDEST = {"transformers": "4.57.1", "sentence_transformers": "5.1.1"}
_NEWEST_TESTED = "5.27"
# The methods that attach overrides or calls, with the parameters that it relies on.
_HOOKS = {
    "train": ["resume_from_checkpoint"],
    "get_train_dataloader": [],
    "get_batch_samples": ["epoch_iterator", "num_batches"],
    "get_total_train_batch_size": [],
    "compute_loss": ["num_items_in_batch"],
    "training_step": ["num_items_in_batch"],
    "save_model": ["output_dir"],
    "set_initial_training_values": [],
    "_get_num_items_in_batch": [],
    "_prepare_inputs": [],
}
_NEWEST_TESTED_TRL = "1.20"
_REWARD_TRAINERS = ("GRPOTrainer", "RLOOTrainer")
_REWARD_HOOKS = (
    "_generate_and_score_completions",
    "_calculate_rewards",
    "_step",
    "reward_weights",
    "num_generations",
    "num_iterations",
    "shuffle_dataset",
)
_ORDERING_METHODS = (
    "get_train_dataloader",
    "_get_train_sampler",
    "get_batch_sampler",
    "get_multi_dataset_batch_sampler",
)
_FLAGS = {
    "group_by_length": "attach sorts within each step instead",
    "auto_find_batch_size": "the batch size is part of the plan, and max_tokens bounds memory",
    "ignore_data_skip": "with attach a resume is exact, and skipping costs nothing",
}
_FROM_THE_TRAINER = {"batch_size", "global_batch_size", "rank_batch_size", "rank", "world_size"}


def is_sentence_trainer(trainer: Any) -> bool:
    return "sentence_transformers" in map(_library_of, type(trainer).__mro__)


def is_reward_trainer(trainer: Any) -> bool:
    return any(map(_learns_from_rewards, type(trainer).__mro__))


def check_trainer(trainer: Any) -> None:
    if not isinstance(trainer, transformers.Trainer):
        raise InvalidArgumentError(
            f"attach needs a transformers.Trainer, not {type(trainer).__name__}; for other loops "
            "use varibatch.torch.BatchSampler"
        )
    _check_libraries(trainer)
    _check_rewards(trainer)
    _check_dataset(trainer.train_dataset, takes_several=is_sentence_trainer(trainer))
    _check_arguments(trainer.args)
    _check_parallelism(trainer)
    owners = [(kind.__name__, kind) for kind in type(trainer).__mro__]
    for who, owner in ("this trainer", trainer), *owners:
        is_stock = isinstance(owner, type) and (
            _library_of(owner) in (*_OLDEST, "varibatch") or _learns_from_rewards(owner)
        )
        for name in _ORDERING_METHODS:
            if name in vars(owner) and not is_stock:
                raise InvalidArgumentError(
                    f"{who} overrides {name}, so it orders its own batches; remove that method "
                    "and give attach the rows= or target= that it stands for, or do not attach"
                )


def check_own_loader(trainer: Any, own: Any) -> None:
    """Whatever has been done to the trainer shows in the loader that it makes."""
    is_plain = is_sentence_trainer(trainer) or takes_every_row(own.batch_sampler, own.dataset)
    if not is_plain or len(own.dataset) != sum(map(len, _parts_of(trainer.train_dataset))):
        raise InvalidArgumentError(
            "the trainer's own loader chooses its rows, and attach would discard that choice; "
            "give attach rows= or target= in its place, or do not attach"
        )


def check_packable(trainer: Any) -> None:
    for owner in type(trainer).__mro__:
        if "get_batch_samples" in vars(owner) and _library_of(owner) not in (*_OLDEST, "varibatch"):
            raise InvalidArgumentError(
                f"{owner.__name__} works on its micro-batches in get_batch_samples, where it would "
                "take a pack for one row; leave pack out"
            )


def check_run(trainer: Any, arguments: Mapping[str, Any], dataset: Any) -> None:
    if arguments.get("trial") is not None:
        raise InvalidArgumentError(
            "attach does not support hyperparameter_search; make a trainer for each trial"
        )
    if trainer.train_dataset is not dataset:
        raise InvalidArgumentError(
            "train_dataset was replaced after attach; make a new trainer for the new dataset"
        )


def check_options(trainer: Any, options: Mapping[str, Any]) -> None:
    for name in sorted(_FROM_THE_TRAINER & options.keys()):
        raise InvalidArgumentError(f"attach takes {name} from the trainer; set its arguments")
    if not isinstance(options.get("weights"), (str, type(None))):
        raise InvalidArgumentError(
            'weights says how batches are weighed: "none", "unbiased" or "quadrature". To draw '
            "some rows more often, give their weights as target="
        )
    if is_sentence_trainer(trainer) and options.get("focus"):
        raise InvalidArgumentError(
            "focus needs a loss for each row, and this trainer's is of a batch; use "
            'method="neighbors"'
        )
    for name in filter(options.get, ("max_tokens", "pack") if is_sentence_trainer(trainer) else ()):
        raise InvalidArgumentError(
            f"{name} gives unequal micro-batches, which would change a loss with in-batch "
            "negatives; leave it out, and use a cached loss to save memory"
        )


def _parts_of(dataset: Any) -> list[Any]:
    return list(dataset.values()) if is_dataset_dict(dataset) else [dataset]


def _library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _learns_from_rewards(kind: type) -> bool:
    # `extend` gives its classes the trainer's name, so this asks which class TRL exports.
    return (
        _library_of(kind) == "trl"
        and kind.__name__ in _REWARD_TRAINERS
        and (kind is getattr(sys.modules[kind.__module__], kind.__name__))
    )


def _check_rewards(trainer: Any) -> None:
    if any(kind.__name__ == "AsyncGRPOTrainer" for kind in type(trainer).__mro__):
        raise InvalidArgumentError(
            "AsyncGRPOTrainer walks its prompts in a fixed order, in a process that checkpoints "
            "leave out; use GRPOTrainer, or varibatch.Curriculum in a rollout loop of your own"
        )
    if not is_reward_trainer(trainer):
        return
    if missing := [name for name in _REWARD_HOOKS if not hasattr(trainer, name)]:
        raise InvalidArgumentError(
            f"this TRL's trainer lacks {missing[0]}, which attach relies on; upgrade varibatch, or "
            f"install TRL {_NEWEST_TESTED_TRL}"
        )
    if not trainer.shuffle_dataset:
        raise InvalidArgumentError(
            "shuffle_dataset=False asks for the dataset's own order, and attach would discard it; "
            "leave it at True"
        )


def _check_libraries(trainer: Any) -> None:
    for library in _OLDEST.keys() & map(_library_of, type(trainer).__mro__):
        version = sys.modules[library].__version__
        if Version(version) < Version(_OLDEST[library]):
            raise InvalidArgumentError(
                f"attach needs {library} {_OLDEST[library]} or later, not {version}; upgrade it"
            )
    for name, needed in _HOOKS.items():
        method = getattr(transformers.Trainer, name, None)
        if method is None or not set(needed) <= inspect.signature(method).parameters.keys():
            raise InvalidArgumentError(
                f"transformers {transformers.__version__} lacks Trainer.{name}"
                f"({', '.join(needed)}), which attach relies on; upgrade varibatch, or install "
                f"transformers {_NEWEST_TESTED}"
            )


def _check_dataset(dataset: Any, *, takes_several: bool) -> None:
    if dataset is None:
        raise InvalidArgumentError("the trainer has no train_dataset; give it one before attach")
    if is_dataset_dict(dataset) and not takes_several:
        raise InvalidArgumentError(
            "this trainer takes one train_dataset, not a DatasetDict; concatenate the datasets "
            "with a column that names each row's source, and give mix_by that column"
        )
    parts = _parts_of(dataset)
    if any(
        isinstance(x, torch.utils.data.IterableDataset) or not isinstance(x, Sized) for x in parts
    ):
        raise InvalidArgumentError(
            "attach picks rows by number, which an iterable dataset does not allow; load the "
            "dataset without streaming"
        )
    if not any(map(len, parts)):
        raise InvalidArgumentError("train_dataset is empty; give the trainer some rows")


def _check_arguments(args: Any) -> None:
    for flag, reason in _FLAGS.items():
        if getattr(args, flag, False):
            raise InvalidArgumentError(f"turn {flag} off: {reason}")
    if (strategy := getattr(args, "train_sampling_strategy", "random")) != "random":
        raise InvalidArgumentError(
            f"train_sampling_strategy={strategy!r} and attach would both order the rows; "
            'leave it at "random"'
        )
    for flag in "split_batches", "dispatch_batches":
        if getattr(args.accelerator_config, flag, False):
            raise InvalidArgumentError(
                f"turn {flag} off in accelerator_config: each rank loads its own rows"
            )


def _check_parallelism(trainer: Any) -> None:
    args = trainer.args
    if args.n_gpu > 1:
        raise InvalidArgumentError(
            f"one process would drive {args.n_gpu} GPUs by DataParallel; launch with torchrun, or "
            "choose one GPU with CUDA_VISIBLE_DEVICES"
        )
    if args.device.type == "xla":
        raise InvalidArgumentError("attach does not support XLA; use varibatch.torch.BatchSampler")
    rows_of_a_rank = args.train_batch_size * args.gradient_accumulation_steps
    if trainer.get_total_train_batch_size(args) < rows_of_a_rank * args.world_size or (
        getattr(getattr(args, "parallelism_config", None), "non_data_parallel_size", 1) > 1
    ):
        raise InvalidArgumentError(
            "attach gives each rank rows of its own, which tensor, context and sequence "
            "parallelism do not allow; use data parallelism alone"
        )
