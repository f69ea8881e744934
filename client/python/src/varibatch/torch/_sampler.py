"""The batch sampler."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError
from varibatch._feedback.steering import Place
from varibatch._results import Plan
from varibatch._spec import SamplerOptions
from varibatch.torch._bare import BareLoop, needs_follow
from varibatch.torch._checks import check_dataset, is_in_order
from varibatch.torch._loaders import Loaders
from varibatch.torch._passes import Followed, Item, Pass, ToldLoop
from varibatch.torch._run import Run
from varibatch.torch._source import Source

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BatchSampler:
    """This rank's share of each batch, for `DataLoader(dataset, batch_sampler=sampler)`.

    Each pass over it is the next epoch. With micro-batches it yields each part of a step in turn.

    Args:
        client: A Client, or a server's address.
        dataset: The dataset's name on the server. Its row i describes the loader's item i.
        global_batch_size: The rows of a step over all ranks. A job that gives this can resume at
            another world size.
        rank_batch_size: The rows of a step on each rank, like DataLoader's batch_size. Give one
            of the two.
        rank, world_size: Default: from torch.distributed, or else the launcher's variables, when
            a pass begins.
        allow_plan_change: Go on, and do not raise, if the data or the options differ from those
            of a loaded state or of the steps so far. After a loaded state, it goes on with the
            rows that the run has not had.
        job: For feedback, a name that this run's ranks share and no earlier run has used. Default:
            a random one, which the ranks agree on when feedback begins.
        options: `method`, `seed`, `rows`, `micro_batches`...: see varibatch.SamplerOptions.
    """

    def __init__(
        self,
        client: Client | str,
        dataset: str,
        *,
        global_batch_size: int | None = None,
        rank_batch_size: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        allow_plan_change: bool = False,
        job: str | None = None,
        **options: Unpack[SamplerOptions],
    ) -> None:
        if (global_batch_size is None) == (rank_batch_size is None) or "batch_size" in options:
            raise InvalidArgumentError(
                "give either global_batch_size (over all ranks) or rank_batch_size (on each rank)"
            )
        if (rank is None) != (world_size is None):
            raise InvalidArgumentError("rank and world_size go together; give both or neither")
        source = Source(
            Client(client) if isinstance(client, str) else client,
            dataset,
            options,
            global_size=global_batch_size,
            rank_size=rank_batch_size,
            place=None if rank is None or world_size is None else Place(rank, world_size),
            allow_plan_change=allow_plan_change,
        )
        self._run = Run(source, job)
        self._loaders = Loaders(self)
        self._loop: BareLoop | ToldLoop = BareLoop(self._run, self._loaders)

    @property
    def plan(self) -> Plan:
        """The resolved specification. The first use waits until the server has prepared it."""
        return self._run.plan

    @property
    def batch_size(self) -> int:
        """The rows of a list, on average. DeepSpeed asks for it."""
        lists = self._run.parts * self._run.place.world_size
        return int(self.plan.options["batch_size"] // lists)

    @property
    def step(self) -> int:
        """The optimiser steps that the loop has finished or wholly received, over all epochs.

        Within an epoch, this needs `follow`.
        """
        if isinstance(self._loop, BareLoop):
            self._loop.require_epoch_end("sampler.step")
        return self._run.step

    @property
    def epoch(self) -> int:
        """The epoch of `step`: where a resumed loop over epochs starts."""
        self._loop.epoch_said = epoch = self.plan.epoch_of(self._run.step)
        return epoch

    def __len__(self) -> int:
        """The steps of an epoch times the parts of a step, equal on all ranks."""
        return self.plan.steps_per_epoch * self._run.parts

    def __iter__(self) -> Pass:
        self._loaders.check_datasets(self.plan, self._run.step)
        self._run.check_ranks_agree()
        return self._loop.begin_pass()

    def follow(self, batches: Iterable[Item]) -> Followed[Item]:
        """Tells the sampler of each batch as the loop receives it, behind any look-ahead.

        `batches` is the outermost iterable: the loader, or whatever wraps it. It must give one item
        for each of the sampler's lists, in order. Loop over the result, once for each epoch.
        """
        if isinstance(batches, DataLoader):
            check_dataset(batches, self.plan)
            if not is_in_order(batches):
                raise InvalidArgumentError("follow() needs the batches in order; set in_order=True")
        return Followed(batches, self._told())

    def take_run(self) -> Run:
        """For an integration, which from then on says where training stands."""
        return self._told().run

    def set_step(self, step: int) -> None:
        """Tells the sampler that `step` optimiser steps are finished, counted over all epochs.

        From then on only this, `follow` and a loaded state move the sampler, and each pass runs
        from `self.step` to the end of that epoch.
        """
        if step < 0:
            raise InvalidArgumentError(f"step is {step}; it must be 0 or more")
        self._told().note_move()
        self._run.set_step(int(step))

    def set_part(self, part: int = 0) -> None:
        """Tells `watch` and `report` which list of step `self.step` the loop now trains on."""
        self.take_run().set_part(part)

    def set_epoch(self, epoch: int) -> None:
        """Optional. Makes the next pass this epoch, but never goes back behind a loaded state.

        It has no effect on a sampler that is told its step: loaders call it with counts of their
        own, which a resume has reset.
        """
        if epoch < 0:
            raise InvalidArgumentError(f"epoch is {epoch}; it must be 0 or more")
        if isinstance(self._loop, BareLoop):
            self._loop.set_epoch(int(epoch))

    def watch(self, outputs: torch.Tensor, loss: torch.Tensor | None = None) -> None:
        """Feeds back the gradient that backward() gives the model's outputs for the last batch.

        From the next epoch on, batches then balance gradients and not only features, and with
        `focus=True` favour the large ones. Call it on every rank.

        Args:
            loss: The weighted mean over the rows. Whatever scales it afterwards is measured and
                undone. Without it, backward() must start from that mean, divided by the number of
                micro-batches, and scaled by nothing but the process's one GradScaler.
        """
        if not outputs.requires_grad:
            return
        self._run_for("watch").watch(outputs)
        if loss is not None:
            self._run.expect_backward(loss)

    def report(self, signals: Any) -> None:
        """Feeds back a signal for each row of the last batch. Call it on every rank.

        For neighbors that is the row's embedding. Otherwise it is what `watch` would send, such as
        `softmax(outputs) - onehot(y)`.
        """
        self._run_for("report").report(signals)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that the loop received. Any rank's resumes all of them.

        Within an epoch, this needs `follow`. With feedback it holds all ranks' signals, so call it
        on every rank: each then sends what it still has.
        """
        if isinstance(self._loop, BareLoop):
            self._loop.require_savable()
        # StatefulDataLoader asks with every batch, which is too often to fetch the signals.
        for_loader, self._loop.is_being_saved = self._loop.is_being_saved, False
        self._run.flush()
        return self._run.state(with_signals=not for_loader)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass the rest of the saved epoch. Any world size can load a state."""
        self._run.load(state)
        self._loaders.forget()
        self._loop.note_move()

    def close(self) -> None:
        """Ends the stream, as dropping the sampler does. A later pass opens another."""
        self._run.close()

    def _told(self) -> ToldLoop:
        if isinstance(self._loop, BareLoop):
            self._loop.note_move()
            self._loop = ToldLoop(self._run, self._loop.epoch_said)
        return self._loop

    def _run_for(self, call: str) -> Run:
        if isinstance(self._loop, BareLoop):
            raise needs_follow(call)
        return self._run
