"""Feedback for softmax regression on centred Fashion-MNIST pixels, k = 100.

The gain is uniform's mean squared gradient error over the method's, at step 6,000, with signals
from step 5,400. Then each ordering trains for 1,800 steps, three epochs of k = 100, at its own best
constant rate. The training loss is the mean over the last 100 steps, sampled every 20; ± is the
standard deviation over five seeds.
"""

import functools
import time

import numpy as np
from scipy.special import log_softmax

import varibatch
from benchmarks import softmax
from benchmarks.harness import Target, fashion_mnist, print_table, serving
from benchmarks.tuning import spread, tuned_runs

K, STEPS_PER_EPOCH, EPOCHS = 100, 600, 3
ORDERINGS = {
    "reshuffle, k = 100": ("uniform", K, False),
    "reshuffle, k = 200": ("uniform", 2 * K, False),
    "reshuffle, k = 400": ("uniform", 4 * K, False),
    "herded_epochs": ("herded_epochs", K, False),
    "herded_epochs with feedback": ("herded_epochs", K, True),
}


def training_loss(parameters):
    labels = fashion_mnist()[1]
    logs = log_softmax(softmax.inputs() @ parameters, axis=1)
    return -logs[np.arange(len(labels)), labels].mean()


def train(client, method, batch_size, feeds_back, rate, seed):
    x = softmax.inputs()
    parameters, recent = np.zeros((x.shape[1], 10), np.float32), []
    feedback = varibatch.Feedback(client, "images")
    began = time.perf_counter()
    for epoch in range(EPOCHS):
        steps = {"start": epoch * STEPS_PER_EPOCH, "count": STEPS_PER_EPOCH}
        signals = feedback.seal() if feeds_back and epoch else None
        options = {"method": method, "seed": seed, "signals": signals}
        for batch in client.batches("images", batch_size, **steps, **options):
            residuals = softmax.residuals(parameters, batch.indices)
            parameters = parameters - rate / batch_size * (x[batch.indices].T @ residuals)
            if feeds_back:
                feedback.report(batch.step, batch.indices, residuals)
            if batch.step % 20 == 19:
                recent.append(parameters)
    feedback.flush()
    return [(time.perf_counter() - began, np.mean([training_loss(each) for each in recent[-5:]]))]


def gains(client):
    models = softmax.train((5400, 6000))

    def error(**options):
        batches = list(client.batches("images", K, count=EPOCHS * STEPS_PER_EPOCH, **options))
        return softmax.gradient_error(models[6000], batches)

    uniform = error(method="uniform")
    signals = client.upload_signals("images", softmax.residuals(models[5400]))
    return uniform / error(), uniform / error(signals=signals)


def run():
    table, losses = [], {}
    with serving() as client:
        client.upload("images", softmax.features(), fashion_mnist()[1])
        plain, with_signals = gains(client)
        for name, ordering in ORDERINGS.items():
            rate, curves = tuned_runs(functools.partial(train, client, *ordering), 0.4)
            seconds, losses[name] = curves[:, -1].T
            table.append([name, rate, spread(losses[name]), f"{np.median(seconds):.1f}"])
    print(f"Gain without signals {plain:.2f}, with them {with_signals:.2f}\n")
    print_table(["ordering", "rate", "training loss", "seconds"], table)
    ours, rival = losses["herded_epochs with feedback"], losses["reshuffle, k = 400"]
    excess = (ours.mean() - rival.mean()) / np.hypot(ours.std(ddof=1), rival.std(ddof=1))
    return [
        Target("gain with signals", with_signals, at_least=3.5),
        Target("loss above the reshuffle at k = 400, in spreads over seeds", excess, at_most=1),
    ]
