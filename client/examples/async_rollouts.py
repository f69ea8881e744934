"""Reinforcement learning with a rollout worker that runs ahead of the learner.

    python client/examples/async_rollouts.py

A linear policy picks one of ten answers, and is paid 1 for the right one. Most prompts are so easy
that all their rollouts pass, and those give no gradient.
"""

from __future__ import annotations

import queue
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

import varibatch

PROMPTS, HELD_OUT, STEPS, ROLLOUTS = 8192, 2048, 200, 8
Array = NDArray[Any]

rng = np.random.default_rng(0)
right = rng.integers(10, size=PROMPTS + HELD_OUT)
is_hard = rng.random(len(right)) < 0.15
styles = rng.standard_normal((2, 10, 16))
prompts = np.zeros((len(right), 2, 16))
prompts[np.arange(len(right)), is_hard.astype(int)] = styles[is_hard.astype(int), right]
prompts = prompts.reshape(len(right), 32) + 0.2 * rng.standard_normal((len(right), 32))
policy = np.vstack([2 * styles[0].T, np.zeros((16, 10))])  # It knows only the easy style.


def chances(weights: Array, rows: NDArray[np.int64]) -> Array:
    odds = np.exp(prompts[rows] @ weights)
    return np.asarray(odds / odds.sum(1, keepdims=True))


def held_out_reward() -> float:
    rows = np.arange(PROMPTS, len(right))
    return float(chances(policy, rows)[np.arange(HELD_OUT), right[rows]].mean())


def roll_out(run: varibatch.Curriculum, done: queue.Queue[tuple[varibatch.Batch, Array]]) -> None:
    for _ in range(STEPS):
        batch = run.draw(wait=True)  # It waits whenever it is `lag` steps ahead of the learner.
        below = chances(policy.copy(), batch.indices).cumsum(1)[:, None, :-1]
        done.put((batch, (rng.random((len(below), ROLLOUTS, 1)) > below).sum(2)))


def learn(batch: varibatch.Batch, answers: Array) -> Array:
    rewards = (answers == right[batch.indices, None]).astype(float)
    advantages = rewards - rewards.mean(1, keepdims=True)
    pulls = np.einsum("pr,pra->pa", advantages, np.eye(10)[answers.astype(int)]) / rewards.size
    policy[:] += 0.5 * prompts[batch.indices].T @ pulls
    return np.asarray(rewards)


def main() -> None:
    print(f"held-out reward before: {held_out_reward():.3f}")
    done: queue.Queue[tuple[varibatch.Batch, Array]] = queue.Queue()
    with varibatch.serve() as client, ThreadPoolExecutor(1) as worker:
        client.upload("prompts", prompts[:PROMPTS])
        with varibatch.Curriculum(client, "prompts", 32, lag=2) as run:
            rolling, hard = worker.submit(roll_out, run, done), 0.0
            for _ in range(STEPS):
                batch, answers = done.get(timeout=60)
                run.report(batch, learn(batch, answers))
                hard += is_hard[batch.indices].mean() / STEPS
            rolling.result()
            statuses, counts = np.unique(run.estimates().status, return_counts=True)
    print(f"held-out reward after: {held_out_reward():.3f}")
    print(f"hard prompts: {is_hard.mean():.2f} of the pool, {hard:.2f} of those drawn")
    print(", ".join(f"{count} {status}" for status, count in zip(statuses, counts)))


if __name__ == "__main__":
    main()
