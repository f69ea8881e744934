from varibatch.v1 import sampler_pb2 as _sampler_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SelectRowsRequest(_message.Message):
    __slots__ = ("dataset", "spec", "given")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    GIVEN_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    spec: _sampler_pb2.SamplerSpec
    given: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dataset: _Optional[str] = ..., spec: _Optional[_Union[_sampler_pb2.SamplerSpec, _Mapping]] = ..., given: _Optional[_Iterable[int]] = ...) -> None: ...

class SelectRowsResponse(_message.Message):
    __slots__ = ("rows", "filled", "approximation")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    FILLED_FIELD_NUMBER: _ClassVar[int]
    APPROXIMATION_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    filled: int
    approximation: _sampler_pb2.Approximation
    def __init__(self, rows: _Optional[_Iterable[int]] = ..., filled: _Optional[int] = ..., approximation: _Optional[_Union[_sampler_pb2.Approximation, _Mapping]] = ...) -> None: ...

class StreamSelectionRequest(_message.Message):
    __slots__ = ("selection", "nearest")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    selection: SelectRowsRequest
    nearest: bool
    def __init__(self, selection: _Optional[_Union[SelectRowsRequest, _Mapping]] = ..., nearest: bool = ...) -> None: ...

class StreamSelectionResponse(_message.Message):
    __slots__ = ("stage", "fraction", "selection", "nearest_count", "nearest")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    NEAREST_COUNT_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    stage: str
    fraction: float
    selection: SelectRowsResponse
    nearest_count: int
    nearest: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, stage: _Optional[str] = ..., fraction: _Optional[float] = ..., selection: _Optional[_Union[SelectRowsResponse, _Mapping]] = ..., nearest_count: _Optional[int] = ..., nearest: _Optional[_Iterable[int]] = ...) -> None: ...
