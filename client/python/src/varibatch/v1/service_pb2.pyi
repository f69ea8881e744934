from varibatch.v1 import curriculum_pb2 as _curriculum_pb2
from varibatch.v1 import dataset_pb2 as _dataset_pb2
from varibatch.v1 import sampler_pb2 as _sampler_pb2
from varibatch.v1 import selection_pb2 as _selection_pb2
from varibatch.v1 import signals_pb2 as _signals_pb2
from varibatch.v1 import statistics_pb2 as _statistics_pb2
from varibatch.v1 import target_pb2 as _target_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StreamBatchesRequest(_message.Message):
    __slots__ = ("dataset", "spec", "start_step", "count", "rank", "world_size", "plan_id", "allow_plan_change", "report_mmd", "report_progress")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_STEP_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PLAN_CHANGE_FIELD_NUMBER: _ClassVar[int]
    REPORT_MMD_FIELD_NUMBER: _ClassVar[int]
    REPORT_PROGRESS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    spec: _sampler_pb2.SamplerSpec
    start_step: int
    count: int
    rank: int
    world_size: int
    plan_id: str
    allow_plan_change: bool
    report_mmd: bool
    report_progress: bool
    def __init__(self, dataset: _Optional[str] = ..., spec: _Optional[_Union[_sampler_pb2.SamplerSpec, _Mapping]] = ..., start_step: _Optional[int] = ..., count: _Optional[int] = ..., rank: _Optional[int] = ..., world_size: _Optional[int] = ..., plan_id: _Optional[str] = ..., allow_plan_change: bool = ..., report_mmd: bool = ..., report_progress: bool = ...) -> None: ...

class StreamBatchesResponse(_message.Message):
    __slots__ = ("plan", "batches", "progress")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    plan: _sampler_pb2.Plan
    batches: _containers.RepeatedCompositeFieldContainer[Batch]
    progress: Progress
    def __init__(self, plan: _Optional[_Union[_sampler_pb2.Plan, _Mapping]] = ..., batches: _Optional[_Iterable[_Union[Batch, _Mapping]]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("step", "indices", "weights", "filled", "mmd", "parts")
    STEP_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    FILLED_FIELD_NUMBER: _ClassVar[int]
    MMD_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    step: int
    indices: _containers.RepeatedScalarFieldContainer[int]
    weights: _containers.RepeatedScalarFieldContainer[float]
    filled: int
    mmd: float
    parts: _containers.RepeatedCompositeFieldContainer[Batch]
    def __init__(self, step: _Optional[int] = ..., indices: _Optional[_Iterable[int]] = ..., weights: _Optional[_Iterable[float]] = ..., filled: _Optional[int] = ..., mmd: _Optional[float] = ..., parts: _Optional[_Iterable[_Union[Batch, _Mapping]]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("stage", "fraction")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    stage: str
    fraction: float
    def __init__(self, stage: _Optional[str] = ..., fraction: _Optional[float] = ...) -> None: ...
