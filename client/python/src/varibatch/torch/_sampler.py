"""The batch sampler and its cursor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError, PlanChangedError
from varibatch._results import Plan
from varibatch._spec import SamplerOptions
from varibatch._stream import Batch, BatchStream
from varibatch.torch._loader import calling_loader, check_dataset, read_ahead
from varibatch.torch._ranks import find_rank
from varibatch.torch._weighted import Indices

if TYPE_CHECKING:
    from typing_extensions import Unpack

_STATE_VERSION = 1


class BatchSampler:
    """This rank's share of each batch, for `DataLoader(dataset, batch_sampler=sampler)`.

    Each pass over it is the next epoch.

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
            of a loaded state or of the steps so far.
        options: `method`, `seed`, `target`, `weights`...: see varibatch.SamplerOptions.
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
        **options: Unpack[SamplerOptions],
    ) -> None:
        if (global_batch_size is None) == (rank_batch_size is None) or "batch_size" in options:
            raise InvalidArgumentError(
                "give either global_batch_size (over all ranks) or rank_batch_size (on each rank)"
            )
        if (rank is None) != (world_size is None):
            raise InvalidArgumentError("rank and world_size go together; give both or neither")
        self._client = Client(client) if isinstance(client, str) else client
        self._dataset = dataset
        self._global_size, self._rank_size = global_batch_size, rank_batch_size or 0
        self._place = None if rank is None or world_size is None else (rank, world_size)
        self._allow_plan_change = allow_plan_change
        self._options = options
        self._plan: Plan | None = None
        self._step = 0
        # The steps of the next pass: from here to the end of this epoch.
        self._next_start, self._next_epoch = 0, 0
        self._resuming = False
        # One stream runs on through the epochs, so that their turn causes no wait.
        self._stream: BatchStream | None = None
        self._stream_at: tuple[int, tuple[int, int]] | None = None

    @property
    def plan(self) -> Plan:
        """The resolved specification. The first use waits until the server has prepared it."""
        size = self._global_size
        if size is None:
            size = self._rank_size * self._find_place()[1]
        if self._plan is None or self._plan.options["batch_size"] != size:
            self._plan = self._client.plan(self._dataset, size, **self._options)
        return self._plan

    @property
    def step(self) -> int:
        """The first step that the training loop has not received, counted over all epochs."""
        return self._step

    @property
    def epoch(self) -> int:
        """The epoch of `step`: where a resumed loop over epochs starts."""
        return self._step // len(self)

    def __len__(self) -> int:
        """The steps of an epoch, equal on all ranks."""
        return self.plan.steps_per_epoch

    def __iter__(self) -> _Pass:
        place = self._find_place()
        loader = calling_loader(place[1])
        if loader is not None:
            check_dataset(loader, self.plan)
        return _Pass(self, place, 0 if loader is None else read_ahead(loader))

    def set_epoch(self, epoch: int) -> None:
        """Optional. Makes the next pass this epoch, or its rest if a loaded state is within it."""
        if epoch < 0:
            raise InvalidArgumentError(f"epoch is {epoch}; it must be 0 or more")
        first = int(epoch) * len(self)
        within = self._resuming and first <= self._step <= first + len(self)
        self._step = self._next_start = self._step if within else first
        self._next_epoch = int(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The cursor after the last batch that the loop received. It is equal on all ranks."""
        return {"version": _STATE_VERSION, "plan_id": self.plan.plan_id, "step": self._step}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass the rest of the saved epoch. Any world size can load a state."""
        if state.get("version") != _STATE_VERSION or not {"plan_id", "step"} <= state.keys():
            raise InvalidArgumentError(
                f"this is not a BatchSampler's state of version {_STATE_VERSION} (its version is "
                f"{state.get('version')!r}); pass what state_dict() returned, or upgrade varibatch"
            )
        if state["plan_id"] != self.plan.plan_id and not self._allow_plan_change:
            raise PlanChangedError(
                "the state was saved with other data, other options or another global batch size; "
                "restore those, or pass allow_plan_change=True to go on with different batches",
                "PLAN_CHANGED",
            )
        self._resume_at(int(state["step"]))

    def close(self) -> None:
        """Ends the stream, as dropping the sampler does. A later pass opens another."""
        if self._stream is not None:
            self._stream.close()
        self._stream = self._stream_at = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stream": None, "_stream_at": None}

    def _find_place(self) -> tuple[int, int]:
        return self._place or find_rank()

    def _resume_at(self, step: int) -> None:
        self._step = self._next_start = step
        self._next_epoch = step // len(self)
        self._resuming = True

    def _fetch(self, step: int, place: tuple[int, int]) -> Batch:
        if self._stream is None or self._stream_at != (step, place):
            self.close()
            self._stream = self._client.batches(
                self._dataset,
                self.plan.options["batch_size"],
                start=step,
                rank=place[0],
                world_size=place[1],
                plan_id=self.plan.plan_id,
                allow_plan_change=self._allow_plan_change,
                **self._options,
            )
        batch = next(self._stream)
        self._plan, self._stream_at = self._stream.plan, (step + 1, place)
        return batch


class _Pass:
    """One pass over a sampler. Merely making one changes nothing, for loaders make spare ones."""

    def __init__(self, sampler: BatchSampler, place: tuple[int, int], read_ahead: int) -> None:
        self._sampler = sampler
        self._place = place
        self._read_ahead = read_ahead
        self._epoch = sampler._next_epoch
        self._end = (self._epoch + 1) * len(sampler)
        # It counts on past the end, where a loader that reads ahead still asks once a batch.
        self._start = self._asked = sampler._next_start

    def __iter__(self) -> _Pass:
        return self

    def __next__(self) -> Indices:
        sampler, step = self._sampler, self._asked
        batch = sampler._fetch(step, self._place) if step < self._end else None
        self._asked += 1
        if self._asked - self._read_ahead == self._start + 1 or self._start == self._end == step:
            sampler._next_start, sampler._next_epoch = self._end, self._epoch + 1
            sampler._resuming = False
        if self._asked - self._read_ahead > self._start:
            sampler._step = min(self._asked - self._read_ahead, self._end)
        if batch is None:
            raise StopIteration
        return Indices(batch)

    # StatefulDataLoader saves these with each batch that it asks for, and restores the right one.
    def state_dict(self) -> dict[str, int]:
        return {"step": min(self._asked, self._end), "epoch": self._epoch}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._start = self._asked = state["step"]
        self._epoch = state["epoch"]
        self._end = (self._epoch + 1) * len(self._sampler)
        self._sampler._resume_at(self._start)
