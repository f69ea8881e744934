"""How often LDA by SVI recovers two rare topics (figure 3)."""

from __future__ import annotations

import collections
import itertools

import numpy as np

from .files import Array, save_task
from .lab import Lab, print_table, spread
from .synthetic import topic_corpus

# A count of so few is noisy, so there is a set of them for each of the lab's seeds.
RUNS = 20
RATES = (0.002, 0.008, 0.03, 0.125, 0.5)
METHODS = ("uniform", "poisson_disk", "kdpp", "herded_epochs")
# In total variation. A topic that has merged with another is about 0.5 from each.
RECOVERED_WITHIN = 0.25


def learn(lab: Lab, files: list[object], method: str, rate: float, seed: int) -> Array:
    model = lab.folder / "lda"
    lab.run(
        *("train", "svi", *files, "--dataset=documents", "--topics=5", f"--output={model}"),
        *("--batch-size=10", "--steps=300", "--evaluations=1"),
        *(f"--method={method}", f"--learning-rate={rate}", f"--seed={seed}"),
    )
    counts = np.load(model / "topics.npy")
    topics: Array = counts / counts.sum(axis=1, keepdims=True)
    return topics


def match(truth: Array, learned: Array) -> tuple[float, Array]:
    """How far the worst true topic is from any learned one, and those in the truth's order."""
    apart = np.abs(truth[:, None] - learned[None]).sum(axis=2) / 2
    return apart.min(axis=1).max(), learned[np.argsort(apart.argmin(axis=0))]


def run(lab: Lab) -> None:
    runs = collections.defaultdict(list)
    for seed in range(RUNS * lab.seeds):
        documents, truth = topic_corpus(seed)
        files = save_task(lab.folder / "documents", documents)
        lab.client.upload("documents", documents, progress=False)
        for method, rate in itertools.product(METHODS, RATES):
            runs[method, rate].append(match(truth, learn(lab, files, method, rate, seed)))

    shown = {"the truth": truth}
    rows = []
    for method in METHODS:
        recovered = [[worst < RECOVERED_WITHIN for worst, _ in runs[method, r]] for r in RATES]
        counts = np.reshape(recovered, (len(RATES), lab.seeds, RUNS)).sum(axis=2)
        rows.append([f"`{method}`", *(spread(sets, ".1f") for sets in counts)])
        best = runs[method, RATES[counts.sum(axis=1).argmax()]]
        shown[method] = sorted(best, key=lambda outcome: outcome[0])[len(best) // 2][1]
    print(f"\nRuns of {RUNS} that recover all five topics:")
    print_table(["method", *(f"rate {rate}" for rate in RATES)], rows)
    figure, axes = lab.figure(1, len(shown), (12, 1.9))
    for plot, (title, topics) in zip(axes, shown.items(), strict=True):
        plot.imshow(topics, aspect="auto", cmap="Blues", vmax=truth.max())
        plot.set(title=title, xlabel="word", ylabel="topic", xticks=[], yticks=[])
    figure.savefig(lab.folder / "topics.png")
