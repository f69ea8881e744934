from varibatch.v1 import sampler_pb2 as _sampler_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EvaluateMeanEmbeddingRequest(_message.Message):
    __slots__ = ("dataset", "kernel", "target", "rows", "points")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    kernel: _sampler_pb2.Kernel
    target: _sampler_pb2.Target
    rows: _containers.RepeatedScalarFieldContainer[int]
    points: bytes
    def __init__(self, dataset: _Optional[str] = ..., kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., target: _Optional[_Union[_sampler_pb2.Target, _Mapping]] = ..., rows: _Optional[_Iterable[int]] = ..., points: _Optional[bytes] = ...) -> None: ...

class EvaluateMeanEmbeddingResponse(_message.Message):
    __slots__ = ("values", "kernel", "approximation")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    kernel: _sampler_pb2.Kernel
    approximation: _sampler_pb2.Approximation
    def __init__(self, values: _Optional[_Iterable[float]] = ..., kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., approximation: _Optional[_Union[_sampler_pb2.Approximation, _Mapping]] = ...) -> None: ...

class RowSet(_message.Message):
    __slots__ = ("dataset", "rows")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dataset: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class TestMmdRequest(_message.Message):
    __slots__ = ("first", "second", "kernel", "permutations", "seed")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    SECOND_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    PERMUTATIONS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    first: RowSet
    second: RowSet
    kernel: _sampler_pb2.Kernel
    permutations: int
    seed: int
    def __init__(self, first: _Optional[_Union[RowSet, _Mapping]] = ..., second: _Optional[_Union[RowSet, _Mapping]] = ..., kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., permutations: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class TestMmdResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: TestResult
    def __init__(self, result: _Optional[_Union[TestResult, _Mapping]] = ...) -> None: ...

class TestHsicRequest(_message.Message):
    __slots__ = ("dataset", "other_dataset", "kernel", "other_kernel", "permutations", "seed")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    OTHER_DATASET_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    OTHER_KERNEL_FIELD_NUMBER: _ClassVar[int]
    PERMUTATIONS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    other_dataset: str
    kernel: _sampler_pb2.Kernel
    other_kernel: _sampler_pb2.Kernel
    permutations: int
    seed: int
    def __init__(self, dataset: _Optional[str] = ..., other_dataset: _Optional[str] = ..., kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., other_kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., permutations: _Optional[int] = ..., seed: _Optional[int] = ...) -> None: ...

class TestHsicResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: TestResult
    def __init__(self, result: _Optional[_Union[TestResult, _Mapping]] = ...) -> None: ...

class TestResult(_message.Message):
    __slots__ = ("statistic", "estimator", "p_value", "permutations", "kernel", "approximation")
    STATISTIC_FIELD_NUMBER: _ClassVar[int]
    ESTIMATOR_FIELD_NUMBER: _ClassVar[int]
    P_VALUE_FIELD_NUMBER: _ClassVar[int]
    PERMUTATIONS_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_FIELD_NUMBER: _ClassVar[int]
    statistic: float
    estimator: str
    p_value: float
    permutations: int
    kernel: _sampler_pb2.Kernel
    approximation: _sampler_pb2.Approximation
    def __init__(self, statistic: _Optional[float] = ..., estimator: _Optional[str] = ..., p_value: _Optional[float] = ..., permutations: _Optional[int] = ..., kernel: _Optional[_Union[_sampler_pb2.Kernel, _Mapping]] = ..., approximation: _Optional[_Union[_sampler_pb2.Approximation, _Mapping]] = ...) -> None: ...

class InspectSamplerRequest(_message.Message):
    __slots__ = ("dataset", "spec", "batches", "report_progress")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    REPORT_PROGRESS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    spec: _sampler_pb2.SamplerSpec
    batches: int
    report_progress: bool
    def __init__(self, dataset: _Optional[str] = ..., spec: _Optional[_Union[_sampler_pb2.SamplerSpec, _Mapping]] = ..., batches: _Optional[int] = ..., report_progress: bool = ...) -> None: ...

class InspectSamplerResponse(_message.Message):
    __slots__ = ("summary", "marginals", "stage", "fraction")
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    MARGINALS_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    summary: SamplerSummary
    marginals: _containers.RepeatedScalarFieldContainer[float]
    stage: str
    fraction: float
    def __init__(self, summary: _Optional[_Union[SamplerSummary, _Mapping]] = ..., marginals: _Optional[_Iterable[float]] = ..., stage: _Optional[str] = ..., fraction: _Optional[float] = ...) -> None: ...

class SamplerSummary(_message.Message):
    __slots__ = ("plan", "class_shares", "pair_correlation", "mean_mmd", "uniform_mean_mmd", "mean_filled", "mean_nearest_distance", "uniform_mean_nearest_distance")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    CLASS_SHARES_FIELD_NUMBER: _ClassVar[int]
    PAIR_CORRELATION_FIELD_NUMBER: _ClassVar[int]
    MEAN_MMD_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_MEAN_MMD_FIELD_NUMBER: _ClassVar[int]
    MEAN_FILLED_FIELD_NUMBER: _ClassVar[int]
    MEAN_NEAREST_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_MEAN_NEAREST_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    plan: _sampler_pb2.Plan
    class_shares: _containers.RepeatedCompositeFieldContainer[ClassShare]
    pair_correlation: _containers.RepeatedCompositeFieldContainer[PairCorrelationBin]
    mean_mmd: float
    uniform_mean_mmd: float
    mean_filled: float
    mean_nearest_distance: float
    uniform_mean_nearest_distance: float
    def __init__(self, plan: _Optional[_Union[_sampler_pb2.Plan, _Mapping]] = ..., class_shares: _Optional[_Iterable[_Union[ClassShare, _Mapping]]] = ..., pair_correlation: _Optional[_Iterable[_Union[PairCorrelationBin, _Mapping]]] = ..., mean_mmd: _Optional[float] = ..., uniform_mean_mmd: _Optional[float] = ..., mean_filled: _Optional[float] = ..., mean_nearest_distance: _Optional[float] = ..., uniform_mean_nearest_distance: _Optional[float] = ...) -> None: ...

class ClassShare(_message.Message):
    __slots__ = ("label", "dataset_share", "batch_share")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    DATASET_SHARE_FIELD_NUMBER: _ClassVar[int]
    BATCH_SHARE_FIELD_NUMBER: _ClassVar[int]
    label: str
    dataset_share: float
    batch_share: float
    def __init__(self, label: _Optional[str] = ..., dataset_share: _Optional[float] = ..., batch_share: _Optional[float] = ...) -> None: ...

class PairCorrelationBin(_message.Message):
    __slots__ = ("lower_distance", "upper_distance", "correlation")
    LOWER_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    UPPER_DISTANCE_FIELD_NUMBER: _ClassVar[int]
    CORRELATION_FIELD_NUMBER: _ClassVar[int]
    lower_distance: float
    upper_distance: float
    correlation: float
    def __init__(self, lower_distance: _Optional[float] = ..., upper_distance: _Optional[float] = ..., correlation: _Optional[float] = ...) -> None: ...
