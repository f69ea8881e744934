"""Tokens a second under SFTTrainer on a GPU: python -m benchmarks.gpu_steps, in about two minutes.

The model is a Llama of 0.5 billion parameters with sdpa, in bf16. A step has 64 rows of log-normal
length, with a mean of 490 tokens and at most 4,096. Each side has its best number of micro-batches.
"""

import contextlib
import sys
import tempfile

import datasets
import numpy as np
import torch
import transformers
import trl

from benchmarks.harness import print_table
from benchmarks.trl_ranks_job import STEPS, WARM_STEPS, Clock
from tests.trainers.matrix import tokenizer
from varibatch.transformers import attach

LONGEST, SPLITS = 4096, (4, 8)
# The items in a step, the trainer's settings, and those of attach. 8 packs hold about 64 rows.
SIDES = {
    "shuffle": (64, {}, None),
    "group_by_length": (64, {"train_sampling_strategy": "group_by_length"}, None),
    "padding_free": (64, {"padding_free": True, "max_length": None}, None),
    "packing": (8, {"packing": True}, None),
    "attach": (64, {}, {}),
    "attach, pack": (64, {}, {"pack": True}),
}


def measure(side, parts):
    (items, settings, options), clock, rng = SIDES[side], Clock(), np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(5.8, 0.9, 64 * STEPS).astype(int), 2, LONGEST)
    rows = datasets.Dataset.from_dict({"input_ids": [rng.integers(3, 999, n) for n in lengths]})
    config = transformers.LlamaConfig(
        hidden_size=1536, intermediate_size=4096, num_hidden_layers=14, num_attention_heads=12
    )
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = trl.SFTConfig(
            folder,
            per_device_train_batch_size=items // parts,
            gradient_accumulation_steps=parts,
            max_steps=STEPS,
            logging_steps=WARM_STEPS,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **{"max_length": LONGEST} | settings,
        )
        trainer = trl.SFTTrainer(
            model, args, train_dataset=rows, processing_class=tokenizer(), callbacks=[clock]
        )
        if options is not None:
            attach(trainer, **options)
        trainer.train()
    tokens, seconds = np.subtract(clock.marks[1], clock.marks[0])
    return tokens / seconds / 1000


if __name__ == "__main__":
    rates = {side: [f"{measure(side, parts):.1f}" for parts in SPLITS] for side in SIDES}
    print_table(
        [torch.cuda.get_device_name(), *(f"thousand tokens a second, {n} parts" for n in SPLITS)],
        [[side, *found] for side, found in rates.items()],
    )
