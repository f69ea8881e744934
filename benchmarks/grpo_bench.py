"""TRL's GRPOTrainer with and without attach: 16 prompts a step, 8 rollouts each.

The policy is a Llama of 160,000 parameters. It first reads arithmetic with mostly short numbers, as
text, and is then paid for right answers to 8,192 prompts of up to 6 digits. Each side has its best
rate on a seed of its own. Held-out reward is the chance of a right answer to 2,048 other prompts, ±
the standard deviation over three seeds. The seconds include attach's pass over the prompts.
"""

from benchmarks.runs import run_job


def run():
    run_job("grpo")
    return []
