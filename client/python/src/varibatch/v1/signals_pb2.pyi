from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SignalKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SIGNAL_KIND_UNSPECIFIED: _ClassVar[SignalKind]
    SIGNAL_KIND_GRADIENT: _ClassVar[SignalKind]
    SIGNAL_KIND_EMBEDDING: _ClassVar[SignalKind]
SIGNAL_KIND_UNSPECIFIED: SignalKind
SIGNAL_KIND_GRADIENT: SignalKind
SIGNAL_KIND_EMBEDDING: SignalKind

class UploadSignalsRequest(_message.Message):
    __slots__ = ("header", "values")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    header: SignalsHeader
    values: bytes
    def __init__(self, header: _Optional[_Union[SignalsHeader, _Mapping]] = ..., values: _Optional[bytes] = ...) -> None: ...

class SignalsHeader(_message.Message):
    __slots__ = ("dataset", "rows", "columns", "kind")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    rows: int
    columns: int
    kind: SignalKind
    def __init__(self, dataset: _Optional[str] = ..., rows: _Optional[int] = ..., columns: _Optional[int] = ..., kind: _Optional[_Union[SignalKind, str]] = ...) -> None: ...

class UploadSignalsResponse(_message.Message):
    __slots__ = ("signals",)
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    signals: str
    def __init__(self, signals: _Optional[str] = ...) -> None: ...

class FeedbackRound(_message.Message):
    __slots__ = ("dataset", "job", "epoch", "base_signals")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    BASE_SIGNALS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    job: str
    epoch: int
    base_signals: str
    def __init__(self, dataset: _Optional[str] = ..., job: _Optional[str] = ..., epoch: _Optional[int] = ..., base_signals: _Optional[str] = ...) -> None: ...

class ReportSignalsRequest(_message.Message):
    __slots__ = ("round", "columns", "rows", "steps", "values", "kind", "kept")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    round: FeedbackRound
    columns: int
    rows: _containers.RepeatedScalarFieldContainer[int]
    steps: _containers.RepeatedScalarFieldContainer[int]
    values: bytes
    kind: SignalKind
    kept: bytes
    def __init__(self, round: _Optional[_Union[FeedbackRound, _Mapping]] = ..., columns: _Optional[int] = ..., rows: _Optional[_Iterable[int]] = ..., steps: _Optional[_Iterable[int]] = ..., values: _Optional[bytes] = ..., kind: _Optional[_Union[SignalKind, str]] = ..., kept: _Optional[bytes] = ...) -> None: ...

class ReportSignalsResponse(_message.Message):
    __slots__ = ("already_sealed", "accepted_rows")
    ALREADY_SEALED_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_ROWS_FIELD_NUMBER: _ClassVar[int]
    already_sealed: bool
    accepted_rows: int
    def __init__(self, already_sealed: bool = ..., accepted_rows: _Optional[int] = ...) -> None: ...

class SealSignalsRequest(_message.Message):
    __slots__ = ("round", "rank", "world_size", "timeout_seconds", "accepted_rows")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_ROWS_FIELD_NUMBER: _ClassVar[int]
    round: FeedbackRound
    rank: int
    world_size: int
    timeout_seconds: float
    accepted_rows: int
    def __init__(self, round: _Optional[_Union[FeedbackRound, _Mapping]] = ..., rank: _Optional[int] = ..., world_size: _Optional[int] = ..., timeout_seconds: _Optional[float] = ..., accepted_rows: _Optional[int] = ...) -> None: ...

class SealSignalsResponse(_message.Message):
    __slots__ = ("signals", "reported_rows", "timed_out", "lost_rows")
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    REPORTED_ROWS_FIELD_NUMBER: _ClassVar[int]
    TIMED_OUT_FIELD_NUMBER: _ClassVar[int]
    LOST_ROWS_FIELD_NUMBER: _ClassVar[int]
    signals: str
    reported_rows: int
    timed_out: bool
    lost_rows: int
    def __init__(self, signals: _Optional[str] = ..., reported_rows: _Optional[int] = ..., timed_out: bool = ..., lost_rows: _Optional[int] = ...) -> None: ...

class ReadSignalsRequest(_message.Message):
    __slots__ = ("round", "base")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    round: FeedbackRound
    base: bool
    def __init__(self, round: _Optional[_Union[FeedbackRound, _Mapping]] = ..., base: bool = ...) -> None: ...

class ReadSignalsResponse(_message.Message):
    __slots__ = ("report", "sealed")
    REPORT_FIELD_NUMBER: _ClassVar[int]
    SEALED_FIELD_NUMBER: _ClassVar[int]
    report: ReportSignalsRequest
    sealed: bool
    def __init__(self, report: _Optional[_Union[ReportSignalsRequest, _Mapping]] = ..., sealed: bool = ...) -> None: ...
