"""Held-out reward under GRPO for a budget of rollouts: 16,384 prompts, 32 a step, 8 rollouts each.

Adam's rate falls to zero. Each side has its best first rate, chosen on other prompts and another
starting policy. ± is the standard deviation over five seeds. The small pool has 2,048 prompts, used
for ten epochs. The method's defaults were chosen on digits and garments, with the tuning seed's
prompts and policy; routes had no part in that. Thompson and DAPO are our own implementations.
"""

import numpy as np

from benchmarks.harness import Target
from benchmarks.runs import run_job

# The features say much of how hard a prompt is in digits, and little in garments. The bounds leave
# room for another CPU's rounding, which acts like another seed.
SHARES = {"digits": 0.55, "garments": 0.8, "routes": 1}
SHUFFLES = {
    "curriculum, noise for features": "shuffle",
    "curriculum, no features": "shuffle",
    "curriculum, small pool": "shuffle, small pool",
}


def run():
    targets = []
    for task, figures in run_job("curriculum").items():
        rewards = figures["rewards"]
        what = f"{task}: our share of a shuffle's rollouts"
        targets.append(Target(what, figures["share"], at_most=SHARES[task]))
        for peer in ["Thompson", "DAPO"] if task != "routes" else []:
            lead = np.mean(rewards["curriculum"]) - np.mean(rewards[peer])
            targets.append(Target(f"{task}: our lead over {peer}", lead, at_least=0))
        for ours in [side for side in SHUFFLES if side in rewards]:
            theirs = rewards[SHUFFLES[ours]]
            lead = (np.mean(rewards[ours]) - np.mean(theirs)) / np.std(theirs, ddof=1)
            targets.append(
                Target(f"{task}, {ours}: lead in the shuffle's spreads", lead, at_least=-2)
            )
    return targets
