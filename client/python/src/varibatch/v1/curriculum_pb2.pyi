from varibatch.v1 import sampler_pb2 as _sampler_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PromptStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROMPT_STATUS_UNSPECIFIED: _ClassVar[PromptStatus]
    PROMPT_STATUS_NEVER_SOLVED: _ClassVar[PromptStatus]
    PROMPT_STATUS_LEARNING: _ClassVar[PromptStatus]
    PROMPT_STATUS_ALWAYS_SOLVED: _ClassVar[PromptStatus]
PROMPT_STATUS_UNSPECIFIED: PromptStatus
PROMPT_STATUS_NEVER_SOLVED: PromptStatus
PROMPT_STATUS_LEARNING: PromptStatus
PROMPT_STATUS_ALWAYS_SOLVED: PromptStatus

class CurriculumSpec(_message.Message):
    __slots__ = ("batch_size", "seed", "lag", "rows", "mix_by", "mix", "attributes")
    class MixEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    LAG_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MIX_BY_FIELD_NUMBER: _ClassVar[int]
    MIX_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    seed: int
    lag: int
    rows: _sampler_pb2.RowSubset
    mix_by: str
    mix: _containers.ScalarMap[str, float]
    attributes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, batch_size: _Optional[int] = ..., seed: _Optional[int] = ..., lag: _Optional[int] = ..., rows: _Optional[_Union[_sampler_pb2.RowSubset, _Mapping]] = ..., mix_by: _Optional[str] = ..., mix: _Optional[_Mapping[str, float]] = ..., attributes: _Optional[_Iterable[str]] = ...) -> None: ...

class StepRewards(_message.Message):
    __slots__ = ("step", "rows", "rollouts", "left_out", "means", "spreads")
    STEP_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROLLOUTS_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    MEANS_FIELD_NUMBER: _ClassVar[int]
    SPREADS_FIELD_NUMBER: _ClassVar[int]
    step: int
    rows: _containers.RepeatedScalarFieldContainer[int]
    rollouts: _containers.RepeatedScalarFieldContainer[int]
    left_out: _containers.RepeatedScalarFieldContainer[int]
    means: _containers.RepeatedScalarFieldContainer[float]
    spreads: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, step: _Optional[int] = ..., rows: _Optional[_Iterable[int]] = ..., rollouts: _Optional[_Iterable[int]] = ..., left_out: _Optional[_Iterable[int]] = ..., means: _Optional[_Iterable[float]] = ..., spreads: _Optional[_Iterable[float]] = ...) -> None: ...

class CurriculumCheckpoint(_message.Message):
    __slots__ = ("version", "plan_id", "history")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    version: int
    plan_id: str
    history: _containers.RepeatedCompositeFieldContainer[StepRewards]
    def __init__(self, version: _Optional[int] = ..., plan_id: _Optional[str] = ..., history: _Optional[_Iterable[_Union[StepRewards, _Mapping]]] = ...) -> None: ...

class OpenCurriculumRequest(_message.Message):
    __slots__ = ("header", "history")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    header: CurriculumHeader
    history: StepRewards
    def __init__(self, header: _Optional[_Union[CurriculumHeader, _Mapping]] = ..., history: _Optional[_Union[StepRewards, _Mapping]] = ...) -> None: ...

class CurriculumHeader(_message.Message):
    __slots__ = ("dataset", "spec", "job", "rank", "world_size", "member", "plan_id", "allow_plan_change")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    ALLOW_PLAN_CHANGE_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    spec: CurriculumSpec
    job: str
    rank: int
    world_size: int
    member: str
    plan_id: str
    allow_plan_change: bool
    def __init__(self, dataset: _Optional[str] = ..., spec: _Optional[_Union[CurriculumSpec, _Mapping]] = ..., job: _Optional[str] = ..., rank: _Optional[int] = ..., world_size: _Optional[int] = ..., member: _Optional[str] = ..., plan_id: _Optional[str] = ..., allow_plan_change: bool = ...) -> None: ...

class OpenCurriculumResponse(_message.Message):
    __slots__ = ("run", "plan_id", "drawable_rows")
    RUN_FIELD_NUMBER: _ClassVar[int]
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    DRAWABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    run: OpenRun
    plan_id: str
    drawable_rows: int
    def __init__(self, run: _Optional[_Union[OpenRun, _Mapping]] = ..., plan_id: _Optional[str] = ..., drawable_rows: _Optional[int] = ...) -> None: ...

class OpenRun(_message.Message):
    __slots__ = ("dataset", "id")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    id: str
    def __init__(self, dataset: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class DrawPromptsRequest(_message.Message):
    __slots__ = ("run", "step", "wait_seconds")
    RUN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    run: OpenRun
    step: int
    wait_seconds: float
    def __init__(self, run: _Optional[_Union[OpenRun, _Mapping]] = ..., step: _Optional[int] = ..., wait_seconds: _Optional[float] = ...) -> None: ...

class DrawPromptsResponse(_message.Message):
    __slots__ = ("rows",)
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, rows: _Optional[_Iterable[int]] = ...) -> None: ...

class ReportRewardsRequest(_message.Message):
    __slots__ = ("run", "step", "rows", "rollouts", "rewards", "wait_seconds")
    RUN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROLLOUTS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    run: OpenRun
    step: int
    rows: _containers.RepeatedScalarFieldContainer[int]
    rollouts: _containers.RepeatedScalarFieldContainer[int]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    wait_seconds: float
    def __init__(self, run: _Optional[_Union[OpenRun, _Mapping]] = ..., step: _Optional[int] = ..., rows: _Optional[_Iterable[int]] = ..., rollouts: _Optional[_Iterable[int]] = ..., rewards: _Optional[_Iterable[float]] = ..., wait_seconds: _Optional[float] = ...) -> None: ...

class ReportRewardsResponse(_message.Message):
    __slots__ = ("rewards", "awaited_ranks")
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    AWAITED_RANKS_FIELD_NUMBER: _ClassVar[int]
    rewards: StepRewards
    awaited_ranks: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, rewards: _Optional[_Union[StepRewards, _Mapping]] = ..., awaited_ranks: _Optional[_Iterable[int]] = ...) -> None: ...

class EstimatePromptsRequest(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: OpenRun
    def __init__(self, run: _Optional[_Union[OpenRun, _Mapping]] = ...) -> None: ...

class EstimatePromptsResponse(_message.Message):
    __slots__ = ("visits", "rewards", "spreads", "statuses")
    VISITS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    SPREADS_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    visits: _containers.RepeatedScalarFieldContainer[int]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    spreads: _containers.RepeatedScalarFieldContainer[float]
    statuses: _containers.RepeatedScalarFieldContainer[PromptStatus]
    def __init__(self, visits: _Optional[_Iterable[int]] = ..., rewards: _Optional[_Iterable[float]] = ..., spreads: _Optional[_Iterable[float]] = ..., statuses: _Optional[_Iterable[_Union[PromptStatus, str]]] = ...) -> None: ...

class CloseCurriculumRequest(_message.Message):
    __slots__ = ("run", "rank")
    RUN_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    run: OpenRun
    rank: int
    def __init__(self, run: _Optional[_Union[OpenRun, _Mapping]] = ..., rank: _Optional[int] = ...) -> None: ...

class CloseCurriculumResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
