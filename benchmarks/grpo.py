"""GRPOTrainer with and without attach, on a GPU: python -m benchmarks.grpo, in about ten minutes.

The policy is a Llama of 3 million parameters. It first reads arithmetic with mostly short numbers,
as text, and is then paid for right answers to 8,192 prompts of up to 8 digits: 16 prompts a step, 8
rollouts, bf16. Each side has its best rate on a seed of its own. Held-out reward is the chance of a
right answer to 2,048 other prompts, ± the standard deviation over five seeds.
"""

import contextlib
import functools
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import datasets
import numpy as np
import tokenizers
import torch
import transformers
import trl

from benchmarks.harness import print_table
from benchmarks.runs import TUNING_SEED, spread
from varibatch.transformers import attach

POOL, HELD_OUT, K, ROLLOUTS, STEPS = 8192, 2048, 16, 8, 250
SIDES = [("shuffle", STEPS), ("shuffle", 2 * STEPS), ("attach", STEPS)]
RATES, SEEDS = (1e-5, 2e-5, 4e-5, 8e-5, 1.6e-4), range(1, 6)


def problems(rng, sizes):
    """Numbers are written from their lowest digit."""
    made = []
    for size, kind in zip(sizes, rng.integers(3, size=len(sizes)), strict=True):
        b, a = sorted(rng.integers(10 ** (size - 1), 10**size, 2).tolist())
        b = b % 8 + 2 if kind == 2 else b
        a, b, answer = (str(x)[::-1] for x in (a, b, (a + b, a - b, a * b)[kind]))
        made.append((f"{a:_<8}{'+-*'[kind]}{b:_<8}=", answer))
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
    ids = torch.tensor(tokenizer()(texts, padding=True).input_ids, device="cuda")
    start = len(pairs[0][0])
    with torch.autocast("cuda", torch.bfloat16):
        logps = model(ids).logits[:, start - 1 : -1].float().log_softmax(-1)
    return (logps.gather(2, ids[:, start:, None])[..., 0] * (ids[:, start:] > 0)).sum(1)


def pretrain(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 640, "num_hidden_layers": 4}
    tokens = {"vocab_size": 17, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    config = transformers.LlamaConfig(**sizes, **tokens, num_attention_heads=4)
    model, rng = transformers.LlamaForCausalLM(config).cuda(), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=1500)
    for _ in range(1500):
        pairs = problems(rng, np.minimum(rng.geometric(0.5, 128), 8))
        (-log_chances(model, pairs).mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return held_out(model)


@torch.no_grad()
def held_out(model):
    rng = np.random.default_rng(1000)
    return float(
        log_chances(model.eval(), problems(rng, rng.integers(1, 9, HELD_OUT))).exp().mean()
    )


def is_right(completions, answer, **_):
    return [float(given == right) for given, right in zip(completions, answer, strict=True)]


def train(start, side, rate, seed):
    """The held-out reward, the share of groups with a gradient, and the seconds in all."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(seed + 1)
    pairs = problems(rng, rng.integers(1, 9, POOL))
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        args = trl.GRPOConfig(
            folder,
            per_device_train_batch_size=K * ROLLOUTS,
            num_generations=ROLLOUTS,
            max_completion_length=10,
            max_steps=side[1],
            logging_steps=side[1],
            learning_rate=rate,
            seed=seed,
            bf16=True,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = trl.GRPOTrainer(
            transformers.LlamaForCausalLM.from_pretrained(start),
            is_right,
            args,
            datasets.Dataset.from_list([{"prompt": p, "answer": a} for p, a in pairs]),
            processing_class=tokenizer(),
        )
        began = time.perf_counter()
        if side[0] == "attach":
            attach(trainer)
        trainer.train()
    seconds, flat = (
        time.perf_counter() - began,
        trainer.state.log_history[0]["frac_reward_zero_std"],
    )
    return held_out(trainer.model), 1 - flat, seconds


def main():
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as start, ProcessPoolExecutor(15, spawn) as pool:
        print(
            f"{torch.cuda.get_device_name()}; the policy begins at {pretrain(start):.3f}",
            flush=True,
        )

        def train_all(choices):
            runs = {s: [pool.submit(train, start, s, *each) for each in choices(s)] for s in SIDES}
            return {side: np.array([run.result() for run in runs[side]]) for side in SIDES}

        tried = train_all(lambda _: [(rate, TUNING_SEED) for rate in RATES])
        rates = {side: RATES[tried[side][:, 0].argmax()] for side in SIDES}
        print("By rate:", *(tried[side][:, 0].round(3) for side in SIDES), flush=True)
        results = train_all(lambda side: [(rates[side], seed) for seed in SEEDS])
    print_table(
        [
            "side",
            "steps",
            "rate",
            "held-out reward",
            "groups with a gradient",
            "seconds, 15 at once",
        ],
        [
            [
                *side,
                rates[side],
                spread(runs[:, 0], 3),
                f"{runs[:, 1].mean():.2f}",
                spread(runs[:, 2], 0),
            ]
            for side, runs in results.items()
        ],
    )


if __name__ == "__main__":
    main()
