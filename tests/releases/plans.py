"""Which plans a release records, and what a recorded request gives today."""

import hashlib
import itertools

import grpc
import numpy as np
from google.protobuf import json_format

from tests.releases.inputs import BATCH_SIZE, TARGETS
from tests.support import protocol
from tests.support.data import GREEDY_METHODS, METHODS
from varibatch.v1 import service_pb2


def case(dataset, **keywords):
    """Keywords of Client.batches. A target may be a key of TARGETS."""
    return {"dataset": dataset, "batch_size": BATCH_SIZE, "count": 12} | keywords


def cases(snapshots):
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


def outcome(plan, batches):
    """A plan's id, and digests of its batches: protobuf's or the Python client's."""
    rows, weights = hashlib.sha256(), hashlib.sha256()
    for batch in batches:
        rows.update(np.array([batch.step, batch.filled, *batch.indices], "<i8").tobytes())
        weights.update(np.array(batch.weights, "<f4").tobytes())
    return {
        "plan_id": plan.plan_id,
        "rows": rows.hexdigest()[:12],
        "weights": weights.hexdigest()[:12],
    }


def outcome_of_keywords(client, keywords, **more):
    with client.batches(**keywords_of(keywords), **more) as stream:
        return outcome(stream.plan, stream)


def outcome_of_request(channel, record, **more):
    request = json_format.ParseDict(record["request"], service_pb2.StreamBatchesRequest(**more))
    if request.spec.target.HasField("custom"):
        request.spec.target.custom.row_weights.extend(TARGETS[record["keywords"]["target"]])
    try:
        responses = list(protocol.stream(channel, request))
    except grpc.RpcError as failure:
        reason = dict(failure.trailing_metadata()).get("varibatch-reason")
        return {"status": failure.code().name, "reason": reason}
    [plan] = [response.plan for response in responses if response.HasField("plan")]
    return outcome(plan, [batch for response in responses for batch in response.batches])
