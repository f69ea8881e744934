"""The runs of finetune_bench.py, in .env/trainers. The last line printed is JSON."""

import contextlib
import copy
import functools
import json
import sys
import tempfile
import time

import datasets
import numpy as np
import torch
import transformers

from benchmarks import wordnet
from benchmarks.harness import print_table
from benchmarks.runs import TUNING_SEED, descend, kept, spread, two_at_a_time
from varibatch.transformers import attach

MODEL = "distilbert/distilgpt2"
K, STEPS, MOST_STEPS, VALIDATION_ROWS = 64, 6, 9, 128
SEEDS, TIMED_STEPS = (1, 2, 3), 2
RATES = [2.5e-5 * 2**doublings for doublings in range(8)]
FIRST_RATE = 2e-4
# The micro-batches of a step that each side may choose from, and where its search begins.
EQUAL, ANY = [1, 2, 4, 8, 16, 32, 64], [1, 2, 3, 4, 6, 8, 12, 16]
SPLITS = {
    "shuffle": (EQUAL, 8),
    "attach": (ANY, 4),
    "group_by_length": (EQUAL, 4),
    "packing": (EQUAL, 2),
}


@functools.cache
def pretrained():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(MODEL, use_cache=False)


@functools.cache
def glosses(seed):
    """A seed's training rows, or for None the validation rows. No two sets overlap."""
    texts = wordnet.gloss_texts()
    order = np.random.default_rng(0).permutation(len(texts))
    validation, rest = order[:VALIDATION_ROWS], order[VALIDATION_ROWS:]
    rows = validation if seed is None else rest[seed * K * STEPS :][: K * STEPS]
    tokenizer = pretrained()[0]
    return tokenizer([tokenizer.bos_token + texts[row] + "\n" for row in rows])["input_ids"]


def padded(items):
    rows = [torch.tensor(item["input_ids"]) for item in items]
    labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
    return {"input_ids": labels.clamp(min=0), "attention_mask": labels >= 0, "labels": labels}


@torch.no_grad()
def mean_loss(model, batches):
    model.eval()
    counts = [int((batch["labels"][:, 1:] >= 0).sum()) for batch in batches]
    return float(np.average([model(**batch).loss.item() for batch in batches], weights=counts))


def validation_loss(model):
    items = [{"input_ids": row} for row in sorted(glosses(None), key=len)]
    return mean_loss(model, [padded(items[at : at + 16]) for at in range(0, len(items), 16)])


def check_packing():
    """Packed rows must not see each other, or packing would train another model."""
    items, model = [{"input_ids": row} for row in glosses(None)[:4]], pretrained()[1]
    packed = transformers.DataCollatorWithFlattening()(items)
    assert abs(mean_loss(model, [packed]) - mean_loss(model, [padded(items)])) < 1e-4


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


class Recorder(transformers.TrainerCallback):
    """Notes (step, seconds, validation loss), and stops at the epoch's end or else at the goal."""

    def __init__(self, steps, first_validated, goal):
        self.steps, self.first_validated, self.goal = steps, first_validated, goal
        self.curve, self.began = [], clocks()
        self.processor_seconds = []

    def on_step_end(self, args, state, control, model, **_):
        paused, step = clocks(), state.global_step
        loss = validation_loss(model) if step >= self.first_validated else np.inf
        wall, processor = paused - self.began
        self.curve.append((step, wall, loss))
        self.processor_seconds.append(processor)
        self.began += clocks() - paused
        has_arrived = self.goal is None or min(loss for *_, loss in self.curve) <= self.goal
        control.should_training_stop = step >= MOST_STEPS or (step >= self.steps and has_arrived)


@kept("finetune")
def run(side, parts, rate, seed, steps=STEPS, first_validated=STEPS, goal=None):
    model, rows = copy.deepcopy(pretrained()[1]), glosses(seed)
    dataset = datasets.Dataset.from_dict({"input_ids": rows})
    collate = transformers.DataCollatorWithFlattening() if side == "packing" else padded
    sizes = []

    def measure(_module, _arguments, inputs):
        if model.training:
            size = inputs["input_ids"].numel()
            sizes.append((int(inputs["attention_mask"].sum()) if side != "packing" else size, size))

    model.register_forward_pre_hook(measure, with_kwargs=True)
    accumulation = 1 if side == "attach" else parts
    recorder = Recorder(steps, first_validated, goal)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=K // accumulation,
            gradient_accumulation_steps=accumulation,
            train_sampling_strategy=side if side == "group_by_length" else "random",
            learning_rate=rate,
            lr_scheduler_type="constant",
            max_steps=MOST_STEPS,
            seed=seed,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
        )
        trainer = transformers.Trainer(
            model, args, data_collator=collate, train_dataset=dataset, callbacks=[recorder]
        )
        if side == "attach":  # As on the other sides, memory sets no limit.
            attach(trainer, micro_batches=parts, max_tokens=K * max(map(len, rows)))
        trainer.train()
    tokens, with_padding = np.sum(sizes, axis=0)
    padding = 1 - tokens / with_padding
    return {"curve": recorder.curve, "processor": recorder.processor_seconds, "padding": padding}


def best_rate(side):
    parts = SPLITS[side][1]
    return descend(RATES, FIRST_RATE, lambda r: run(side, parts, r, TUNING_SEED)["curve"][-1][2])


def best_split(side):
    def seconds(parts):
        return run(side, parts, FIRST_RATE, TUNING_SEED, TIMED_STEPS)["processor"][-1]

    return descend(*SPLITS[side], seconds)


def arrival(curve, goal):
    """The first step and time at which the validation loss is at the goal, interpolated."""
    known = [point for point in curve if np.isfinite(point[2])]
    for before, point in zip([None, *known], known, strict=False):
        if point[2] <= goal:
            if before is None:
                return point[:2]
            share = (before[2] - goal) / (before[2] - point[2])
            return [a + share * (b - a) for a, b in zip(before[:2], point[:2], strict=True)]
    return np.inf, np.inf


def warm_up():
    """So that no side pays for a cold start."""
    batch = padded([{"input_ids": row} for row in glosses(None)[:8]])
    copy.deepcopy(pretrained()[1])(**batch).loss.backward()


def run_all(pool):
    """Each side's split and rate, and its run on each seed."""
    others = list(SPLITS)[1:]
    splits, rates = pool.map(best_split, SPLITS), pool.map(best_rate, others)
    rates = dict(zip(others, rates, strict=True))
    # The shuffle has packing's rows in every step, so the same gradients, at more cost.
    rates["shuffle"] = rates["packing"]
    settings = {side: (parts, rates[side]) for side, parts in zip(SPLITS, splits, strict=True)}
    runs = {side: [] for side in SPLITS}
    runs["shuffle"] = [pool.submit(run, "shuffle", *settings["shuffle"], seed) for seed in SEEDS]
    for side in others:
        for seed, shuffle in zip(SEEDS, runs["shuffle"], strict=True):
            goal = shuffle.result()["curve"][-1][2]
            runs[side].append(pool.submit(run, side, *settings[side], seed, STEPS, STEPS - 1, goal))
    return settings, {side: [each.result() for each in runs[side]] for side in SPLITS}


def main():
    with two_at_a_time("finetune", warm_up) as pool:
        check = pool.submit(check_packing)
        settings, runs = run_all(pool)
        check.result()
    _, full_times, goals = np.array([each["curve"][-1] for each in runs["shuffle"]]).T
    table, shares = [], {}
    for side, (parts, rate) in settings.items():
        curves = [each["curve"] for each in runs[side]]
        _, seconds, losses = np.array([curve[STEPS - 1] for curve in curves]).T
        steps, times = np.array(list(map(arrival, curves, goals))).T
        shares[side] = times.sum() / full_times.sum()
        padding = np.mean([each["padding"] for each in runs[side]])
        figures = (losses, 3), (seconds, 1), (steps, 1), (times, 1), (times / full_times, 2)
        table.append([side, parts, f"{rate:g}", f"{padding:.0%}", *(spread(*f) for f in figures)])
    lengths = [len(row) for seed in SEEDS for row in glosses(seed)]
    print(
        f"{STEPS} steps of {K} glosses of {np.mean(lengths):.1f} tokens, at most {max(lengths)}. "
        f"The loss before training is {validation_loss(pretrained()[1]):.3f}.\n"
    )
    busy = min(r["processor"][-1] / r["curve"][-1][1] for each in runs.values() for r in each)
    print(f"Every run had its core for at least {busy:.0%} of its time.\n")
    header = "side", "parts", "rate", "padding", "loss after the epoch", "its seconds"
    print_table([*header, "steps to the shuffle's loss", "seconds to it", "share"], table)
    print(json.dumps(shares))


if __name__ == "__main__":
    main()
