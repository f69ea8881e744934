"""The runs of curriculum_bench.py, in .env/trainers. The last line printed is JSON."""

import functools
import json
from typing import NamedTuple

import numpy as np
import torch

import varibatch
from benchmarks.harness import print_table
from benchmarks.reward_tasks import POOL, ROLLOUTS, Digits, Garments, Routes, loss_of
from benchmarks.runs import best_rate, kept, local_client, spread, two_at_a_time

K, SMALL_POOL, SEEDS = 32, 2048, range(1, 6)
TASKS = {"digits": Digits, "garments": Garments, "routes": Routes}


class Side(NamedTuple):
    method: str
    budget: float = 1
    is_small: bool = False

    def __str__(self):
        budget = "" if self.budget == 1 else f", {self.budget:g} times the rollouts"
        return self.method + budget + (", small pool" if self.is_small else "")


RIVALS = [Side("shuffle"), Side("shuffle", 2), Side("curriculum"), Side("Thompson"), Side("DAPO")]
HARD_CASES = [
    Side("curriculum, noise for features"),
    Side("curriculum, no features"),
    Side("shuffle", is_small=True),
    Side("curriculum", is_small=True),
]


class Shuffle:
    def __init__(self, rows, seed):
        self.rows, self.rng, self.left = rows, np.random.default_rng(seed), []

    def draw(self, count=K):
        if len(self.left) < count:
            self.left = self.rng.permutation(self.rows)
        rows, self.left = np.split(self.left, [count])
        return rows

    def report(self, rewards):
        pass


class Thompson(Shuffle):
    """Of 16 times as many candidates, those whose draws from their Betas are nearest one half."""

    def __init__(self, rows, seed):
        super().__init__(rows, seed)
        self.counts = np.zeros((2, rows))

    def draw(self):
        rows = super().draw(16 * K)
        self.last = rows[np.argsort(abs(self.rng.beta(*(1 + self.counts[:, rows])) - 0.5))[:K]]
        return self.last

    def report(self, rewards):
        passes = rewards.sum(1)
        self.counts[:, self.last] = 0.5 * self.counts[:, self.last] + [passes, ROLLOUTS - passes]


class Ours:
    def __init__(self, features, seed):
        attributes = {"row": np.arange(POOL)} if features is None else None
        local_client().upload("prompts", features, attributes=attributes)
        self.run = varibatch.Curriculum(local_client(), "prompts", K, seed=seed)

    def draw(self):
        self.last = self.run.draw()
        return self.last.indices

    def report(self, rewards):
        self.run.report(self.last, rewards)


@functools.cache
def task_of(name, is_tuning):
    """Rates, like the method's defaults, are chosen on other prompts and another policy."""
    return TASKS[name](0 if is_tuning else 1)


def sampler_of(side, task, seed):
    rows = SMALL_POOL if side.is_small else POOL
    if not side.method.startswith("curriculum"):
        return (Thompson if side.method == "Thompson" else Shuffle)(rows, seed)
    if "noise" in side.method:
        return Ours(np.random.default_rng(seed).standard_normal((rows, 64)), seed)
    return Ours(None if "no features" in side.method else task.features[:rows], seed)


@kept("curriculum")
def train(name, side, rate, seed):
    """The held-out reward, and the share of the groups that had a gradient."""
    task = task_of(name, seed not in SEEDS)
    policy, sampler = task.policy(), sampler_of(side, task, seed)
    optimizer = torch.optim.Adam(policy.parameters(), rate, fused=True)
    torch.manual_seed(seed)
    draws = 10 * SMALL_POOL // K if side.is_small else round(side.budget * task.steps)
    gathered = with_gradient = 0
    for draw in range(draws):
        rewards, logps = task.roll_out(policy, torch.from_numpy(sampler.draw()))
        sampler.report(rewards.numpy())
        loss_of(rewards, logps).backward()
        count = int((rewards.std(1) > 0).sum())
        gathered, with_gradient = gathered + count, with_gradient + count
        # DAPO rolls out until it has a step's worth of groups with a gradient. It keeps them all.
        if side.method != "DAPO" or gathered >= K or draw == draws - 1:
            optimizer.param_groups[0]["lr"] = rate * (1 - draw / draws)
            optimizer.step()
            optimizer.zero_grad()
            gathered = 0
    return task.held_out(policy), with_gradient / (draws * K)


def measure(name, side):
    task = TASKS[name]
    rate = best_rate(
        task.first_rate, lambda r: -sum(train(name, side, r, s)[0] for s in task.tuning_seeds)
    )
    return rate, np.array([train(name, side, rate, seed) for seed in SEEDS])


def prepare(name, is_tuning):
    task_of(name, is_tuning)


def share_of_rollouts(results):
    """Ours over what a shuffle needs for our reward, between the budgets on either side of that."""
    means = {side: runs[:, 0].mean() for side, (_, runs) in results.items()}
    budgets = sorted(s.budget for s in means if s.method == "shuffle" and not s.is_small)
    rewards = np.maximum.accumulate([means[Side("shuffle", budget)] for budget in budgets])
    return float(2 ** -np.interp(means[Side("curriculum")], rewards, np.log2(budgets)))


def compare(name, pool):
    list(pool.map(prepare, [name] * 2, [True, False]))
    sides = RIVALS + (HARD_CASES if name != "routes" else [])
    results = dict(zip(sides, pool.map(measure, [name] * len(sides), sides), strict=True))
    if share_of_rollouts(results) <= 0.5:
        results[Side("shuffle", 4)] = pool.submit(measure, name, Side("shuffle", 4)).result()
    print_table(
        [name, "rate", "held-out reward", "groups with a gradient"],
        [
            [side, f"{rate:g}", spread(runs[:, 0], 4), f"{runs[:, 1].mean():.2f}"]
            for side, (rate, runs) in results.items()
        ],
    )
    print(flush=True)
    rewards = {str(side): runs[:, 0].tolist() for side, (_, runs) in results.items()}
    return {"share": share_of_rollouts(results), "rewards": rewards}


if __name__ == "__main__":
    with two_at_a_time("curriculum") as workers:
        print(json.dumps({name: compare(name, workers) for name in TASKS}))
