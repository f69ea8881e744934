"""Turns a trainer's arguments and its data into a run."""

from __future__ import annotations

from typing import Any

from varibatch._client import Client
from varibatch._errors import InvalidArgumentError
from varibatch.torch import BatchSampler
from varibatch.torch._run import Run
from varibatch.transformers._data.mixture import has_fractions, in_steps
from varibatch.transformers._data.upload import Upload
from varibatch.transformers._epochs import place_schedule
from varibatch.transformers._ranks import failing_together, gather


def step_rows(args: Any) -> int:
    return int(args.train_batch_size * args.gradient_accumulation_steps * args.world_size)


def sampler_options(args: Any, upload: Upload) -> dict[str, Any]:
    options = {"seed": args.seed if args.data_seed is None else args.data_seed, **upload.options}
    if not options.keys() & {"micro_batches", "max_tokens"}:
        options["micro_batches"] = args.gradient_accumulation_steps
    if "max_tokens" in options and args.world_size > 1 and not options.get("pack"):
        options.setdefault("align_parts", True)  # A loss may gather a value for each row.
    if has_fractions(options.get("mix")):  # Until the plan says how long the run is.
        options["mix"] = in_steps(options["mix"], lambda _: 0)
    if options.get("method") == "neighbors":
        options.setdefault("group_size", _largest_group(args.train_batch_size))
    return options


def new_run(args: Any, upload: Upload, client: Client, allow_plan_change: bool) -> Run:
    return BatchSampler(
        client,
        upload.name,
        global_batch_size=step_rows(args),
        rank=args.process_index,
        world_size=args.world_size,
        allow_plan_change=allow_plan_change,
        **sampler_options(args, upload),
    ).take_run()


def agreed_run(args: Any, upload: Upload, client: Client, allow_plan_change: bool) -> Run:
    """Every rank calls it."""
    with failing_together():
        run = new_run(args, upload, client, allow_plan_change)
    # One rank goes first, so that the data is sent once.
    for has_turn in args.process_index == 0, args.process_index != 0:
        with failing_together():
            if has_turn:
                upload.retrying(client, lambda: run.plan)
    with failing_together():
        place_schedule(run, args, upload.options.get("mix"))
        upload.retrying(client, lambda: run.plan)
    if len(set(gather((run.plan.plan_id, run.parts)))) > 1:
        raise InvalidArgumentError(
            "the ranks differ in their datasets, features, seeds or options; give every rank "
            "the whole dataset in the same order, and the same arguments"
        )
    return run


def _largest_group(part_rows: int) -> int:
    """The usual size, or else the nearest below it that fills a micro-batch."""
    return next((size for size in range(8, 1, -1) if part_rows % size == 0), min(part_rows, 256))
