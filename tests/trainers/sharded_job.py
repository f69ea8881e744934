"""The matrix's language model under DeepSpeed or FSDP2, on two ranks.

    python -m tests.trainers.sharded_job FOLDER KIND

It leaves FOLDER/RANK.pt.
"""

import contextlib
import os
import sys
from pathlib import Path

import torch
import transformers

import varibatch
from tests.trainers import attach_jobs as jobs
from tests.trainers import matrix
from varibatch.transformers import attach

AUTO = "train_micro_batch_size_per_gpu", "gradient_accumulation_steps", "train_batch_size"


def zero(stage, **more):
    config = {"zero_optimization": {"stage": stage}, "zero_allow_untested_optimizer": True}
    config["gradient_clipping"] = 0
    return {"deepspeed": dict.fromkeys(AUTO, "auto") | config | more}


KINDS = {
    "zero2": zero(2),
    "zero3": zero(3),
    "zero2_fp16": zero(2, fp16={"enabled": True, "initial_scale_power": 8}) | {"fp16": True},
    "fsdp2": {},
}


def whole_parameters(trainer):
    own, gathering = list(trainer.model.parameters()), contextlib.nullcontext()
    if hasattr(own[0], "ds_id"):
        import deepspeed

        gathering = deepspeed.zero.GatheredParameters(own)
    with gathering:
        whole = [each.full_tensor() if hasattr(each, "full_tensor") else each for each in own]
        return torch.cat([each.detach().flatten().float() for each in whole])


def make_trainer(folder, kind, rows):
    def sharded():
        config = transformers.distributed.DistributedConfig(fsdp_size=2)
        return transformers.LlamaForCausalLM.from_pretrained(
            folder / "model", distributed_config=config
        )

    build = matrix.case(matrix.plain, sharded) if kind == "fsdp2" else matrix.CASES["llama"]
    return build(folder, rows, **matrix.one_step(1, **KINDS[kind]))


def signals_of_first_step(trainer, **options):
    """By row."""
    found = {}
    varibatch.Feedback.report = lambda _, step, rows, sent: found.update(
        zip(rows.tolist(), sent, strict=True)
    )
    attach(trainer, client=varibatch.Client(), focus=True, **options)
    trainer.train()
    trainer._varibatch.run.flush()
    return {row: torch.as_tensor(signal) for row, signal in found.items()}


def main(folder, kind):
    jobs.parameters, results = whole_parameters, {}
    for way, options in (matrix.WAYS | matrix.PACKED_WAYS).items():
        trainer, unreduced = make_trainer(folder, kind, range(matrix.ROWS)), []
        if kind == "fsdp2":
            trainer.model.set_requires_gradient_sync = unreduced.append
        attach(trainer, client=varibatch.Client(), **options(jobs.LONGEST))
        results[way] = matrix.Step(trainer).result() | {"unreduced": unreduced}
    trainer = make_trainer(folder, kind, range(jobs.K))
    results["signals"] = signals_of_first_step(trainer, max_tokens=3 * jobs.LONGEST)
    torch.save(results, folder / f"{os.environ['RANK']}.pt")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
