"""Pools of prompts with known pass rates, and a loop that plays a curriculum on them."""

import numpy as np

ROLLOUTS = 8


def rewards_of(batch, rates, rollouts=ROLLOUTS):
    """They depend on the step and the row, and not on who rolls them out."""
    luck = np.random.default_rng(batch.step).random((len(rates), rollouts))
    return (luck[batch.indices] < rates[batch.indices, None]).astype(float)


def play(run, rates, steps, pay=lambda rewards: rewards, rollouts=ROLLOUTS):
    """A row of prompts for each step."""
    drawn = []
    for _ in range(steps):
        batch = run.draw()
        run.report(batch, pay(rewards_of(batch, rates, rollouts)))
        drawn.append(batch.indices)
    return np.array(drawn)


def play_together(ranks, rates, steps):
    """The same, for all of a job's ranks in turn."""
    drawn = []
    for _ in range(steps):
        drawn.append(np.stack([play(run, rates, 1)[0] for run in ranks], 1).ravel())
    return np.array(drawn)


def graded_pool(rows, seed=0):
    """The first feature decides: a third are never solved, a third at times, and a third always."""
    features = np.random.default_rng(seed).standard_normal((rows, 6))
    return features, np.digitize(features[:, 0], [-0.43, 0.43]) / 2


def teaching_share(drawn, rates):
    return np.mean(rates[drawn] % 1 > 0)
