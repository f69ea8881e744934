"""The runs of finetune_bench.py, in .env/trainers. The last line printed is JSON."""

import contextlib
import json
import sys
import tempfile
import time

import numpy as np
import torch
import transformers

from benchmarks import code_model
from benchmarks.harness import print_table
from benchmarks.runs import TUNING_SEED, best_rate, descend, kept, spread, two_at_a_time
from varibatch.transformers import attach

K, USUAL_ROWS, VALIDATION_ROWS = 16, 8, 192
STEPS, MOST_STEPS, FIRST_VALIDATED, VALIDATED_EVERY = 200, 300, 160, 10
SEEDS, TIMED_STEPS, FIRST_RATE = (1, 2, 3), 10, 4e-3
# Each side, and the one with the same rows in every step, whose rate is therefore its best too.
SAME_STEPS = {
    "shuffle": "fastest shuffle",
    "fastest shuffle": "fastest shuffle",
    "group_by_length": "group_by_length",
    "attach": "pack",
    "pack": "pack",
}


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
    rows = code_model.corpus()["validation"][:VALIDATION_ROWS]
    return mean_loss(model, [padded([{"input_ids": row}]) for row in rows])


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
        is_due = step >= self.first_validated and step % VALIDATED_EVERY == 0
        loss = validation_loss(model) if is_due else np.inf
        wall, processor = paused - self.began
        self.curve.append((step, wall, loss))
        self.processor_seconds.append(processor)
        self.began += clocks() - paused
        has_arrived = self.goal is None or min(loss for *_, loss in self.curve) <= self.goal
        control.should_training_stop = step >= MOST_STEPS or (step >= self.steps and has_arrived)


@kept("finetune")
def run(side, rows, rate, seed, steps=STEPS, first_validated=STEPS, goal=None):
    model, dataset = code_model.make_model(seed), code_model.training_rows(seed, K * STEPS)
    sizes = []

    def measure(_module, _arguments, inputs):
        if model.model.training:
            mask = inputs.get("attention_mask", inputs["input_ids"] >= 0)
            sizes.append((int(mask.sum()), mask.numel()))

    model.register_forward_pre_hook(measure, with_kwargs=True)
    recorder = Recorder(steps, first_validated, goal)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=rows,
            gradient_accumulation_steps=K // rows,
            train_sampling_strategy=side if side == "group_by_length" else "random",
            learning_rate=rate,
            lr_scheduler_type="constant",
            max_steps=MOST_STEPS,
            seed=seed,
            **code_model.QUIET,
        )
        trainer = transformers.Trainer(
            model, args, data_collator=padded, train_dataset=dataset, callbacks=[recorder]
        )
        if side in ("attach", "pack"):
            attach(trainer, pack=side == "pack")
        trainer.train()
    tokens, with_padding = np.sum(sizes, axis=0)
    padding = 1 - tokens / with_padding
    return {"curve": recorder.curve, "processor": recorder.processor_seconds, "padding": padding}


def tuned_rate(side, rows):
    return best_rate(FIRST_RATE, lambda rate: run(side, rows, rate, TUNING_SEED)["curve"][-1][2])


def fastest_micro_batch():
    def seconds(rows):
        ends = run("shuffle", rows, FIRST_RATE, TUNING_SEED, TIMED_STEPS)["processor"]
        return ends[-1] - ends[0]

    return descend([1, 2, 4, 8, 16], 2, seconds)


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
    batch = padded(list(code_model.training_rows(0, USUAL_ROWS)))
    code_model.make_model(0)(**batch).loss.backward()


def run_all(pool):
    """Each side's micro-batch and rate, and its run on each seed."""
    rows = dict.fromkeys(SAME_STEPS, USUAL_ROWS)
    rows["fastest shuffle"] = pool.submit(fastest_micro_batch).result()
    rates = {x: pool.submit(tuned_rate, x, rows[x]) for x in dict.fromkeys(SAME_STEPS.values())}
    settings = {side: (rows[side], rates[like].result()) for side, like in SAME_STEPS.items()}
    runs = {side: [] for side in SAME_STEPS}
    runs["shuffle"] = [pool.submit(run, "shuffle", *settings["shuffle"], seed) for seed in SEEDS]
    for seed, shuffle in zip(SEEDS, runs["shuffle"], strict=True):
        ending = STEPS, FIRST_VALIDATED, shuffle.result()["curve"][-1][2]
        for side in list(SAME_STEPS)[1:]:
            runs[side].append(pool.submit(run, side, *settings[side], seed, *ending))
    return settings, {side: [each.result() for each in runs[side]] for side in SAME_STEPS}


def main():
    lengths = [len(row) for row in code_model.corpus()["train"]]
    with two_at_a_time("finetune", warm_up) as pool:
        settings, runs = run_all(pool)
    _, full_times, goals = np.array([each["curve"][-1] for each in runs["shuffle"]]).T
    table, shares = [], {}
    for side, (rows, rate) in settings.items():
        curves = [each["curve"] for each in runs[side]]
        _, seconds, losses = np.array([curve[STEPS - 1] for curve in curves]).T
        steps, times = np.array(list(map(arrival, curves, goals))).T
        shares[side] = times.sum() / full_times.sum()
        padding = np.mean([each["padding"] for each in runs[side]])
        figures = (losses, 3), (seconds, 1), (steps, 1), (times, 1), (times / full_times, 2)
        table.append([side, rows, f"{rate:g}", f"{padding:.0%}", *(spread(*f) for f in figures)])
    print(f"{STEPS} steps of {K} rows of {np.mean(lengths):.0f} tokens, at most {max(lengths)}.")
    busy = min(r["processor"][-1] / r["curve"][-1][1] for each in runs.values() for r in each)
    print(f"Every run had its core for at least {busy:.0%} of its time.\n")
    header = "side", "rows a micro-batch", "rate", "padding", "loss after the epoch", "its seconds"
    print_table([*header, "steps to the shuffle's loss", "seconds to it", "share"], table)
    print(json.dumps(shares))


if __name__ == "__main__":
    main()
