"""What a curriculum costs at a million prompts, and how it does on a real model's pass rates.

The million have 64 features and two attributes. A step is a draw and a report of 1,024 prompts with
8 rollouts, from Python. The pass rates are replayed unchanged, 128 prompts a step and without
features, if $PASS_RATES names a Parquet file whose extra_info.difficulty is 100 (1 - the rate),
such as AdaRFT's deepscaler_skew_difficult_train.parquet (Shi, Wu, Song, Zhou and Zhao, 2025).
"""

import json
import os
import time

import numpy as np
import pyarrow.parquet as pq

import varibatch
from benchmarks.harness import Target, milliseconds, print_table, serving

MILLION, ROLLOUTS = 1_000_000, 8


def play(run, rates, steps, rng):
    """For each step, its seconds and its share of groups with a gradient."""
    figures = []
    for _ in range(steps):
        luck = rng.random((2048, ROLLOUTS))
        began = time.perf_counter()
        batch = run.draw()
        rewards = luck[: len(batch.indices)] < rates[batch.indices, None]
        run.report(batch, rewards)
        figures.append([time.perf_counter() - began, (rewards.std(1) > 0).mean()])
    return np.array(figures).T


def cost(client, rng):
    features = rng.standard_normal((MILLION, 64), np.float32)
    attributes = {
        "source": rng.integers(20, size=MILLION),
        "length": rng.integers(900, size=MILLION),
    }
    client.upload("million", features, attributes=attributes)
    began = time.perf_counter()
    run = varibatch.Curriculum(client, "million", 1024)
    prepared = time.perf_counter() - began
    seconds = play(run, 1 / (1 + np.exp(-4 * features[:, 0])), 1000, rng)[0]
    state = run.state_dict()
    began = time.perf_counter()
    run.load_state_dict(state)
    run.draw()
    print(
        f"Preparing takes {prepared:.1f} s, a step {milliseconds(seconds.mean())} ms, and resuming "
        f"after 1,000 steps {time.perf_counter() - began:.1f} s.\n"
    )
    return [
        Target("ms for a draw and a report", 1000 * seconds.mean(), at_most=50),
        Target("MB in a checkpoint of 1,000 steps", len(json.dumps(state)) / 1e6, at_most=50),
    ]


def replay(client, path, rng):
    extras = pq.read_table(path, columns=["extra_info"]).column(0).to_pylist()
    rates = 1 - np.array([extra["difficulty"] for extra in extras]) / 100
    client.upload("real", None, attributes={"row": np.arange(len(rates)).astype(str)})
    runs = (varibatch.Curriculum(client, "real", 128, seed=seed) for seed in range(1, 6))
    shares = [play(run, rates, 4 * (len(rates) // 128), rng)[1] for run in runs]
    ours = np.reshape(shares, (5, 4, -1)).mean((0, 2))
    shuffle = np.mean(1 - rates**ROLLOUTS - (1 - rates) ** ROLLOUTS)
    print_table(
        ["groups with a gradient in epoch", 1, 2, 3, 4],
        [["shuffle", *[f"{shuffle:.2f}"] * 4], ["curriculum", *(f"{x:.2f}" for x in ours)]],
    )
    return [Target("that share in the third and the fourth", min(ours[2:]), at_least=0.7)]


def run():
    rng, path = np.random.default_rng(0), os.environ.get("PASS_RATES")
    with serving() as client:
        targets = cost(client, rng)
        if not path:
            print("PASS_RATES is not set, so no pass rates are replayed.")
        return targets + (replay(client, path, rng) if path else [])
