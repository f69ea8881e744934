"""Checks a Job's batches against the contract. Each failure begins with the promise's name."""

import functools
import itertools

import numpy as np

import varibatch

SLACK = 1e-6


def _is_rounded(counts, expected):
    return (abs(counts - expected) < 1 - SLACK).all()


def _counts(job, batches):
    return np.bincount(np.concatenate([b.indices for b in batches]), minlength=len(job.table))


def check_batch(job, batch):
    """What holds of each global batch by itself."""
    rows = batch.indices
    assert len(set(rows)) == len(rows) == job.k, f"full: {batch}"
    assert (job.marginals[rows] > 0).all(), f"drawable: {batch}"
    for name in job.distinct:
        assert len(set(job.table[name][rows])) == job.k, f"distinct: {name} in {batch}"
    if "length" in job.options:
        assert (np.diff(job.table[job.options["length"]][rows]) <= 0).all(), f"sorted: {batch}"
    for group, within in job.groups if job.has_epochs else ():
        seen, due = group[rows].sum(), job.marginals[group].sum()
        assert abs(seen - due) < within - SLACK + batch.filled, (
            f"shares: {seen} for {due} in {batch}"
        )
    weights = job.options.get("weights", "none")
    if weights == "none":
        assert (batch.weights == 1).all(), f"weights: {batch}"
    elif weights == "unbiased" and job.has_epochs:
        expected = job.k / (job.subset.sum() * job.marginals[rows])
        assert np.allclose(batch.weights, expected, rtol=1e-4), f"weights: {batch}, not {expected}"


def check_epochs(job, batches):
    """Of whole epochs of an epoch method. Only an epoch that filled rows is let off."""
    steps, total = job.steps_per_epoch, 0
    assert batches[0].step % steps == len(batches) % steps == 0
    # A run that begins later may begin in the middle of a group's cycle.
    spread = 1 if batches[0].step == 0 else 2
    for epoch in itertools.batched(batches, steps):
        if any(batch.filled for batch in epoch):
            assert job.distinct, f"filled: for no cause in the epoch of step {epoch[0].step}"
            spread, total = 2, 0
            continue
        counts = _counts(job, epoch)
        assert _is_rounded(counts, steps * job.marginals), f"coverage: from step {epoch[0].step}"
        total = total + counts
        for group in job.cycles:
            assert np.ptp(total[group]) <= spread, f"used up: {total[group]} at {epoch[-1].step}"


@functools.cache
def _all_cuts(rows, parts):
    inner = itertools.combinations(range(1, rows), parts - 1)
    return np.array([(0, *cuts, rows) for cuts in inner])


def least_padded_tokens(lengths, parts, max_tokens):
    """Of all ways to cut sorted lengths into that many runs, by trying each."""
    cuts = _all_cuts(len(lengths), parts)
    tokens = np.diff(cuts) * lengths[cuts[:, :-1]]
    return tokens[(tokens <= max_tokens).all(axis=1)].sum(axis=1).min()


def check_parts(job, batch, count):
    """Of one rank's batch, whose plan announced `count` micro-batches."""
    parts = batch.parts
    sizes = np.array([len(part.indices) for part in parts])
    assert len(parts) == (count or 1), f"parts: {sizes} are not {count}"
    assert sizes.min() > 0, f"parts: {sizes}"
    assert {part.step for part in parts} == {batch.step}, "parts: of another step"
    joined = np.concatenate([part.indices for part in parts])
    places = np.arange(len(batch.indices))
    if job.options.get("method") == "neighbors":
        places = places.reshape(-1, len(parts)).T.ravel()
    assert np.array_equal(joined, batch.indices[places]), f"parts: {joined} are not {batch.indices}"
    # What each row's loss counts in the mean over the parts of their means.
    counted = np.concatenate([part.weights / len(part.weights) for part in parts]) / len(parts)
    assert np.allclose(counted, batch.weights[places] / len(joined), rtol=1e-5), (
        f"part weights: {parts}"
    )
    if "max_tokens" not in job.options:
        assert np.ptp(sizes) == 0, f"equal parts: {sizes}"
        return
    lengths, most = job.table[job.options["length"]], job.options["max_tokens"]
    tokens = sizes * [lengths[part.indices].max() for part in parts]
    assert tokens.max() <= most, f"max_tokens: {tokens}"
    least = least_padded_tokens(lengths[joined], len(parts), most)
    assert tokens.sum() == least, f"padding: {sizes} of {lengths[joined]} do not give {least}"


def check_sequence(job, client, first_epoch=0, epochs=3):
    """Checks the global batches of some epochs, and returns them and their plan."""
    steps = job.steps_per_epoch
    uncut = {"micro_batches": None, "max_tokens": None}
    stream = job.stream(client, start=first_epoch * steps, count=epochs * steps, **uncut)
    plan, batches = stream.plan, list(stream)
    sizes = len(job.table), np.count_nonzero(job.marginals), steps
    assert (plan.rows, plan.drawable_rows, plan.steps_per_epoch) == sizes, f"epoch: {plan}"
    for batch in batches:
        check_batch(job, batch)
    if job.has_epochs:
        check_epochs(job, batches)
    return batches, plan


def check_ranks(job, client, batches, plan, world_size):
    """That each rank, beginning at the first of these global batches, gets its share of them."""
    counts = set()
    for rank in reversed(range(world_size)):
        place = {"start": batches[0].step, "rank": rank, "world_size": world_size}
        stream = job.stream(client, count=len(batches), plan_id=plan.plan_id, **place)
        counts.add(stream.plan.micro_batches)
        for own, whole in zip(stream, batches, strict=True):
            what = "pure" if world_size == 1 else "ranks"
            assert (own.step, own.filled) == (whole.step, whole.filled), f"{what}: {own}"
            for field in "indices", "weights":
                share = getattr(whole, field)[rank::world_size]
                assert np.array_equal(getattr(own, field), share), f"{what}: {own} of {whole}"
            check_parts(job, own, stream.plan.micro_batches)
    assert counts == {job.options.get("micro_batches", max(counts))}, f"parts: {counts}"


def check_plan_id(job, client, plan):
    """That another sequence does not pass for the plan's."""
    try:
        job.stream(
            client,
            count=0,
            plan_id=plan.plan_id,
            seed=plan.options["seed"] + 1,
            micro_batches=None,
            max_tokens=None,
        )
    except varibatch.PlanChangedError:
        return
    raise AssertionError("plan id: another seed was accepted")


def check_job(job, client, witness, *, world_size=1, first_epoch=0, offset=0):
    """Everything. `witness` is a client of another server, which is asked from `offset` on."""
    batches, plan = check_sequence(job, client, first_epoch, 3 if job.has_epochs else 1)
    later = batches[offset % len(batches) :][:6]
    check_ranks(job, witness, later, plan, world_size)
    check_plan_id(job, witness, plan)
    return batches
