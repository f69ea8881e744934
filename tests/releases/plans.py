"""Which plans a release records, and what they give today."""

import hashlib
import itertools

import numpy as np

import varibatch
from tests.releases import inputs
from tests.releases.inputs import ATTRIBUTES, BATCH_SIZE, ROWS, TARGETS
from tests.support.data import EPOCH_METHODS, GREEDY_METHODS, METHODS

MIX = {"mix_by": "source", "mix": {"web": 0.3, "code": 0.5, "maths": 0.2}}
SPLIT = list(range(5, ROWS, 2))


def case(dataset, **keywords):
    """Keywords of Client.batches. A target may be a key of TARGETS."""
    return {"dataset": dataset, "batch_size": BATCH_SIZE, "count": 12} | keywords


def cases(client):
    """Uploads all that they need."""
    yield from _methods_and_kernels(inputs.upload_everything(client))
    for dataset in ATTRIBUTES:
        yield from _attributes_and_signals(dataset, *inputs.upload_further_signals(client, dataset))
    for method in METHODS:
        for kernel in "rbf", "cosine":
            yield case("many-classes", method=method, kernel=kernel)
        yield case("many-classes", method=method, kernel="rbf", batch_size=300, count=2)
        yield case("long", method=method, target="long-mask", weights="unbiased", batch_size=4)
    yield from (case("huge", method=m, batch_size=100) for m in ("stratified", "herded_epochs"))


def selections():
    """Keywords of Client.select."""
    for dataset, method, keywords in itertools.product(
        ("described", "unlabelled"),
        GREEDY_METHODS,
        (
            {},
            {"given": [3, 50]},
            {"rows": SPLIT},
            {"distinct": "author"},
            {"target": "ramp"},
            {"kernel": "linear", "count": 20},
        ),
    ):
        yield {"dataset": dataset, "count": 10, "method": method} | keywords


def _attributes_and_signals(dataset, gradients, embeddings):
    steps = {"start": 200, "count": 40} if dataset == "long-described" else {}
    for method in METHODS if dataset == "described" else EPOCH_METHODS:
        for keywords in (
            {},
            {"rows": SPLIT},
            {"rows": SPLIT, "target": "balanced", "weights": "unbiased", "marginal_draws": 1000},
            {"target_by": "quality"},
            {"mix_by": "source"},
            MIX,
            MIX | {"target": "balanced"},
            MIX | {"target_by": "quality", "weights": "unbiased"},
            MIX | {"rows": SPLIT, "distinct": "author", "length": "length"},
            {"distinct": "author"},
            {"distinct": ["author", "topic"]},
            {"length": "length"},
            {"micro_batches": 2},
            {"length": "length", "micro_batches": 5, "rank": 1, "world_size": 2},
            {"length": "length", "max_tokens": 400},
        ):
            yield case(dataset, method=method, **keywords, **steps)
    for keywords in {}, MIX, {"length": "length"}, {"rows": SPLIT}:
        yield case(dataset, signals=gradients, **keywords, **steps)
        yield case(dataset, signals=gradients, focus=True, **keywords, **steps)
    yield case(dataset, focus=True, **steps)
    for keywords in (
        {},
        {"group_size": 5, "hard_core": 0},
        {"group_size": 3, "hard_core": 2, "distinct": "author"},
        {"group_size": 5, "micro_batches": 2},
        MIX | {"single_source": True},
    ):
        yield case(dataset, method="neighbors", **keywords, **steps)
        yield case(dataset, method="neighbors", signals=embeddings, **keywords, **steps)


def _methods_and_kernels(snapshots):
    for dataset, method, target, kernel, weights in itertools.product(
        ("labelled", "unlabelled"),
        METHODS,
        ("data", "balanced", "flat", "ramp"),
        ("cosine", "linear", "rbf"),
        ("none", "unbiased", "quadrature"),
    ):
        draws = {"marginal_draws": 1000} if weights == "unbiased" else {}
        yield case(dataset, method=method, target=target, kernel=kernel, weights=weights, **draws)
    for method in METHODS:
        yield from _variations(method)
    for method in (*GREEDY_METHODS, "herded_epochs"):
        yield from (case("labelled", method=method, pool=pool) for pool in (1, 3, 100))
    for method in GREEDY_METHODS:
        yield case("labelled", method=method, pool=1, weights="unbiased")
    for radius in (0, 0.05, 1.5):
        yield case("labelled", method="poisson_disk", radius=radius)
    yield case("labelled", method="poisson_disk", weights="unbiased")
    yield case("labelled", method="kdpp_coreset", cells=24, weights="unbiased")
    yield case("long", method="kdpp_coreset", cells=64, kernel="rbf")
    for dataset, signals in snapshots:
        targets = ("data", "balanced", "mask") if dataset == "labelled" else ("data", "flat")
        yield from (case(dataset, signals=signals, target=target) for target in targets)
    # A Nyström factor; then darts without a conflict graph, and trees over many rows.
    yield case("long", method="kdpp", kernel="rbf", weights="unbiased")
    for kernel in ("cosine", "linear", "rbf"):
        yield case("large", method="poisson_disk", kernel=kernel, batch_size=40)
    yield case("large", method="poisson_disk", target="balanced", center=True, label_weight=0.5)
    yield case("large", method="stratified", target="flat", batch_size=100)
    yield case("large", batch_size=100, start=160)
    yield case("large", batch_size=1000, count=2)
    yield case("absent")
    yield case("labelled", signals="0" * 32)
    yield case("labelled", plan_id="0" * 32)
    yield case("labelled", batch_size=97)


def _variations(method):
    for dataset in ("labelled", "unlabelled", "wide", "wide-unlabelled", "degenerate", "long"):
        yield case(dataset, method=method)
    for dataset in ("sparse", "projected"):
        yield case(dataset, method=method, batch_size=4)
    yield case("wide", method=method, target="flat", weights="quadrature")
    for keywords in (
        {"seed": 2**63 + 5},
        {"start": 2**40 + 7},
        {"batch_size": 1},
        {"batch_size": 16},
        {"batch_size": 96, "count": 2},
        {"rank": 1, "world_size": 5, "weights": "quadrature"},
        {"kernel": "cosine", "center": True, "label_weight": 0.5},
        {"kernel": "linear", "center": True, "label_weight": 0.25},
        {"kernel": "rbf", "bandwidth": 2.5, "label_weight": 0.5},
        {"target": "flat", "flat_bandwidth": 1.5},
        {"target": "balanced", "batch_size": 48},
        {"target": "mask", "count": 25},
        {"target": "mask", "weights": "unbiased", "marginal_draws": 1000},
        {"target": "spike"},
    ):
        yield case("labelled", method=method, **keywords)


def keywords_of(recorded):
    target = recorded.get("target")
    return recorded | ({"target": TARGETS[target]} if target in TARGETS else {})


def takes_turns(keywords):
    """Whether an epoch method has more to do than give every row once."""
    is_uneven = keywords.get("target", "data") != "data" or keywords.keys() & {
        "mix_by",
        "target_by",
    }
    return bool(is_uneven) and keywords.get("method", "herded_epochs") in EPOCH_METHODS


def outcome(client, keywords, **more):
    """A plan's id and digests of its batches, or the reason for its refusal."""
    rows, weights = hashlib.sha256(), hashlib.sha256()
    try:
        stream = client.batches(**keywords_of(keywords), **more)
    except varibatch.Error as error:
        return {"reason": error.reason}
    for batch in stream:
        for each in [batch, *batch.parts] if stream.plan.micro_batches else [batch]:
            rows.update(np.array([each.step, each.filled, *each.indices], "<i8").tobytes())
            weights.update(np.array(each.weights, "<f4").tobytes())
    return {
        "plan_id": stream.plan.plan_id,
        "rows": rows.hexdigest()[:12],
        "weights": weights.hexdigest()[:12],
    }


def selected(client, keywords):
    try:
        return {"rows": client.select(**keywords_of(keywords)).tolist()}
    except varibatch.Error as error:
        return {"reason": error.reason}
