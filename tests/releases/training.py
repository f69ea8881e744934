"""Training loops that report signals, for making checkpoints and for resuming them."""

import itertools

from tests.releases.inputs import BATCH_SIZE, SIGNALS, STEPS_PER_EPOCH


def run_by_hand(client, feedback, start, stop, signals):
    """Steps within one epoch. Returns their batches."""
    batches = []
    for batch in client.batches(
        "labelled", BATCH_SIZE, start=start, count=stop - start, signals=feedback.signals
    ):
        feedback.report(batch.step, batch.indices, _signals(signals, batch.step, batch.indices))
        batches.append(batch.indices.tolist())
    feedback.flush()
    return batches


def run_sampler(sampler, steps, signals):
    """Steps over any number of epochs, with feedback if `signals`. Returns their batches."""
    batches = []
    epochs = itertools.repeat(sampler.follow(sampler))
    for rows in itertools.islice(itertools.chain.from_iterable(epochs), steps):
        assert len(rows.weights) == len(rows)  # With focus, a loop must read them.
        if signals:
            sampler.report(_signals(signals, rows.step, list(rows)))
        batches.append(list(rows))
    return batches


def _signals(name, step, rows):
    # They differ by epoch, so that a lost report changes the next snapshot.
    return SIGNALS[name][rows] + step // STEPS_PER_EPOCH
