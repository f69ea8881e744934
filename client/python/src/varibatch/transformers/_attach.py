"""Puts a BatchSampler in charge of a Trainer's steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError
from varibatch._spec import SamplerOptions
from varibatch.torch._attached import extend
from varibatch.transformers import _refusals as refusals
from varibatch.transformers._callback import VaribatchCallback
from varibatch.transformers._data.training_data import TrainingData
from varibatch.transformers._mixin import AttachedTrainer
from varibatch.transformers._prompts.callback import CurriculumCallback
from varibatch.transformers._prompts.mixin import AttachedRewardTrainer
from varibatch.transformers._prompts.pool import PromptPool

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AttachOptions(SamplerOptions, total=False):
    attributes: str | Sequence[str] | None
    """For GRPO and RLOO, the columns that may say how hard a prompt is. Default: all that can."""


def attach(
    trainer: Any,
    features: Any = None,
    client: Client | str | None = None,
    *,
    allow_plan_change: bool = False,
    keep_missing: bool = False,
    **options: Unpack[AttachOptions],
) -> None:
    """Makes `trainer.train()` take its batches from Varibatch. Call it on every rank.

    A batch is one optimiser step, over all ranks and all accumulation. Its size and its seed come
    from the trainer's arguments. Evaluation is left as it is. The trainer's logs gain the time
    spent waiting for batches, the padding and the filled rows.

    With TRL's GRPOTrainer or RLOOTrainer, a varibatch.Curriculum chooses each generation's prompts
    by reward, and is `trainer.curriculum`. Its features default to the policy's hidden states, and
    `features=False` does without. Its options are `seed`, `rows`, `mix_by`, `mix` and `attributes`.

    Args:
        trainer: A transformers.Trainer, or a subclass such as TRL's or Sentence Transformers'.
        features: An array with a row for each item of `trainer.train_dataset`, a column's name,
            or None. For a DatasetDict, it may be a dict with an array for each dataset.
        client: A Client, or a server's address. Default: a local server that ends with the job.
        allow_plan_change: Resume, and do not raise, from a checkpoint of other batches.
        keep_missing: Keep labels and attributes that look missing, such as "NA", as values.
        options: See varibatch.SamplerOptions. Attributes are the dataset's columns, by name.
            `length` defaults to each row's collated length; `length=None` turns that off.
            `mix_unit` may also be "tokens" or "labels", and a step of `mix` a fraction of the run.
    """
    refusals.check_trainer(trainer)
    refusals.check_options(trainer, options)
    if isinstance(trainer, (AttachedTrainer, AttachedRewardTrainer)):
        raise InvalidArgumentError("this trainer is attached already; make a new trainer")
    client = Client(client) if isinstance(client, str) else client
    mixin: type
    if refusals.is_reward_trainer(trainer):
        pool = PromptPool(trainer.train_dataset, features, options, keep_missing)
        trainer._varibatch = CurriculumCallback(trainer, pool, client, allow_plan_change)
        mixin = AttachedRewardTrainer
    else:
        own = trainer.get_train_dataloader()
        data = TrainingData(trainer, own, features, options, keep_missing)
        trainer._varibatch = VaribatchCallback(trainer, data, client, allow_plan_change)
        mixin = AttachedTrainer
    # First, so that the other callbacks find the step finished and the logs complete.
    trainer.callback_handler.callbacks.insert(0, trainer._varibatch)
    extend(trainer, mixin)
