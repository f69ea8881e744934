"""Varibatch for Hugging Face Accelerate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from accelerate import Accelerator
from accelerate.data_loader import BatchSamplerShard, prepare_data_loader
from torch.utils.data import DataLoader

from varibatch._errors import InvalidArgumentError
from varibatch._feedback.steering import Place
from varibatch.torch import BatchSampler
from varibatch.torch._attached import (
    AttachedLoader,
    check_accumulation,
    extend,
    require,
    with_sampler,
)
from varibatch.torch._run import Run

__all__ = ["attach"]

_OLDEST = "1.10"
_SETTING = "gradient_accumulation_steps"


def attach(accelerator: Accelerator, loader: DataLoader[Any], sampler: BatchSampler) -> _Loader:
    """Returns the loader to train on: `loader`, prepared or not, with rows that `sampler` chooses.

    A batch of the sampler is one optimiser step, over all processes and all accumulation, whatever
    the loader's batch_size. `save_state` and `load_state` include the sampler.
    """
    hooks = "backward", "register_for_checkpointing", "step", "non_blocking", "rng_types"
    require("accelerate", _OLDEST, accelerator, *hooks)
    run = sampler.take_run()
    has_mesh = getattr(accelerator, "_prepare_device_mesh", lambda: None)() is not None
    if (has_mesh or accelerator.distributed_type == "MEGATRON_LM") and not run.has_own_place:
        raise InvalidArgumentError(
            "some of these processes may have to see the same rows; give the sampler the "
            "data-parallel group's rank and world_size"
        )
    parts = accelerator.gradient_accumulation_steps
    run.join(Place(accelerator.process_index, accelerator.num_processes), parts)
    check_accumulation(run, parts, _SETTING)
    loader = getattr(loader, "base_dataloader", loader)
    replaced: Any = getattr(loader, "batch_sampler", None)
    if isinstance(replaced, BatchSamplerShard):
        replaced = replaced.batch_sampler
    # As for one process, since the sampler gives each its share already.
    prepared = prepare_data_loader(
        with_sampler(loader, replaced, sampler),
        accelerator.device,
        num_processes=1,
        process_index=0,
        put_on_device=accelerator.device_placement,
        rng_types=list(accelerator.rng_types or ()),
        dispatch_batches=False,
        non_blocking=accelerator.non_blocking,
    )
    attached = _Loader(prepared, run, accelerator)
    if not isinstance(accelerator, _TellsOfBackward):
        extend(accelerator, _TellsOfBackward)
    vars(accelerator).setdefault("_varibatch_loaders", []).append(attached)
    accelerator.register_for_checkpointing(attached)
    return attached


class _TellsOfBackward:
    """Accelerate has no callback, so the accelerator becomes one of a subclass."""

    _varibatch_loaders: list[_Loader]

    def backward(self, loss: Any, **keywords: Any) -> None:
        for loader in self._varibatch_loaders:
            loader.before_backward(loss)
        super().backward(loss, **keywords)  # type: ignore[misc]
        for loader in self._varibatch_loaders:
            loader.finish_batch()


class _Loader(AttachedLoader):
    """A batch is trained on once accelerator.backward has run, or the loop asks for the next.

    It is no DataLoader, so prepare() passes it through.
    """

    def __init__(self, loader: DataLoader[Any], run: Run, accelerator: Accelerator) -> None:
        super().__init__(loader, run)
        self._accelerator = accelerator
        self._has_seen_backward = self._has_moved_on = self._is_resumed_within = False
        self.batch_sampler = _NotToBeWrapped()

    def __iter__(self) -> Iterator[Any]:
        # A pass begins with a whole step, even if a state was saved within one.
        self._accelerator.step -= self._accelerator.step % self._run.parts
        # A state from within an epoch shows that this loop trains by accelerator.backward.
        expects_backward, self._is_resumed_within = self._is_resumed_within, False
        for batch in self._rest_of_epoch():
            check_accumulation(self._run, self._accelerator.gradient_accumulation_steps, _SETTING)
            yield batch
            if expects_backward and self.training_on is not None:
                raise InvalidArgumentError(
                    "the loop passed over its first batch after load_state with no "
                    "accelerator.backward, but the attached loader already goes on from the saved "
                    "step; do not skip batches"
                )
            expects_backward, self._has_moved_on = False, True

    def before_backward(self, loss: Any) -> None:
        self._has_seen_backward = True
        self._run.expect_backward(loss)

    def state_dict(self) -> dict[str, Any]:
        if self.training_on and self._has_moved_on and not self._has_seen_backward:
            raise InvalidArgumentError(
                "the sampler cannot tell whether the last batch was trained on; call "
                "accelerator.backward(loss) in place of loss.backward()"
            )
        return self._run.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.training_on = None
        self._run.load(state)
        self._is_resumed_within = self._run.plan.is_within_epoch(self._run.step)


class _NotToBeWrapped:
    """Stands for the sampler, so that no loader is built on it that would not tell it the step."""

    def __iter__(self) -> Iterator[list[int]]:
        raise InvalidArgumentError(
            "after load_state the attached loader goes on from the saved step by itself; leave "
            "out skip_first_batches"
        )
