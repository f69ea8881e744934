"""Feedback and focus on Fashion-MNIST, k = 100, with Adam and a rate that falls to zero.

Each side has its best rate on a seed of its own: by training loss, or with wrong labels by
validation accuracy. ± is the standard deviation over five seeds, or three for the convolutional
networks. Times include the upload, and a run and its server share about one core. The wide
network's step takes some 20 ms. GraB and InfoBatch are our own implementations.
"""

from benchmarks.harness import Target
from benchmarks.runs import run_job

# The task, our side, and the shuffle whose training loss it must reach.
GOALS = [
    ("softmax", "feedback x1", "shuffle, k = 200 x1"),
    ("network", "focus x1", "shuffle x1.5"),
    ("convolutional", "focus x1", "shuffle x1.5"),
    ("augmented", "focus x1", "shuffle x1.25"),
    ("wide", "focus x1", "shuffle x1.25"),
]


def run():
    means = run_job("focus")

    def ratio(task, figure, ours, theirs):
        return means[task][ours][figure] / means[task][theirs][figure]

    targets = [
        Target(f"{task}: loss over that of {theirs}", ratio(task, "loss", ours, theirs), at_most=1)
        for task, ours, theirs in GOALS
    ]
    for task, least in {"convolutional": 1, "augmented": 1, "wrong labels": 0.99}.items():
        share = ratio(task, "accuracy", "focus x1", "shuffle x1")
        targets.append(Target(f"{task}: test accuracy over the shuffle's", share, at_least=least))
    share = ratio("wide", "seconds", "focus x1", "shuffle x1.25")
    return [*targets, Target("wide: time over that shuffle's", share, at_most=1)]
