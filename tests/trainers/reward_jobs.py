"""GRPO and RLOO on a tiny model, with rewards that depend on the prompt alone.

    python -m tests.trainers.reward_jobs FOLDER

On any ranks, it trains each of JOBS, resumes it, and leaves FOLDER/RANK.json.
"""

import json
import os
import sys
from pathlib import Path

import datasets
import numpy as np
import torch
import transformers
import trl

from tests.trainers.matrix import decoder, tokenizer
from varibatch.transformers import attach

PROMPTS, K, ROLLOUTS = 96, 4, 2
JOBS = {
    "GRPO": {"kind": "GRPO"},
    "RLOO": {"kind": "RLOO", "gradient_accumulation_steps": 2},
    # Its checkpoint falls within a generation.
    "GRPO, reused": {"kind": "GRPO", "num_iterations": 2, "steps_per_generation": 2},
}


def teaches(rows):
    return np.asarray(rows) % 3 == 0


def prompts(rows=PROMPTS, chat=False):
    """Only their words tell which of them teach."""
    rng = np.random.default_rng(0)
    words = [rng.integers(5, 9, 4) + 6 * teaches(row) for row in range(rows)]
    texts = [" ".join(f"w{word + 5}" for word in each) for each in words]
    chats = [[{"role": "user", "content": text}] for text in texts]
    return datasets.Dataset.from_dict(
        {"prompt": chats if chat else texts, "id": [f"row {row}" for row in range(rows)]}
    )


class Judge:
    """A reward function that notes the rows it is asked about."""

    __name__ = "judge"

    def __init__(self):
        self.asked = []

    def __call__(self, id, **_):
        rows = [int(text.split()[1]) for text in id]
        self.asked.append(rows)
        return [float(i % 2 if teaches(row) else row % 2) for i, row in enumerate(rows)]


def make_trainer(
    folder, kind="GRPO", data=None, more_rewards=(), model=None, own=None, **arguments
):
    torch.manual_seed(0)
    parts = arguments.get("steps_per_generation", arguments.get("gradient_accumulation_steps", 1))
    usual = {
        "per_device_train_batch_size": K * ROLLOUTS // parts // int(os.getenv("WORLD_SIZE", "1")),
        "num_generations": ROLLOUTS,
        "max_completion_length": 2,
        "max_steps": 12,
        "save_steps": 6,
        "logging_steps": 4,
        "beta": 0.0,
        "bf16": False,
        "use_cpu": True,
        "gradient_checkpointing": False,
        "disable_tqdm": True,
        "report_to": [],
    }
    judge = Judge()
    trainer = getattr(trl, f"{kind}Trainer")(
        model=model or decoder(),
        reward_funcs=[judge, *more_rewards],
        args=getattr(trl, f"{kind}Config")(str(folder), **usual | arguments),
        train_dataset=prompts() if data is None else data,
        processing_class=tokenizer(),
        **own or {},
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer, judge.asked


def train_and_resume(folder, **arguments):
    """The rows that each generation rolled out here, in a whole run and from its checkpoint."""
    runs = []
    for checkpoint in None, str(folder / "checkpoint-6"):
        trainer, asked = make_trainer(folder, **arguments)
        attach(trainer, features=np.arange(PROMPTS)[:, None] % 3 if folder.name == "RLOO" else None)
        trainer.train(resume_from_checkpoint=checkpoint)
        runs.append(asked)
    return [*runs, trainer.state.log_history[-1]["train_varibatch_prompts_seen"]]


if __name__ == "__main__":
    home = Path(sys.argv[1])
    results = {name: train_and_resume(home / name, **job) for name, job in JOBS.items()}
    (home / f"{os.environ['RANK']}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
