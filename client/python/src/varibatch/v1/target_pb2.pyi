from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class UploadTargetRequest(_message.Message):
    __slots__ = ("header", "weights")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    header: TargetHeader
    weights: bytes
    def __init__(self, header: _Optional[_Union[TargetHeader, _Mapping]] = ..., weights: _Optional[bytes] = ...) -> None: ...

class TargetHeader(_message.Message):
    __slots__ = ("dataset", "rows")
    DATASET_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    dataset: str
    rows: int
    def __init__(self, dataset: _Optional[str] = ..., rows: _Optional[int] = ...) -> None: ...

class UploadTargetResponse(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...
