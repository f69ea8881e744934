"""The runs of grpo_bench.py, in .env/trainers. The last line printed is JSON."""

import contextlib
import functools
import json
import sys
import tempfile
import time

import datasets
import numpy as np
import tokenizers
import torch
import transformers
import trl

from benchmarks.harness import print_table
from benchmarks.runs import FINISHED, TUNING_SEED, best_rate, kept, spread, two_at_a_time
from varibatch.transformers import attach

POOL, HELD_OUT, K, ROLLOUTS, STEPS, DIGITS = 8192, 2048, 16, 8, 150, 6
SIDES = [("shuffle", 2 * STEPS), ("shuffle", STEPS), ("attach", STEPS)]
SEEDS, START = range(1, 4), FINISHED / "grpo/start"


def problems(rng, sizes):
    """Numbers are written from their lowest digit."""
    made = []
    for size, kind in zip(sizes, rng.integers(3, size=len(sizes)), strict=True):
        b, a = sorted(rng.integers(10 ** (size - 1), 10**size, 2).tolist())
        b = b % 8 + 2 if kind == 2 else b
        a, b, answer = (str(x)[::-1] for x in (a, b, (a + b, a - b, a * b)[kind]))
        made.append((f"{a:_<{DIGITS}}{'+-*'[kind]}{b:_<{DIGITS}}=", answer))
    return made


@functools.cache
def tokenizer():
    letters = {letter: number for number, letter in enumerate("#.0123456789+-*=_")}
    core = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    core.decoder = tokenizers.decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="#",
        eos_token=".",
        model_input_names=["input_ids", "attention_mask"],
    )


def log_chances(model, pairs):
    texts = [f"{prompt}{answer}." for prompt, answer in pairs]
    ids = torch.tensor(tokenizer()(texts, padding=True).input_ids, device=model.device)
    start = len(pairs[0][0])
    logps = model(ids).logits[:, start - 1 : -1].float().log_softmax(-1)
    return (logps.gather(2, ids[:, start:, None])[..., 0] * (ids[:, start:] > 0)).sum(1)


@kept("grpo")
def pretrain():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_hidden_layers": 3}
    tokens = {"vocab_size": 17, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = transformers.LlamaConfig(**sizes, **tokens, num_attention_heads=4)
    model, rng = transformers.LlamaForCausalLM(config), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=1500)
    for _ in range(1500):
        pairs = problems(rng, np.minimum(rng.geometric(0.5, 128), DIGITS))
        (-log_chances(model, pairs).mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(START)
    return held_out(model)


@torch.no_grad()
def held_out(model):
    rng = np.random.default_rng(1000)
    return float(
        log_chances(model.eval(), problems(rng, rng.integers(1, DIGITS + 1, HELD_OUT))).exp().mean()
    )


def is_right(completions, answer, **_):
    return [float(given == right) for given, right in zip(completions, answer, strict=True)]


@kept("grpo")
def train(side, rate, seed):
    """The held-out reward, the share of groups with a gradient, and the seconds in all."""
    rng = np.random.default_rng(seed + 1)
    pairs = problems(rng, rng.integers(1, DIGITS + 1, POOL))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = trl.GRPOConfig(
            folder,
            per_device_train_batch_size=K * ROLLOUTS,
            num_generations=ROLLOUTS,
            max_completion_length=DIGITS + 2,
            max_steps=side[1],
            logging_steps=side[1],
            learning_rate=rate,
            seed=seed,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = trl.GRPOTrainer(
            transformers.LlamaForCausalLM.from_pretrained(START),
            is_right,
            args,
            datasets.Dataset.from_list([{"prompt": p, "answer": a} for p, a in pairs]),
            processing_class=tokenizer(),
        )
        began = time.perf_counter()
        if side[0] == "attach":
            attach(trainer)
        trainer.train()
    seconds = time.perf_counter() - began
    flat = trainer.state.log_history[0]["frac_reward_zero_std"]
    return held_out(trainer.model), 1 - flat, seconds


def tune(side):
    return best_rate(2e-4, lambda rate: -train(side, rate, TUNING_SEED)[0])


def main():
    print(f"The policy begins at {pretrain():.3f}.\n", flush=True)
    with two_at_a_time("grpo") as pool:
        rates = dict(zip(SIDES, pool.map(tune, SIDES), strict=True))
        runs = {s: [pool.submit(train, s, rates[s], seed) for seed in SEEDS] for s in SIDES}
        results = {side: np.array([run.result() for run in runs[side]]).T for side in SIDES}
    print_table(
        ["side", "steps", "rate", "held-out reward", "groups with a gradient", "seconds"],
        [
            [*side, rates[side], spread(rewards, 3), f"{shares.mean():.2f}", spread(seconds, 0)]
            for side, (rewards, shares, seconds) in results.items()
        ],
    )
    print(json.dumps({}))


if __name__ == "__main__":
    main()
