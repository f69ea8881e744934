"""Varibatch for Lightning."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from varibatch._errors import InvalidArgumentError
from varibatch._feedback.steering import Place
from varibatch.torch import BatchSampler
from varibatch.torch._attached import AttachedLoader, check_accumulation, require, with_sampler

__all__ = ["attach"]

_OLDEST = "2.5"
_STATE_VERSION = 1
_SETTING = "accumulate_grad_batches"


def attach(trainer: Trainer, sampler: BatchSampler) -> None:
    """Makes `trainer.fit` train on the rows that `sampler` chooses from its training loader.

    A batch of the sampler is one optimiser step, over all processes and all accumulation, whatever
    the loader's batch_size. Checkpoints include the sampler.
    """
    if not isinstance(trainer, Trainer):
        raise InvalidArgumentError(
            f"attach needs a lightning.Trainer, not one of {type(trainer).__module__}; import "
            "lightning in place of pytorch_lightning"
        )
    require("lightning", _OLDEST, trainer, "callbacks", "fit_loop._data_source.dataloader")
    require("lightning", _OLDEST, trainer, "fit_loop.epoch_loop.restarted_on_train_batch_end")
    callbacks = vars(trainer)["callbacks"]
    # First, so that a step is finished before any other callback saves it.
    callbacks[:] = [_Sampling(sampler), *(c for c in callbacks if not isinstance(c, _Sampling))]
    launcher: Any = trainer.strategy.launcher
    if getattr(launcher, "_start_method", None) == "fork":

        def launch(*args: Any, **kwargs: Any) -> Any:
            sampler.take_run().prepare_to_fork()
            return type(launcher).launch(launcher, *args, **kwargs)

        launcher.launch = launch


class _Loader(AttachedLoader):
    """Runs on through the sampler's epochs, wherever Lightning ends its own.

    It is no DataLoader, so Lightning puts no DistributedSampler into it.
    """

    given = 0  # Since the last training step.

    def __iter__(self) -> Iterator[Any]:
        while True:
            for batch in self._rest_of_epoch():
                self.given += 1
                yield batch

    @property
    def worker_init_fn(self) -> Any:
        return self._loader.worker_init_fn

    @worker_init_fn.setter
    def worker_init_fn(self, function: Any) -> None:
        self._loader.worker_init_fn = function

    # These tell Lightning that it can resume. The callback holds the state, for Lightning does not
    # restore a loader's at the end of an epoch.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass


class _Sampling(Callback):
    def __init__(self, sampler: BatchSampler) -> None:
        self._sampler, self._run = sampler, sampler.take_run()
        self._loader: _Loader | None = None

    @property
    def state_key(self) -> str:
        return "varibatch"

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        if getattr(trainer, "overfit_batches", 0):
            raise InvalidArgumentError(
                "overfit_batches would get new batches in each epoch; leave out attach for it"
            )
        group = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
        accumulation = trainer.accumulate_grad_batches if pl_module.automatic_optimization else None
        self._run.join(Place(group["rank"], group["num_replicas"]), accumulation)
        if accumulation is not None:
            check_accumulation(self._run, accumulation, _SETTING)
        source = trainer.fit_loop._data_source

        def make_loader() -> _Loader:
            loader: Any = type(source).dataloader(source)
            replaced = getattr(loader, "batch_sampler", None)
            self._loader = _Loader(with_sampler(loader, replaced, self._sampler), self._run)
            return self._loader

        vars(source)["dataloader"] = make_loader

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        vars(trainer.fit_loop._data_source).pop("dataloader", None)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        loader = trainer.train_dataloader
        if not isinstance(loader, _Loader) or loader is not self._loader:
            raise InvalidArgumentError(
                "this Trainer had set up its training loader before attach; attach to a new Trainer"
            )
        loader.given = 0
        if trainer.num_training_batches % self._run.parts:
            raise InvalidArgumentError(
                f"an epoch of {trainer.num_training_batches} batches would end within an optimiser "
                f"step; make limit_train_batches a multiple of {self._run.parts}"
            )

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._loader is not None:
            self._loader.given = 0  # The last epoch may have ended by passing over a batch.

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Any) -> None:
        # By now the loss is divided by the parts, and mixed precision has scaled it.
        times = torch.full((), 1 / self._run.parts, device=loss.device)
        self._run.expect_backward(loss, trainer.scaler.scale(times) if trainer.scaler else times)

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, optimizer: Any
    ) -> None:
        if pl_module.automatic_optimization:
            check_accumulation(self._run, trainer.accumulate_grad_batches, _SETTING)
            # DeepSpeed is asked to step after every micro-batch, and decides for itself.
            if not trainer.strategy.handles_gradient_accumulation:
                self._expect_part(self._run.parts - 1)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        loader = self._expect_part(batch_idx % self._run.parts)
        loader.given = 0
        loader.finish_batch()

    def state_dict(self) -> dict[str, Any]:
        return {"version": _STATE_VERSION, "sampler": self._run.state(), "parts": self._run.parts}

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if trainer.state.fn != "fit":
            return
        state = checkpoint["callbacks"].get(self.state_key)
        if state is None:
            if checkpoint["global_step"] and not self._run.step:
                raise InvalidArgumentError(
                    "this checkpoint was saved without attach, so it does not say which batches "
                    f"come next; call sampler.set_step({checkpoint['global_step']}) before fit"
                )
            return
        if state.get("version") != _STATE_VERSION:
            raise InvalidArgumentError(
                f"the checkpoint's sampler state has version {state.get('version')!r}; "
                "upgrade varibatch"
            )
        self._run.load(state["sampler"])
        loop = checkpoint["loops"]["fit_loop"]
        progress, epochs = loop["epoch_loop.batch_progress"], loop["epoch_progress"]["total"]
        if progress["is_last_batch"] and epochs["processed"] == epochs["started"]:
            # With max_steps, Lightning would end that epoch again, after one part of the next step.
            progress.update(current=dict.fromkeys(progress["current"], 0), is_last_batch=False)
        # Lightning counts parts. A step that was under way begins again, and may have other parts.
        for counts in progress["current"], progress["total"]:
            done = counts["processed"]
            shift = done // state["parts"] * self._run.parts - done
            counts.update({name: count + shift for name, count in counts.items()})

    def _expect_part(self, part: int) -> _Loader:
        loader = self._loader
        if loader is None or loader.given != 1 or loader.training_on != (self._run.step, part):
            raise InvalidArgumentError(
                "Lightning's steps and the sampler's have parted; let training_step take one "
                "batch, and resume from a checkpoint made at the end of a batch or an epoch"
            )
        return loader
