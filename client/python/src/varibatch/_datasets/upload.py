"""Sends a dataset or signals in chunks."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, TypeVar

from google.protobuf.message import Message

from varibatch._arrays import Matrix, invalid_data
from varibatch._connection.liveness import ends_within, wait_until
from varibatch._connection.replicas import Connection, Replica
from varibatch._datasets.attributes import AttributeColumn
from varibatch._datasets.feature_columns import choose_features, find, list_names
from varibatch._datasets.labels import encode_labels
from varibatch._datasets.sparse import SparseMatrix, is_sparse
from varibatch._datasets.tables import Column, ColumnMatrix, as_column, columns_of
from varibatch._progress import ProgressBar
from varibatch._spec import build, to_signal_kind
from varibatch.v1 import dataset_pb2 as pb
from varibatch.v1 import signals_pb2

_Response = TypeVar("_Response", bound=Message)

# Both keep a message near 1 MiB at worst.
_LABELS_PER_CHUNK = 100_000
_NAMES_PER_CHUNK = 5_000


class DatasetMessages:
    """An upload's messages, each with the share that is then sent. Can be iterated again."""

    def __init__(
        self,
        name: str,
        features: Any,
        labels: Any,
        attributes: Any = None,
        *,
        columns: Sequence[str] = (),
        label_column: str | None = None,
        keep_missing: bool = False,
    ) -> None:
        table = columns_of(features)
        if label_column is not None and labels is not None:
            raise invalid_data("labels and label_column are both given; leave one out")
        if table is None and (columns or label_column is not None):
            raise invalid_data("columns and label_column are for a table; give features one")
        if table is not None and label_column is not None:
            labels = find(table, label_column, "label_column")
        named = _named_attributes(attributes, table)
        self._matrix: Matrix | SparseMatrix | ColumnMatrix | None = None
        if table is not None:
            self._matrix = ColumnMatrix(_features_among(table, columns, labels, named))
        elif is_sparse(features):
            self._matrix = SparseMatrix(features)
        elif features is not None:
            column = as_column(features)
            self._matrix = ColumnMatrix([column]) if column else Matrix(features, "features")
        self._attributes = [AttributeColumn(*each) for each in named]
        rows = self._count_rows(labels)
        self._labels = None if labels is None else encode_labels(labels, rows)
        self._header = build(
            pb.UploadHeader,
            name=name,
            rows=rows,
            columns=0 if self._matrix is None else self._matrix.columns,
            has_labels=labels is not None,
            keep_missing=keep_missing,
            sparse_entries=self._matrix.entries if isinstance(self._matrix, SparseMatrix) else None,
            attributes=[each.header for each in self._attributes],
        )

    def append_to(self, content_id: str, rows: int) -> None:
        self._header.append_to.content_id, self._header.append_to.rows = content_id, rows

    def _count_rows(self, labels: Any) -> int:
        if self._matrix is not None:
            rows = self._matrix.rows
        elif self._attributes:
            rows = self._attributes[0].rows
        elif isinstance(labels, Sized) and getattr(labels, "ndim", 1) > 0:
            rows = len(labels)
        else:
            raise invalid_data("features are None; give features, labels or attributes")
        for each in self._attributes:
            if each.rows != rows:
                raise invalid_data(
                    f"the attribute {each.header.name!r} has {each.rows} values for {rows} rows; "
                    "give one value for each row"
                )
        return rows

    def __iter__(self) -> Iterator[tuple[Message, float]]:
        yield pb.UploadDatasetRequest(header=self._header), 0.0
        for done, attribute in enumerate(self._attributes):
            share = done / len(self._attributes) if self._matrix is None else 0.0
            for chunk in attribute.chunks():
                yield pb.UploadDatasetRequest(chunk=pb.UploadChunk(attributes=[chunk])), share
        if self._labels is not None:
            integers, names = self._labels
            for at in range(0, len(names), _NAMES_PER_CHUNK):
                yield _chunk(label_names=names[at : at + _NAMES_PER_CHUNK]), 0.0
            for at in range(0, len(integers), _LABELS_PER_CHUNK):
                yield _chunk(labels=integers[at : at + _LABELS_PER_CHUNK].tolist()), 0.0
        if self._matrix is None:
            return
        if isinstance(self._matrix, SparseMatrix):
            yield from ((_chunk(**fields), share) for fields, share in self._matrix.chunks())
            return
        sent = 0
        for features in self._matrix.chunks():
            sent += len(features)
            request = pb.UploadDatasetRequest()
            request.chunk.features = features  # A constructor would copy them at each level.
            yield request, sent / (4 * self._matrix.rows * self._matrix.columns)


def _named_attributes(attributes: Any, table: list[Column] | None) -> list[tuple[Any, Any]]:
    if attributes is None:
        return []
    if hasattr(attributes, "items"):
        return list(attributes.items())
    if (own := columns_of(attributes)) is not None:
        return [(column.name, column) for column in own]
    if table is None or not isinstance(attributes, (str, list, tuple)):
        raise invalid_data("attributes must map each name to its values; give a dict")
    names = [attributes] if isinstance(attributes, str) else attributes
    return [(str(name), find(table, name, "attributes")) for name in names]


def _features_among(
    table: list[Column], names: Sequence[str], labels: Any, attributes: list[tuple[Any, Any]]
) -> list[Column]:
    if names:
        return [find(table, name, "columns") for name in names]
    given = [(getattr(labels, "name", getattr(labels, "column_name", None)), labels), *attributes]
    rest = [
        column
        for column in table
        if not any(str(name) == column.name and column.begins_as(values) for name, values in given)
    ]
    features, passed_over = choose_features(rest, labelled=labels is not None)
    if passed_over:
        warnings.warn(
            f"left out of the features as ids, row numbers or labels: {list_names(passed_over)}. "
            "To choose for yourself, give columns=",
            stacklevel=4,
        )
    return features


def _chunk(**fields: Any) -> pb.UploadDatasetRequest:
    return pb.UploadDatasetRequest(chunk=build(pb.UploadChunk, **fields))


class SignalsMessages:
    """The same for a snapshot of signals."""

    def __init__(self, dataset: str, signals: Any, kind: str) -> None:
        self._kind = to_signal_kind(kind)
        self._dataset = dataset
        self._matrix = Matrix(signals, "signals")

    def __iter__(self) -> Iterator[tuple[Message, float]]:
        rows, columns = self._matrix.rows, self._matrix.columns
        header = build(
            signals_pb2.SignalsHeader,
            dataset=self._dataset,
            rows=rows,
            columns=columns,
            kind=self._kind,
        )
        yield signals_pb2.UploadSignalsRequest(header=header), 0.0
        sent = 0
        for values in self._matrix.chunks():
            sent += len(values)
            yield signals_pb2.UploadSignalsRequest(values=values), sent / (4 * rows * columns)


class _Feed:
    """Hands messages to gRPC's sending thread, which would swallow an exception."""

    def __init__(self, messages: Iterable[tuple[Message, float]]) -> None:
        self._messages = messages
        self.share = 0.0
        self.failure: Exception | None = None

    def __iter__(self) -> Iterator[Message]:
        try:
            for message, share in self._messages:
                self.share = share
                yield message
        except Exception as error:
            # The upload ends short of what its header announced, so the server drops it.
            self.failure = error


def upload(
    connection: Connection,
    rpc: str,
    messages: Iterable[tuple[Message, float]],
    response: type[_Response],
    progress: bool | None,
) -> _Response:
    """Uploads to every replica, since a stream may move to any of them."""

    def attempt(replica: Replica) -> _Response:
        return upload_once(replica, rpc, messages, response, connection.timeout, bar)

    with ProgressBar(progress) as bar:
        bar.update("uploading", 0)
        return [single.retry(attempt) for single in connection.each()][-1]


def upload_once(
    replica: Replica,
    rpc: str,
    messages: Iterable[tuple[Message, float]],
    response: type[_Response],
    patience: float,
    bar: ProgressBar | None = None,
) -> _Response:
    feed = _Feed(messages)
    future = replica.start("stream_unary", rpc, iter(feed), response)

    def ends(seconds: float) -> bool:
        if bar is not None:
            bar.update("uploading", feed.share)
        return ends_within(future, seconds)

    try:
        wait_until(ends, patience, replica.start_check)
    finally:
        future.cancel()
    if feed.failure:
        raise feed.failure
    reply: _Response = future.result()
    return reply
