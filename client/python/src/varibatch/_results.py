"""What the server's answers become: plain, picklable records."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varibatch._errors import PreconditionError
from varibatch._spec import kernel_keywords, set_fields, spec_keywords
from varibatch.v1 import dataset_pb2, sampler_pb2, statistics_pb2


@dataclass(frozen=True)
class AttributeInfo:
    """A named column beside a dataset's features."""

    type: str
    """One of "integer", "real" and "text"."""
    value_count: int
    """The number of different values."""
    values: dict[str, int]
    """The rows that have each value, if there are at most 100 values of at most 100 bytes."""
    minimum: float | None
    maximum: float | None
    """Both are None for text."""


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset on the server. Equal content has an equal `content_id` on every server."""

    name: str
    content_id: str
    rows: int
    columns: int
    class_count: int
    classes: dict[str, int]
    """The rows of each of the first 10,000 labels. Empty in a listing."""
    damage: str
    """In a listing, why a stored dataset cannot be used. Empty if it can."""
    projected_columns: int
    """For a large sparse matrix, the columns of the projection that kernels see. Otherwise 0."""
    read_summary: str
    """From `load`: what was read and left out. From `upload`: any missing values that were kept."""
    attributes: dict[str, AttributeInfo]
    """In order of name. Empty in a listing."""


class SourcePlan(NamedTuple):
    """How much of a mixture one source is."""

    rows: int
    """Those that can be drawn."""
    shares: tuple[float, ...]
    """Its share of a step's rows: one, or one for each entry of a schedule."""


@dataclass(frozen=True)
class Plan:
    """A specification resolved against a dataset. Equal `plan_id`s mean equal batches."""

    plan_id: str
    rows: int
    steps_per_epoch: int
    content_id: str
    options: dict[str, Any]
    """The keywords of `Client.batches` with their defaults filled in, such as "radius".

    It lacks those that have a value for each row: `rows`, and the weights of a "custom" target.
    """
    approximation: dict[str, float]
    """The errors of whatever was estimated. Empty if all is exact."""
    drawable_rows: int
    """The rows that an epoch is counted over. `rows` counts all of the dataset's."""
    micro_batches: int
    """The parts of every batch at the world size that was asked for. 0 without micro-batches."""
    steps_per_round: int
    """How long one snapshot of signals serves: an epoch, or with focus a quarter of one."""
    first_round: int
    """Step t is in round `max(t // steps_per_round, first_round)`."""
    late_steps: int
    """A round is sealed before its last so many steps, whose signals count a round later."""
    warnings: tuple[str, ...]
    """What the server has to say, such as that a resumed run gets other batches. It is logged."""
    sources: dict[str, SourcePlan] = field(default_factory=dict)
    """With `mix_by`, each source that can be drawn, unless there are over 10,000."""
    first_step: int = 0
    """Where this plan took over from the run's history."""
    epoch_offset: int = 0
    """Keeps the count of epochs true after such a change. See `epoch_of`."""

    def epoch_of(self, step: int) -> int:
        return (step + self.epoch_offset) // self.steps_per_epoch

    def epoch_start(self, epoch: int) -> int:
        return epoch * self.steps_per_epoch - self.epoch_offset

    def is_within_epoch(self, step: int) -> bool:
        """Whether some of the step's epoch comes before it."""
        return step > self.epoch_start(self.epoch_of(step))

    def passes(self, steps: int) -> dict[str, float]:
        """How many passes each source makes from `first_step` until `steps` are done."""
        mix = self.options.get("mix")
        starts = [step for step, _ in mix] if isinstance(mix, list) else [0]
        ends = np.clip([*starts, steps], self.first_step, max(steps, self.first_step))
        drawn = np.diff(ends) * float(self.options["batch_size"])
        return {name: float(drawn @ x.shares) / x.rows for name, x in self.sources.items()}


@dataclass(frozen=True)
class TestResult:
    """The outcome of a permutation test."""

    __test__ = False  # Keeps pytest from collecting the class.

    statistic: float
    estimator: str
    p_value: float
    permutations: int
    kernel: dict[str, Any]
    approximation: dict[str, float]


@dataclass(frozen=True)
class MeanEmbedding:
    """The mean of k(x, y) over the target's rows y, for each x asked."""

    values: NDArray[np.float64]
    kernel: dict[str, Any]
    approximation: dict[str, float]


class ClassShare(NamedTuple):
    """A class's share of the dataset and of the batches."""

    dataset_share: float
    batch_share: float


class PairCorrelationBin(NamedTuple):
    """How often rows this far apart share a batch, relative to chance. Below 1 is repulsion."""

    lower_distance: float
    upper_distance: float
    correlation: float


@dataclass(frozen=True)
class Inspection:
    """A specification's batches beside uniform ones."""

    plan: Plan
    marginals: NDArray[np.float64]
    """Each row's probability of being in a batch."""
    class_shares: dict[str, ClassShare]
    pair_correlation: list[PairCorrelationBin]
    mean_mmd: float
    uniform_mean_mmd: float
    mean_filled: float
    mean_nearest_distance: float | None = None
    """From a row to the nearest other row of its batch, which is its hardest negative."""
    uniform_mean_nearest_distance: float | None = None


def _to_attribute_info(info: dataset_pb2.AttributeInfo) -> AttributeInfo:
    is_text = info.type == dataset_pb2.ATTRIBUTE_TYPE_TEXT
    in_order = sorted(info.values) if is_text else sorted(info.values, key=Decimal)
    return AttributeInfo(
        type=dataset_pb2.AttributeType.Name(info.type).removeprefix("ATTRIBUTE_TYPE_").lower(),
        value_count=info.value_count,
        values={value: info.values[value] for value in in_order},
        minimum=None if is_text else info.minimum,
        maximum=None if is_text else info.maximum,
    )


def to_dataset_info(info: dataset_pb2.DatasetInfo) -> DatasetInfo:
    return DatasetInfo(
        name=info.name,
        content_id=info.content_id,
        rows=info.rows,
        columns=info.columns,
        class_count=info.class_count,
        classes={each.label: each.rows for each in info.classes},
        damage=info.damage,
        projected_columns=info.projected_columns,
        read_summary=info.read_summary,
        attributes={each.name: _to_attribute_info(each) for each in info.attributes},
    )


def to_plan(plan: sampler_pb2.Plan) -> Plan:
    # It would give the batches of its own first algorithms, without saying so.
    if not plan.HasField("sealing"):
        raise PreconditionError(
            "the server is older than version 0.2.0; upgrade it", "SERVER_TOO_OLD"
        )
    return Plan(
        plan_id=plan.plan_id,
        rows=plan.rows,
        steps_per_epoch=plan.steps_per_epoch,
        content_id=plan.content_id,
        options=spec_keywords(plan.spec),
        approximation=set_fields(plan.approximation),
        drawable_rows=plan.drawable_rows,
        micro_batches=plan.micro_batches,
        steps_per_round=plan.steps_per_round,
        first_round=plan.sealing.first_round,
        late_steps=plan.sealing.late_steps,
        warnings=tuple(plan.warnings),
        sources={each.name: SourcePlan(each.rows, tuple(each.shares)) for each in plan.sources},
        first_step=plan.first_step,
        epoch_offset=plan.epoch_offset,
    )


def to_test_result(result: statistics_pb2.TestResult) -> TestResult:
    return TestResult(
        statistic=result.statistic,
        estimator=result.estimator,
        p_value=result.p_value,
        permutations=result.permutations,
        kernel=kernel_keywords(result.kernel),
        approximation=set_fields(result.approximation),
    )


def to_mean_embedding(reply: statistics_pb2.EvaluateMeanEmbeddingResponse) -> MeanEmbedding:
    return MeanEmbedding(
        values=np.array(reply.values, np.float64),
        kernel=kernel_keywords(reply.kernel),
        approximation=set_fields(reply.approximation),
    )


_NEAREST_DISTANCES: Final = "mean_nearest_distance", "uniform_mean_nearest_distance"


def to_inspection(replies: list[statistics_pb2.InspectSamplerResponse]) -> Inspection:
    summary = replies[0].summary
    return Inspection(
        plan=to_plan(summary.plan),
        marginals=np.concatenate([np.array(reply.marginals, np.float64) for reply in replies]),
        class_shares={
            each.label: ClassShare(each.dataset_share, each.batch_share)
            for each in summary.class_shares
        },
        pair_correlation=[
            PairCorrelationBin(each.lower_distance, each.upper_distance, each.correlation)
            for each in summary.pair_correlation
        ],
        mean_mmd=summary.mean_mmd,
        uniform_mean_mmd=summary.uniform_mean_mmd,
        mean_filled=summary.mean_filled,
        **{name: getattr(summary, name) for name in _NEAREST_DISTANCES if summary.HasField(name)},
    )
