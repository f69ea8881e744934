"""Random combinations of the options keep the contract, and the checks reject what breaks it."""

import dataclasses
import itertools
import types

import numpy as np
import pytest

import varibatch
from tests.support.data import EPOCH_METHODS, METHODS
from tests.support.jobs import Job, corpus
from tests.support.promises import check_job


@pytest.fixture(scope="module")
def tables(client, witness):
    """By whether they have features. The sizes are a prime, and a multiple of every batch size."""
    return {
        features: [
            corpus(rows, rows, features=features).upload(client).upload(witness)
            for rows in (144, 211)
        ]
        for features in (False, True)
    }


class Dice:
    def __init__(self, *seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def toss(self):
        return self.pick(False, True)


def random_job(dice, tables, method):
    has_epochs = method in EPOCH_METHODS
    table = dice.pick(*tables[not has_epochs or dice.pick(False, True, True)])
    rng, rows = dice.rng, len(table)
    options = {"method": method, "seed": int(rng.integers(2**40))}
    if dice.toss():
        mask = rng.random(rows) < rng.uniform(0.6, 0.95)
        options["rows"] = dice.pick(mask, rng.permutation(np.flatnonzero(mask)))
    if method != "dpp_map":
        uneven = rng.uniform(0.2, 2, rows) * (rng.random(rows) < dice.pick(0.8, 1))
        options |= dice.pick(
            {},
            {},
            {"target": "balanced"},
            {"target": "balanced"},
            {"target": uneven},
            {"target_by": "quality"},
        )
    if has_epochs and dice.toss():
        options["mix_by"] = dice.pick("source", "source", "label")
        a, b, c = np.unique(table[options["mix_by"]]).tolist()
        drawn = dict(zip((a, b, c), rng.uniform(0.5, 3, 3), strict=True))
        mixes = drawn, {a: 0.25, c: 0.75}, {a: 0, b: 7, c: 3}
        options |= dice.pick({}, *({"mix": mix} for mix in mixes))
    if dice.toss():
        options["distinct"] = dice.pick("question", ["author"], ["question", "author"])
    k = dice.pick(4, 6, 8, 12, 16)
    world_size = dice.pick(*(w for w in (1, 2, 3, 4) if k % w == 0))
    own = k // world_size
    if method != "neighbors" and dice.toss():
        options["length"] = "length"
    if "length" in options and dice.toss():
        options["max_tokens"] = int(table["length"].max() * rng.uniform(1, 4))
        if dice.toss():
            fewest = Job(table, k, **options).fewest_parts(world_size)
            options["micro_batches"] = int(rng.integers(fewest, own + 1))
    elif dice.toss():
        options["micro_batches"] = dice.pick(*(m for m in range(1, own + 1) if own % m == 0))
    if method == "neighbors":
        part = own // options["micro_batches"] if "micro_batches" in options else None
        options["group_size"] = dice.pick(*(g for g in range(1, 9) if not part or part % g == 0))
        options["hard_core"] = dice.pick(0, 2, 30)
    job = Job(table, k, **options)
    if has_epochs and job.marginals[job.subset].all() and dice.toss():
        options["weights"] = "unbiased"
    elif table.features is not None and dice.pick(False, False, False, True):
        options["weights"] = "quadrature"
    return Job(table, k, **options), world_size


def check_random_job(client, witness, tables, method, seed):
    dice = Dice(METHODS.index(method), seed)
    job, world_size = random_job(dice, tables, method)
    print(job, f"at world size {world_size}")
    if job.has_epochs and job.greatest_due > 1 + 1e-9:
        with pytest.raises(varibatch.InvalidArgumentError, match="distinct"):
            job.stream(client, world_size=world_size)
        return
    if (
        job.greatest_due * len(job.distinct) ** 2 >= 0.5
        and job.options.get("weights") == "unbiased"
    ):
        try:
            job.stream(client, count=0, world_size=world_size)
        except varibatch.PreconditionError as refusal:
            # Rows that must give way to others have no known chance.
            if "distinct" not in str(refusal):
                raise
            job.options["weights"] = "none"
    first_epoch, offset = dice.pick(0, 0, 1, 7, 10**12), dice.rng.integers(1000)
    batches = check_job(
        job, client, witness, world_size=world_size, first_epoch=first_epoch, offset=offset
    )
    # Filled rows excuse an epoch from its coverage, so they must not be an easy way out.
    if job.has_epochs and job.greatest_due < 0.5:
        assert not any(batch.filled for batch in batches)


CASES = [(m, seed) for m in METHODS for seed in range(50 if m in EPOCH_METHODS else 12)]
# Here distinct values are separated among the classes of several sources.
CASES += [("uniform", 1034), ("stratified", 1041), ("neighbors", 1106)]


@pytest.mark.parametrize(("method", "seed"), CASES)
def test_a_random_job_keeps_the_contract(client, witness, tables, method, seed):
    check_random_job(client, witness, tables, method, seed)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_many_more_do(client, witness, tables, method):
    for seed in range(1000, 1500 if method in EPOCH_METHODS else 1100):
        check_random_job(client, witness, tables, method, seed)


def test_every_option_that_changes_the_batches_changes_the_plan_id(client, table):
    changes = [
        {},
        {"rows": range(200)},
        {"rows": range(1, 201)},
        {"mix_by": "source"},
        {"mix_by": "label"},
        {"mix_by": "source", "mix": {"web": 0.5, "code": 0.5}},
        {"mix_by": "source", "mix": {"web": 0.5, "books": 0.5}},
        {"mix_by": "source", "mix": {"web": 0.6, "code": 0.4}},
        {"distinct": "question"},
        {"distinct": "author"},
        {"distinct": ["question", "author"]},
        {"length": "length"},
        {"target_by": "quality"},
        {"target_by": "length"},
    ]
    ids = {client.plan(table.name, 8, **change).plan_id for change in changes}
    assert len(ids) == len(changes)


def test_an_attribute_that_changes_is_another_plan(client, make_table):
    table = make_table(length=np.arange(1, 41))
    plan = client.plan(table.name, 8, length="length")
    client.upload(table.name, None, attributes={"length": np.arange(40, 0, -1)})
    with pytest.raises(varibatch.PlanChangedError):
        client.batches(table.name, 8, length="length", plan_id=plan.plan_id)


class Stream(list):
    plan = None


class Broken:
    """A client that asks with changed keywords, and changes each batch."""

    def __init__(self, client, ask=lambda keywords: {}, change=lambda batch: {}, plan=None):
        self._client, self._ask, self._change, self._plan = client, ask, change, plan or {}

    def batches(self, name, k, **keywords):
        changed = self._ask(keywords)
        real = self._client.batches(name, k, **keywords | changed)
        stream = Stream()
        stream.plan = dataclasses.replace(real.plan, **self._plan)
        for step, batch in enumerate(real, keywords.get("start", 0)):
            fields = vars(batch) | {"parts": batch.parts, "step": step}
            stream.append(types.SimpleNamespace(**fields | self._change(batch)))
        return stream


def asking(**changed):
    return {"ask": lambda keywords: changed}


def recut(sizes_of, scaled=True):
    """A change that gives the parts other sizes."""

    def change(batch):
        sizes = sizes_of([len(part.indices) for part in batch.parts])
        parts = []
        for first, last in itertools.pairwise(np.cumsum([0, *sizes])):
            scale = (last - first) * len(sizes) / len(batch.indices) if scaled else 1
            weights = scale * batch.weights[first:last]
            parts.append(varibatch.Batch(batch.step, batch.indices[first:last], weights, 0, None))
        return {"parts": parts}

    return {"change": change}


MIX = {"mix_by": "source", "mix": {"web": 0.6, "code": 0.25, "books": 0.15}}
TOKENS = {"length": "length", "max_tokens": 400, "micro_batches": 2}
WRONG_SEQUENCES = [
    ("full", {}, {"change": lambda batch: {"indices": batch.indices[[0, *range(11)]]}}),
    ("epoch", {"rows": range(120)}, {"plan": {"steps_per_epoch": 20}}),
    ("drawable", {"rows": range(120)}, asking(rows=range(1, 121))),
    ("coverage", {"rows": range(120)}, asking(method="poisson_disk", radius=1e-9)),
    ("coverage", MIX, {"ask": lambda keywords: {"start": keywords["start"] + 7}}),
    ("shares", MIX, asking(mix={"web": 0.5, "code": 0.35, "books": 0.15})),
    ("shares", {"target": "balanced", "method": "stratified"}, asking(target=None)),
    ("distinct", {"distinct": ["question", "author"]}, asking(distinct="question")),
    ("filled", {}, {"change": lambda batch: {"filled": 1}}),
    ("sorted", {"length": "length"}, asking(length=None)),
    ("weights", MIX | {"weights": "unbiased"}, asking(weights="none")),
    (
        "weights",
        {"rows": range(120), "weights": "unbiased"},
        {"change": lambda batch: {"weights": batch.weights / 2}},
    ),
]
WRONG_SHARES_OF_IT = [
    ("pure", 1, {}, {"ask": lambda keywords: {"start": 0}}),
    ("ranks", 2, {}, asking(rank=0)),
    ("plan id", 1, {}, asking(allow_plan_change=True)),
    ("parts", 1, {"micro_batches": 3}, asking(micro_batches=4)),
    ("parts", 1, {"micro_batches": 3}, {"change": lambda batch: {"parts": batch.parts[::-1]}}),
    ("equal parts", 1, {"micro_batches": 2}, recut(lambda sizes: [5, 7])),
    ("part weights", 1, TOKENS, recut(lambda sizes: sizes, scaled=False)),
    ("max_tokens", 1, {"length": "length", "max_tokens": 70}, asking(max_tokens=400)),
    ("padding", 1, TOKENS, recut(lambda sizes: [6, 6])),
]


@pytest.mark.parametrize(("promise", "options", "fault"), WRONG_SEQUENCES)
def test_a_wrong_sequence_is_rejected(client, witness, table, promise, options, fault):
    job = Job(table, 12, **{"method": "uniform"} | options)
    check_job(job, Broken(client), witness)
    with pytest.raises(AssertionError, match=f"^{promise}: "):
        check_job(job, Broken(client, **fault), witness)


@pytest.mark.parametrize(("promise", "world_size", "options", "fault"), WRONG_SHARES_OF_IT)
def test_a_wrong_share_of_it_is_rejected(
    client, witness, table, promise, world_size, options, fault
):
    job, place = Job(table, 12, method="uniform", **options), {"world_size": world_size}
    check_job(job, client, Broken(witness), offset=5, **place)
    with pytest.raises(AssertionError, match=f"^{promise}: "):
        check_job(job, client, Broken(witness, **fault), offset=5, **place)


def test_a_source_that_begins_afresh_in_each_epoch_is_rejected(client, witness, table):
    job = Job(table, 12, method="uniform", **MIX)

    class Forgetful:
        def batches(self, name, k, *, start, count, **keywords):
            stream, steps = Stream(), job.steps_per_epoch
            for seed in range(count // steps):
                epoch = client.batches(name, k, start=start, count=steps, seed=seed, **keywords)
                stream += epoch
                stream.plan = epoch.plan
            return stream

    with pytest.raises(AssertionError, match=r"^used up: "):
        check_job(job, Forgetful(), witness)
