"""No row comes again early: at every step, under schedules, and across changes of the plan."""

import itertools
import json

import numpy as np
import pytest

import varibatch

METHODS = "uniform", "stratified", "herded_epochs"
_names = (f"passes-{number}" for number in itertools.count())


class Model:
    """Keeps count naively, and fails a step that breaks a promise."""

    def __init__(self):
        self.seen, self.had_in_pass = set(), set()

    def take(self, rows, pools, shares=None):
        assert len(set(rows)) == len(rows)
        assert set(rows) <= set().union(*pools.values())
        for source, pool in pools.items():
            drawn, due = pool & set(rows), pool - self.had_in_pass
            if shares is not None:
                assert abs(len(drawn) - shares.get(source, 0) * len(rows)) < 1 + 1e-6
            for first in pool - self.seen, due:
                assert drawn <= first or first <= drawn, "a row came again early"
            self.seen |= drawn
            self.had_in_pass |= drawn
            if due <= drawn:
                self.had_in_pass -= pool - (drawn - due)


def pools_of(sources, admitted=None):
    rows = np.arange(len(sources)) if admitted is None else np.flatnonzero(admitted)
    return {s: set(rows[sources[rows] == s].tolist()) for s in np.unique(sources[rows]).tolist()}


def random_shares(rng, count):
    shares = rng.dirichlet(np.ones(count)) * (rng.random(count) < 0.8)
    return dict(enumerate((shares / shares.sum()).tolist())) if shares.any() else {0: 1.0}


def global_batches(client, name, size, world_size, **options):
    streams = [
        client.batches(name, size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    steps = zip(*streams, strict=True)
    return streams[0], [np.concatenate([x.indices for x in step]).tolist() for step in steps]


@pytest.mark.parametrize("seed", range(24))
def test_a_run_that_keeps_changing_keeps_its_counts(client, seed):
    rng, name, model = np.random.default_rng(seed), next(_names), Model()
    sources, step, history = np.zeros(0, int), 0, None
    for _ in range(6):
        if step == 0 or rng.random() < 0.4:
            count = sources.max(initial=0) + rng.integers(1, 3)
            least = np.where(np.arange(count + 1) > sources.max(initial=-1), 60, 0)
            added = rng.permutation(
                np.repeat(np.arange(count + 1), least + rng.integers(1, 150, count + 1))
            )
            attributes = {"source": added, "length": rng.integers(1, 99, len(added))}
            features = rng.standard_normal((len(added), 4)) if seed % 2 else None
            client.upload(name, features, attributes=attributes, append=step > 0)
            sources = np.concatenate([sources, added])
        size, steps = 4 * int(rng.integers(1, 8)), int(rng.integers(1, 90))
        starts = [0, *(step + rng.choice(np.arange(1, 90), rng.integers(3), replace=False))]
        mix = [(int(at), random_shares(rng, sources.max() + 1)) for at in sorted(starts)]
        admitted = rng.random(len(sources)) < rng.choice([0.8, 1, 1])
        options = {"mix_by": "source", "mix": mix, "rows": admitted, "history": history}
        options |= {"method": rng.choice(METHODS), "length": rng.choice(["length", None])}
        stream, batches = global_batches(
            client, name, size, int(rng.choice([1, 2, 4])), start=step, count=steps, **options
        )
        assert not any("no longer known" in warning for warning in stream.plan.warnings)
        pools = pools_of(sources, admitted)
        for at, rows in enumerate(batches, step):
            model.take(rows, pools, [shares for start, shares in mix if start <= at][-1])
        step += steps
        history = stream.history(step)
    assert len(history) < 4000


def test_the_model_rejects_an_epoch_that_is_shuffled_whole():
    sources = np.repeat([0, 1], [950, 50])
    slots = np.random.default_rng(0).permutation(np.tile(np.arange(950, 1000), 6))
    model = Model()
    with pytest.raises(AssertionError, match="early"):
        [model.take([row], pools_of(sources)) for row in slots.tolist()]


@pytest.mark.parametrize("method", [*METHODS, "neighbors"])
@pytest.mark.parametrize("way", ["mix", "balanced", "single_source"])
def test_a_source_or_class_is_used_up_before_it_repeats(client, method, way):
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.repeat([0, 1, 2], [2000, 330, 101]))
    name = client.upload(next(_names), rng.standard_normal((2431, 4)), sources).name
    options = {"mix_by": "label", "mix": {0: 0.5, 1: 0.2, 2: 0.3}}
    options = {"target": "balanced"} if way == "balanced" else options
    options["single_source"] = way == "single_source" or None
    model, pools, counts = Model(), pools_of(sources), np.zeros(3)
    for batch in client.batches(name, 32, count=250, method=method, **options):
        model.take(batch.indices.tolist(), pools)
        counts += np.bincount(sources[batch.indices], minlength=3)
        assert way != "single_source" or len(set(sources[batch.indices])) == 1
    expected = [1 / 3] * 3 if way == "balanced" else [0.5, 0.2, 0.3]
    assert counts / counts.sum() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_heavy_row_comes_at_even_gaps(client, method):
    weights = np.where(np.arange(3000) < 30, 8.0, 1.0)
    features = np.random.default_rng(0).standard_normal((3000, 4))
    name = client.upload(next(_names), features).name
    rows = np.array(
        [b.indices for b in client.batches(name, 30, count=100, method=method, target=weights)]
    )
    for row in range(30):
        visits = np.cumsum((rows == row).any(1))
        assert abs(visits - np.arange(1, 101) * 30 * 8 / weights.sum()).max() < 2.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sorts", [False, True])
def test_shares_hold_in_the_unit_over_a_hundred_steps(client, method, sorts):
    rng = np.random.default_rng(0)
    sources = rng.integers(2, size=60_000)
    tokens = np.ceil(rng.lognormal(np.where(sources, 6.0, 4.5), 0.9)).clip(max=4096).astype(int)
    name = client.upload(next(_names), None, attributes={"source": sources, "n": tokens}).name
    options = {"mix_by": "source", "mix": {0: 0.7, 1: 0.3}, "length": "n" if sorts else None}

    def errors(unit):
        batches = client.batches(name, 64, count=1500, method=method, mix_unit=unit, **options)
        rows = np.array([batch.indices for batch in batches]).reshape(15, -1)
        return abs((tokens * sources)[rows].sum(1) / tokens[rows].sum(1) - 0.3)

    assert errors("n").max() < 0.005
    assert errors(None).min() > 0.3


def test_a_far_step_of_a_schedule_is_reached_at_once_and_the_plan_gives_the_passes(client):
    sources = np.repeat(["web", "code", "maths"], [900, 300, 100])
    name = client.upload(next(_names), None, attributes={"source": sources}).name
    late = {"web": 0.5, "maths": 0.5}
    options = {"mix_by": "source", "mix": [(0, {"web": 0.75, "code": 0.25}), (10**12, late)]}
    before, after = client.batches(name, 20, start=10**12 - 1, count=2, **options)
    assert sorted(sources[before.indices]) == ["code"] * 5 + ["web"] * 15
    assert sorted(sources[after.indices]) == ["maths"] * 10 + ["web"] * 10
    plan = client.plan(name, 20, **options)
    assert plan.passes(120) == pytest.approx({"web": 2, "code": 2, "maths": 0})
    assert plan.passes(10**12 + 30)["maths"] == pytest.approx(3)
    assert client.plan(name, **plan.options).plan_id == plan.plan_id


def test_classes_keep_their_shares_among_many_sources(client):
    rng = np.random.default_rng(0)
    labels, sources = rng.integers(2, size=20_000), rng.integers(20, size=20_000)
    features = rng.standard_normal((20_000, 8))
    name = client.upload(next(_names), features, labels, attributes={"source": sources}).name
    batches = client.batches(name, 64, count=1000, mix_by="source", target="balanced")
    assert max(abs(labels[batch.indices].sum() - 32) for batch in batches) <= 2


def test_changed_rows_lose_the_memory_and_the_user_is_told(client):
    sources, name = np.arange(400) % 2, next(_names)
    client.upload(name, None, attributes={"source": sources})
    history = client.batches(name, 10, count=0, mix_by="source").history(7)
    client.upload(name, None, attributes={"source": np.sort(sources)})
    plan = client.batches(name, 10, start=7, count=0, mix_by="source", history=history).plan
    assert "changed or reordered" in plan.warnings[0]
    with pytest.raises(varibatch.InvalidArgumentError, match="damaged"):
        client.plan(name, 10, history=history[:-8])


def test_the_count_of_epochs_stays_true_at_another_batch_size(client):
    name = client.upload(next(_names), None, attributes={"row": np.arange(400)}).name
    first = client.batches(name, 10, start=40, count=30)
    had = {row for batch in first for row in batch.indices.tolist()}
    second = client.batches(name, 20, start=70, count=5, history=first.history(70))
    assert {row for batch in second for row in batch.indices.tolist()} == set(range(400)) - had
    assert (second.plan.epoch_of(74), second.plan.epoch_start(2)) == (1, 75)


def test_appending_equals_uploading_all_and_is_durable(start_server, tmp_path):
    features, labels = np.random.default_rng(0).standard_normal((30, 3)), list("bcd" * 9 + "aaa")
    attributes = {"text": [f"t{30 - i}" for i in range(30)], "n": np.arange(30) / 2}
    server = start_server("--state-dir", tmp_path)
    client = server.client()
    for rows in slice(0, 20), slice(20, 30):
        own = {name: values[rows] for name, values in attributes.items()}
        client.upload("x", features[rows], labels[rows], attributes=own, append=rows.start > 0)
    with pytest.raises(varibatch.InvalidArgumentError, match="give them the same"):
        client.upload("x", features[:, :2], labels, attributes=attributes, append=True)
    server.kill()
    server.start()
    whole = client.upload("whole", features, labels, attributes=attributes)
    assert client.describe("x").content_id == whole.content_id


@pytest.mark.parametrize("method", [*METHODS, "neighbors", "kdpp"])
def test_distinct_across_compares_one_attribute_with_another(client, method):
    first, second = np.triu_indices(60)  # Some rows have one value twice.
    features = np.random.default_rng(0).standard_normal((len(first), 16))
    name = client.upload(next(_names), features, attributes={"a": first, "b": second}).name

    def clashes(**options):
        steps = [b.indices for b in client.batches(name, 6, count=305, method=method, **options)]
        assert method == "kdpp" or len(np.unique(steps)) > 0.98 * len(first)
        held = ([x for row in rows for x in {first[row], second[row]}] for rows in steps)
        return sum(len(values) - len(set(values)) for values in held)

    assert clashes(distinct_across=["a", "b"]) == 0 < clashes(distinct=["a", "b"])


def test_the_command_line_appends_and_takes_a_schedule(cli, tmp_path):
    (file := tmp_path / "rows.csv").write_text("source\n" + "a\nb\n" * 10)
    reading = "--attributes", "source", "--no-features", "--header", "yes"
    cli("upload", name := next(_names), file, *reading)
    assert " 40 " in cli("upload", name, file, *reading, "--append").stdout
    mix = "--mix-by", "source", "--mix", "a=1", "--mix-from", "1", "a=0,b=1"
    lines = cli("sample", name, "-k", "4", "--count", "2", *mix).stdout.splitlines()
    rows = [json.loads(line)["indices"] for line in lines]
    assert (np.array(rows) % 2).tolist() == [[0] * 4, [1] * 4]
