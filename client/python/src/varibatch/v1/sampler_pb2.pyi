from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class KernelType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KERNEL_TYPE_UNSPECIFIED: _ClassVar[KernelType]
    KERNEL_TYPE_COSINE: _ClassVar[KernelType]
    KERNEL_TYPE_LINEAR: _ClassVar[KernelType]
    KERNEL_TYPE_RBF: _ClassVar[KernelType]

class Weighting(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WEIGHTING_UNSPECIFIED: _ClassVar[Weighting]
    WEIGHTING_NONE: _ClassVar[Weighting]
    WEIGHTING_UNBIASED: _ClassVar[Weighting]
    WEIGHTING_QUADRATURE: _ClassVar[Weighting]
KERNEL_TYPE_UNSPECIFIED: KernelType
KERNEL_TYPE_COSINE: KernelType
KERNEL_TYPE_LINEAR: KernelType
KERNEL_TYPE_RBF: KernelType
WEIGHTING_UNSPECIFIED: Weighting
WEIGHTING_NONE: Weighting
WEIGHTING_UNBIASED: Weighting
WEIGHTING_QUADRATURE: Weighting

class SamplerSpec(_message.Message):
    __slots__ = ("batch_size", "seed", "kernel", "target", "weights", "marginal_draws", "signals", "rows", "mix_by", "mix", "mix_unit", "mix_changes", "single_source", "history", "distinct", "distinct_across", "length", "micro_batches", "max_tokens", "align_parts", "pack", "attention_length", "uniform", "poisson_disk", "kdpp", "kdpp_coreset", "dpp_map", "herding", "sbq", "stratified", "herded_epochs", "neighbors", "coverage")
    class MixEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MARGINAL_DRAWS_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MIX_BY_FIELD_NUMBER: _ClassVar[int]
    MIX_FIELD_NUMBER: _ClassVar[int]
    MIX_UNIT_FIELD_NUMBER: _ClassVar[int]
    MIX_CHANGES_FIELD_NUMBER: _ClassVar[int]
    SINGLE_SOURCE_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    DISTINCT_FIELD_NUMBER: _ClassVar[int]
    DISTINCT_ACROSS_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    MICRO_BATCHES_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    ALIGN_PARTS_FIELD_NUMBER: _ClassVar[int]
    PACK_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_LENGTH_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    POISSON_DISK_FIELD_NUMBER: _ClassVar[int]
    KDPP_FIELD_NUMBER: _ClassVar[int]
    KDPP_CORESET_FIELD_NUMBER: _ClassVar[int]
    DPP_MAP_FIELD_NUMBER: _ClassVar[int]
    HERDING_FIELD_NUMBER: _ClassVar[int]
    SBQ_FIELD_NUMBER: _ClassVar[int]
    STRATIFIED_FIELD_NUMBER: _ClassVar[int]
    HERDED_EPOCHS_FIELD_NUMBER: _ClassVar[int]
    NEIGHBORS_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    seed: int
    kernel: Kernel
    target: Target
    weights: Weighting
    marginal_draws: int
    signals: str
    rows: RowSubset
    mix_by: str
    mix: _containers.ScalarMap[str, float]
    mix_unit: str
    mix_changes: _containers.RepeatedCompositeFieldContainer[MixChange]
    single_source: bool
    history: _containers.RepeatedCompositeFieldContainer[Segment]
    distinct: _containers.RepeatedScalarFieldContainer[str]
    distinct_across: _containers.RepeatedScalarFieldContainer[str]
    length: str
    micro_batches: int
    max_tokens: int
    align_parts: bool
    pack: bool
    attention_length: float
    uniform: Uniform
    poisson_disk: PoissonDisk
    kdpp: Kdpp
    kdpp_coreset: KdppCoreset
    dpp_map: DppMap
    herding: Herding
    sbq: Sbq
    stratified: Stratified
    herded_epochs: HerdedEpochs
    neighbors: Neighbors
    coverage: Coverage
    def __init__(self, batch_size: _Optional[int] = ..., seed: _Optional[int] = ..., kernel: _Optional[_Union[Kernel, _Mapping]] = ..., target: _Optional[_Union[Target, _Mapping]] = ..., weights: _Optional[_Union[Weighting, str]] = ..., marginal_draws: _Optional[int] = ..., signals: _Optional[str] = ..., rows: _Optional[_Union[RowSubset, _Mapping]] = ..., mix_by: _Optional[str] = ..., mix: _Optional[_Mapping[str, float]] = ..., mix_unit: _Optional[str] = ..., mix_changes: _Optional[_Iterable[_Union[MixChange, _Mapping]]] = ..., single_source: bool = ..., history: _Optional[_Iterable[_Union[Segment, _Mapping]]] = ..., distinct: _Optional[_Iterable[str]] = ..., distinct_across: _Optional[_Iterable[str]] = ..., length: _Optional[str] = ..., micro_batches: _Optional[int] = ..., max_tokens: _Optional[int] = ..., align_parts: bool = ..., pack: bool = ..., attention_length: _Optional[float] = ..., uniform: _Optional[_Union[Uniform, _Mapping]] = ..., poisson_disk: _Optional[_Union[PoissonDisk, _Mapping]] = ..., kdpp: _Optional[_Union[Kdpp, _Mapping]] = ..., kdpp_coreset: _Optional[_Union[KdppCoreset, _Mapping]] = ..., dpp_map: _Optional[_Union[DppMap, _Mapping]] = ..., herding: _Optional[_Union[Herding, _Mapping]] = ..., sbq: _Optional[_Union[Sbq, _Mapping]] = ..., stratified: _Optional[_Union[Stratified, _Mapping]] = ..., herded_epochs: _Optional[_Union[HerdedEpochs, _Mapping]] = ..., neighbors: _Optional[_Union[Neighbors, _Mapping]] = ..., coverage: _Optional[_Union[Coverage, _Mapping]] = ...) -> None: ...

class MixChange(_message.Message):
    __slots__ = ("step", "mix")
    class MixEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    STEP_FIELD_NUMBER: _ClassVar[int]
    MIX_FIELD_NUMBER: _ClassVar[int]
    step: int
    mix: _containers.ScalarMap[str, float]
    def __init__(self, step: _Optional[int] = ..., mix: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Segment(_message.Message):
    __slots__ = ("spec", "plan_id", "rows", "steps_per_epoch", "end_step", "had_signals")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_EPOCH_FIELD_NUMBER: _ClassVar[int]
    END_STEP_FIELD_NUMBER: _ClassVar[int]
    HAD_SIGNALS_FIELD_NUMBER: _ClassVar[int]
    spec: SamplerSpec
    plan_id: str
    rows: int
    steps_per_epoch: int
    end_step: int
    had_signals: bool
    def __init__(self, spec: _Optional[_Union[SamplerSpec, _Mapping]] = ..., plan_id: _Optional[str] = ..., rows: _Optional[int] = ..., steps_per_epoch: _Optional[int] = ..., end_step: _Optional[int] = ..., had_signals: bool = ...) -> None: ...

class RowSubset(_message.Message):
    __slots__ = ("indices", "mask", "mask_rows")
    INDICES_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    MASK_ROWS_FIELD_NUMBER: _ClassVar[int]
    indices: _containers.RepeatedScalarFieldContainer[int]
    mask: bytes
    mask_rows: int
    def __init__(self, indices: _Optional[_Iterable[int]] = ..., mask: _Optional[bytes] = ..., mask_rows: _Optional[int] = ...) -> None: ...

class Uniform(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PoissonDisk(_message.Message):
    __slots__ = ("radius",)
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    radius: float
    def __init__(self, radius: _Optional[float] = ...) -> None: ...

class Kdpp(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class KdppCoreset(_message.Message):
    __slots__ = ("cells",)
    CELLS_FIELD_NUMBER: _ClassVar[int]
    cells: int
    def __init__(self, cells: _Optional[int] = ...) -> None: ...

class DppMap(_message.Message):
    __slots__ = ("pool",)
    POOL_FIELD_NUMBER: _ClassVar[int]
    pool: int
    def __init__(self, pool: _Optional[int] = ...) -> None: ...

class Herding(_message.Message):
    __slots__ = ("pool",)
    POOL_FIELD_NUMBER: _ClassVar[int]
    pool: int
    def __init__(self, pool: _Optional[int] = ...) -> None: ...

class Sbq(_message.Message):
    __slots__ = ("pool",)
    POOL_FIELD_NUMBER: _ClassVar[int]
    pool: int
    def __init__(self, pool: _Optional[int] = ...) -> None: ...

class Coverage(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Stratified(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HerdedEpochs(_message.Message):
    __slots__ = ("pool", "focus")
    POOL_FIELD_NUMBER: _ClassVar[int]
    FOCUS_FIELD_NUMBER: _ClassVar[int]
    pool: int
    focus: bool
    def __init__(self, pool: _Optional[int] = ..., focus: bool = ...) -> None: ...

class Neighbors(_message.Message):
    __slots__ = ("group_size", "hard_core", "single_source")
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    HARD_CORE_FIELD_NUMBER: _ClassVar[int]
    SINGLE_SOURCE_FIELD_NUMBER: _ClassVar[int]
    group_size: int
    hard_core: int
    single_source: bool
    def __init__(self, group_size: _Optional[int] = ..., hard_core: _Optional[int] = ..., single_source: bool = ...) -> None: ...

class Kernel(_message.Message):
    __slots__ = ("type", "bandwidth", "center", "label_weight")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    BANDWIDTH_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    LABEL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    type: KernelType
    bandwidth: float
    center: bool
    label_weight: float
    def __init__(self, type: _Optional[_Union[KernelType, str]] = ..., bandwidth: _Optional[float] = ..., center: bool = ..., label_weight: _Optional[float] = ...) -> None: ...

class Target(_message.Message):
    __slots__ = ("data", "balanced", "flat", "custom")
    DATA_FIELD_NUMBER: _ClassVar[int]
    BALANCED_FIELD_NUMBER: _ClassVar[int]
    FLAT_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_FIELD_NUMBER: _ClassVar[int]
    data: DataTarget
    balanced: BalancedTarget
    flat: FlatTarget
    custom: CustomTarget
    def __init__(self, data: _Optional[_Union[DataTarget, _Mapping]] = ..., balanced: _Optional[_Union[BalancedTarget, _Mapping]] = ..., flat: _Optional[_Union[FlatTarget, _Mapping]] = ..., custom: _Optional[_Union[CustomTarget, _Mapping]] = ...) -> None: ...

class DataTarget(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class BalancedTarget(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FlatTarget(_message.Message):
    __slots__ = ("bandwidth",)
    BANDWIDTH_FIELD_NUMBER: _ClassVar[int]
    bandwidth: float
    def __init__(self, bandwidth: _Optional[float] = ...) -> None: ...

class CustomTarget(_message.Message):
    __slots__ = ("row_weights", "id", "attribute")
    ROW_WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    row_weights: _containers.RepeatedScalarFieldContainer[float]
    id: str
    attribute: str
    def __init__(self, row_weights: _Optional[_Iterable[float]] = ..., id: _Optional[str] = ..., attribute: _Optional[str] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ("plan_id", "spec", "rows", "steps_per_epoch", "content_id", "approximation", "drawable_rows", "micro_batches", "steps_per_round", "warnings", "sealing", "sources", "first_step", "epoch_offset")
    PLAN_ID_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_EPOCH_FIELD_NUMBER: _ClassVar[int]
    CONTENT_ID_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_FIELD_NUMBER: _ClassVar[int]
    DRAWABLE_ROWS_FIELD_NUMBER: _ClassVar[int]
    MICRO_BATCHES_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_ROUND_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    SEALING_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    FIRST_STEP_FIELD_NUMBER: _ClassVar[int]
    EPOCH_OFFSET_FIELD_NUMBER: _ClassVar[int]
    plan_id: str
    spec: SamplerSpec
    rows: int
    steps_per_epoch: int
    content_id: str
    approximation: Approximation
    drawable_rows: int
    micro_batches: int
    steps_per_round: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    sealing: Sealing
    sources: _containers.RepeatedCompositeFieldContainer[SourcePlan]
    first_step: int
    epoch_offset: int
    def __init__(self, plan_id: _Optional[str] = ..., spec: _Optional[_Union[SamplerSpec, _Mapping]] = ..., rows: _Optional[int] = ..., steps_per_epoch: _Optional[int] = ..., content_id: _Optional[str] = ..., approximation: _Optional[_Union[Approximation, _Mapping]] = ..., drawable_rows: _Optional[int] = ..., micro_batches: _Optional[int] = ..., steps_per_round: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ..., sealing: _Optional[_Union[Sealing, _Mapping]] = ..., sources: _Optional[_Iterable[_Union[SourcePlan, _Mapping]]] = ..., first_step: _Optional[int] = ..., epoch_offset: _Optional[int] = ...) -> None: ...

class SourcePlan(_message.Message):
    __slots__ = ("name", "rows", "shares")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    name: str
    rows: int
    shares: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., rows: _Optional[int] = ..., shares: _Optional[_Iterable[float]] = ...) -> None: ...

class Sealing(_message.Message):
    __slots__ = ("first_round", "late_steps")
    FIRST_ROUND_FIELD_NUMBER: _ClassVar[int]
    LATE_STEPS_FIELD_NUMBER: _ClassVar[int]
    first_round: int
    late_steps: int
    def __init__(self, first_round: _Optional[int] = ..., late_steps: _Optional[int] = ...) -> None: ...

class Approximation(_message.Message):
    __slots__ = ("kernel_trace_error", "marginal_error", "worst_marginal_error", "reference_rows")
    KERNEL_TRACE_ERROR_FIELD_NUMBER: _ClassVar[int]
    MARGINAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    WORST_MARGINAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_ROWS_FIELD_NUMBER: _ClassVar[int]
    kernel_trace_error: float
    marginal_error: float
    worst_marginal_error: float
    reference_rows: int
    def __init__(self, kernel_trace_error: _Optional[float] = ..., marginal_error: _Optional[float] = ..., worst_marginal_error: _Optional[float] = ..., reference_rows: _Optional[int] = ...) -> None: ...
