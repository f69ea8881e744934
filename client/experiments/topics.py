"""How often LDA by SVI recovers two rare topics (figure 3)."""

from __future__ import annotations

import numpy as np

from .files import Array, save_task
from .lab import Lab, print_table
from .synthetic import topic_corpus

RUNS = 20
RATES = (0.0005, 0.002, 0.008, 0.03, 0.125, 0.5)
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


def distances(truth: Array, learned: Array) -> Array:
    """From each true topic, a row, to each learned one."""
    result: Array = np.abs(truth[:, None] - learned[None]).sum(axis=2) / 2
    return result


def run(lab: Lab) -> None:
    figure, axes = lab.figure(1, 1 + len(METHODS), (12, 1.9))
    recovered = np.zeros((len(METHODS), len(RATES)), dtype=np.int64)
    for seed in range(RUNS):
        documents, truth = topic_corpus(seed)
        files = save_task(lab.folder / "documents", documents)
        lab.client.upload("documents", documents, progress=False)
        shown = {"the truth": truth}
        for m, r in np.ndindex(recovered.shape):
            learned = learn(lab, files, METHODS[m], RATES[r], seed)
            apart = distances(truth, learned)
            recovered[m, r] += apart.min(axis=1).max() < RECOVERED_WITHIN
            if RATES[r] == 0.5:
                shown[METHODS[m]] = learned[np.argsort(apart.argmin(axis=0))]
        for plot, (title, topics) in zip(axes, shown.items() if seed == 0 else ()):
            plot.imshow(topics, aspect="auto", cmap="Blues", vmax=truth.max())
            plot.set(title=title, xlabel="word", ylabel="topic", xticks=[], yticks=[])
    figure.savefig(lab.folder / "topics.png")
    print(f"\nRuns of {RUNS} that recover all five topics:")
    print_table(
        ["method", *(f"rate {rate}" for rate in RATES)],
        [[f"`{method}`", *counts] for method, counts in zip(METHODS, recovered)],
    )
