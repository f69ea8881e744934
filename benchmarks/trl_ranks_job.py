"""The second table of finetune_bench.py, under torchrun. The last line printed is JSON."""

import contextlib
import json
import sys
import tempfile
import time

import numpy as np
import torch
import transformers
import trl

from benchmarks import code_model
from benchmarks.harness import print_table
from benchmarks.runs import spread
from varibatch.transformers import attach

RANK_ROWS, WARM_STEPS, STEPS, SEEDS = 16, 3, 33, (1, 2, 3)
SPLITS = 1, 2, 4
# Four packs of 1,024 tokens hold about what 16 rows do.
SIDES = {
    "padding_free": (RANK_ROWS, {"padding_free": True, "max_length": None}),
    "packing": (4, {"packing": True, "max_length": code_model.CONTEXT}),
    "pack": (RANK_ROWS, {"max_length": code_model.CONTEXT}),
}


class Clock(transformers.TrainerCallback):
    def __init__(self):
        self.marks = []

    def on_log(self, args, state, control, logs, **_):
        if "num_tokens" in logs and state.global_step in (WARM_STEPS, STEPS):
            self.marks.append((logs["num_tokens"], time.perf_counter()))


def tokens_a_second(side, parts, seed):
    (items, settings), clock = SIDES[side], Clock()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = trl.SFTConfig(
            folder,
            per_device_train_batch_size=items // parts,
            gradient_accumulation_steps=parts,
            max_steps=STEPS,
            logging_steps=WARM_STEPS,
            seed=seed,
            bf16=False,
            gradient_checkpointing=False,
            ddp_backend="gloo",
            **settings,
            **code_model.QUIET,
        )
        trainer = trl.SFTTrainer(
            code_model.make_model(seed),
            args,
            train_dataset=code_model.training_rows(seed, 4096),
            processing_class=code_model.tokenizer(),
            callbacks=[clock],
        )
        if side == "pack":
            attach(trainer, pack=True)
        trainer.train()
    tokens, seconds = np.subtract(clock.marks[1], clock.marks[0])
    return tokens / seconds


def main():
    rates = {(side, parts): [] for side in SIDES for parts in SPLITS}
    for seed in SEEDS:
        for key, found in rates.items():
            found.append(tokens_a_second(*key, seed))
    if torch.distributed.get_rank() == 0:
        print_table(
            ["side", *(f"thousand tokens a second, {parts} a rank" for parts in SPLITS)],
            [[s, *(spread(np.divide(rates[s, p], 1000), 1) for p in SPLITS)] for s in SIDES],
        )
        print(json.dumps({s: max(np.mean(rates[s, parts]) for parts in SPLITS) for s in SIDES}))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
