"""The client: one method for each RPC."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable, Literal, TypeVar, overload

import grpc
import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike, NDArray

from varibatch import _results as results
from varibatch._arrays import Matrix, to_rows
from varibatch._connection.reader import Reader
from varibatch._connection.replicas import Connection, EndedEarly, Replica
from varibatch._connection.security import Security, StrPath, setting
from varibatch._datasets.upload import DatasetMessages, SignalsMessages, upload
from varibatch._errors import InvalidArgumentError
from varibatch._rows import list_rows
from varibatch._selection import Selection, read_selection
from varibatch._spec import (
    KernelOptions,
    SamplerOptions,
    build,
    make_kernel,
    make_spec,
    make_target,
)
from varibatch._streams.stream import BatchStream
from varibatch._streams.target import TargetSender
from varibatch.v1 import dataset_pb2, selection_pb2, service_pb2, signals_pb2, statistics_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Request = TypeVar("_Request", bound=Message)
_Result = TypeVar("_Result")


class Client:
    """Talks to a Varibatch server. Threads may share it, and it can be pickled.

    Args:
        server: "HOST:PORT", or several replicas as a list or separated by commas.
            Default: $VARIBATCH_SERVER, else 127.0.0.1:50051.
        retry_timeout: Seconds to go on waiting and reconnecting while no server answers.
        tls: Encrypt the connection. `tls_ca` and `tls_cert` imply it.
        tls_ca: A PEM file of the authorities to trust, in place of the public ones.
        tls_cert, tls_key: PEM files that identify this client, for mutual TLS.
        token, token_file: A bearer token, or a file that holds one.
        trusted_network: Send the token to another machine even without TLS.

    The TLS and token arguments default to VARIBATCH_TLS, VARIBATCH_TLS_CA and so on.
    """

    def __init__(
        self,
        server: str | Sequence[str] | None = None,
        *,
        retry_timeout: float = 60.0,
        tls: bool | None = None,
        tls_ca: StrPath | None = None,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
        token: str | None = None,
        token_file: StrPath | None = None,
        trusted_network: bool | None = None,
    ) -> None:
        if server is None:
            server = setting("server", None) or "127.0.0.1:50051"
        listed = server.split(",") if isinstance(server, str) else server
        addresses = [address.strip() for address in listed]
        if not addresses or any(not each or each.startswith(_URLS) for each in addresses):
            raise InvalidArgumentError(f"server is {server!r}; give HOST:PORT[,HOST:PORT...]")
        if not retry_timeout > 0:
            raise InvalidArgumentError(f"retry_timeout is {retry_timeout}; it must be above 0")
        security = Security(tls, tls_ca, tls_cert, tls_key, token, token_file, trusted_network)
        replicas = [Replica(address, security) for address in addresses]
        self._connection = Connection(replicas, retry_timeout)

    @property
    def server(self) -> str:
        """The replicas' addresses, separated by commas."""
        return ",".join(replica.address for replica in self._connection.replicas)

    def batches(
        self,
        dataset: str,
        batch_size: int,
        *,
        start: int = 0,
        count: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        mmd: bool = False,
        plan_id: str | None = None,
        allow_plan_change: bool = False,
        progress: bool | None = None,
        **options: Unpack[SamplerOptions],
    ) -> BatchStream:
        """Streams batches. Returns once the server has prepared the plan.

        Args:
            batch_size: The global size. Each rank gets batch_size / world_size rows of it.
            start, count: The first step and the number of steps. `count=None` never ends.
            mmd: Report each batch's MMD to the target.
            plan_id: The `plan.plan_id` of the run that this resumes. Other data or other options
                raise PlanChangedError, unless `allow_plan_change`.
            progress: Show a bar while the plan is prepared. Default: on a terminal.
            options: `method`, `seed`, `rows`, `mix`, `length`, `weights`...: see SamplerOptions.
        """
        request = build(
            service_pb2.StreamBatchesRequest,
            dataset=dataset,
            spec=make_spec(batch_size, options, self._row_counter(dataset)),
            start_step=start,
            count=count,
            rank=rank,
            world_size=world_size,
            plan_id=plan_id,
            allow_plan_change=allow_plan_change,
            report_mmd=mmd,
            report_progress=True,  # So that a long preparation is not taken for a stall.
        )
        target = TargetSender(self._connection, dataset, options.get("target"))
        return BatchStream(self._connection, request, target, progress)

    def plan(
        self,
        dataset: str,
        batch_size: int,
        *,
        world_size: int = 1,
        **options: Unpack[SamplerOptions],
    ) -> results.Plan:
        """Prepares a specification and returns it resolved, without drawing batches.

        Of the plan, only `micro_batches` depends on `world_size`.
        """
        with self.batches(dataset, batch_size, count=0, world_size=world_size, **options) as stream:
            return stream.plan

    @overload
    def select(
        self,
        dataset: str,
        count: int,
        *,
        given: ArrayLike | None = None,
        nearest: Literal[False] = False,
        progress: bool | None = None,
        **options: Unpack[SamplerOptions],
    ) -> NDArray[np.int64]: ...

    @overload
    def select(
        self,
        dataset: str,
        count: int,
        *,
        given: ArrayLike | None = None,
        nearest: Literal[True],
        progress: bool | None = None,
        **options: Unpack[SamplerOptions],
    ) -> Selection: ...

    def select(
        self,
        dataset: str,
        count: int,
        *,
        given: ArrayLike | None = None,
        nearest: bool = False,
        progress: bool | None = None,
        **options: Unpack[SamplerOptions],
    ) -> NDArray[np.int64] | Selection:
        """Chooses `count` rows greedily, and returns them in the order chosen.

        Args:
            given: Rows that you already have, as indices or a boolean mask. The choice goes on from
                them and leaves them out.
            nearest: Return a Selection, which also says what each chosen row stands for.
            progress: Show a bar. Default: on a terminal.
            options: `method` is "coverage" (the default), "herding", "sbq" or "dpp_map". `rows`,
                `distinct`, `seed` and those of the kernel and the target also apply.
        """
        count_rows = self._row_counter(dataset)
        request = build(
            selection_pb2.SelectRowsRequest,
            dataset=dataset,
            spec=make_spec(count, options, count_rows, default_method="coverage"),
            given=None if given is None else list_rows(given, "given", count_rows),
        )

        def attempt(replica: Replica, sent: selection_pb2.SelectRowsRequest) -> Selection:
            whole = selection_pb2.StreamSelectionRequest(selection=sent, nearest=nearest)
            return read_selection(replica, whole, self._connection.patience, progress)

        selection = self._call_with_target(dataset, options.get("target"), request, attempt)
        return selection if nearest else selection.rows

    def upload(
        self,
        name: str,
        features: Any,
        labels: Any = None,
        *,
        attributes: Any = None,
        columns: str | Sequence[str | int] = (),
        label_column: str | int | None = None,
        keep_missing: bool = False,
        append: bool = False,
        progress: bool | None = None,
    ) -> results.DatasetInfo:
        """Stores a dataset on every replica, replacing any of that name.

        Args:
            features: An array, memory map or tensor of real numbers with one row for each example.
                Further dimensions are flattened. It is sent as float32, a block at a time.
                A `scipy.sparse` matrix is sent as it is, sparse. None for no features.
                Also a table (pandas, Polars, Arrow or a Hugging Face dataset), or one of its
                columns of arrays.
            labels: A class for each row, as integers or text.
            attributes: Columns by name, in a dict or a data frame. Each has a whole number, a real
                number or text for every row. If `features` is a table, it may be a list of names.
            columns, label_column: If `features` is a table, the names of its features and labels.
                By default the features are its one column of vectors, or else its columns of
                numbers that are no ids, row numbers or labels.
            keep_missing: Keep labels and attributes that look missing (None, "NA", or -1 beside
                0, 1, 2) as values like any other. By default they are refused.
            append: Add these rows after the dataset's own, which are not sent again. They need the
                same columns and attributes.
            progress: Show a bar. Default: on a terminal or in a notebook.
        """
        messages = DatasetMessages(
            name,
            features,
            labels,
            attributes,
            columns=_column_list(columns),
            label_column=None if label_column is None else str(label_column),
            keep_missing=keep_missing,
        )
        if append:
            before = self.describe(name)
            messages.append_to(before.content_id, before.rows)
        reply = upload(
            self._connection, "UploadDataset", messages, dataset_pb2.UploadDatasetResponse, progress
        )
        return results.to_dataset_info(reply.dataset)

    def load(
        self,
        name: str,
        features: StrPath,
        labels: StrPath | None = None,
        *,
        label_column: str | int | None = None,
        columns: str | Sequence[str | int] = (),
        drop_columns: str | Sequence[str | int] = (),
        standardize: bool = False,
        header: bool | None = None,
        skip_lines: int | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        attributes: str | Sequence[str | int] = (),
        no_features: bool = False,
        keep_missing: bool = False,
    ) -> results.DatasetInfo:
        """Has every replica read a dataset from files under its --data-root.

        The keywords are the server's flags of the same names, and None means "detect it".
        """
        request = build(
            dataset_pb2.LoadDatasetRequest,
            name=name,
            features=os.fspath(features),
            labels=labels and os.fspath(labels),
            label_column=None if label_column is None else str(label_column),
            columns=_column_list(columns),
            drop_columns=_column_list(drop_columns),
            standardize=standardize,
            header=header,
            skip_lines=skip_lines,
            delimiter=delimiter,
            decimal=decimal,
            attributes=_column_list(attributes),
            no_features=no_features,
            keep_missing=keep_missing,
        )
        replies = [
            single.call("LoadDataset", request, dataset_pb2.LoadDatasetResponse, computes=True)
            for single in self._connection.each()
        ]
        return results.to_dataset_info(replies[-1].dataset)

    def upload_signals(
        self, dataset: str, signals: Any, *, kind: str = "gradient", progress: bool | None = None
    ) -> str:
        """Stores a signal for each row, and returns the id for `signals=`.

        `kind` is "gradient", of the row's loss at a model's outputs, or for neighbors "embedding".
        """
        messages = SignalsMessages(dataset, signals, kind)
        response = signals_pb2.UploadSignalsResponse
        return upload(self._connection, "UploadSignals", messages, response, progress).signals

    def datasets(self) -> list[results.DatasetInfo]:
        """Lists the datasets, in order of name."""
        found: list[results.DatasetInfo] = []
        request = dataset_pb2.ListDatasetsRequest()
        while True:
            page = self._connection.call("ListDatasets", request, dataset_pb2.ListDatasetsResponse)
            found += map(results.to_dataset_info, page.datasets)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def describe(self, name: str) -> results.DatasetInfo:
        """Describes a dataset and its classes."""
        request = build(dataset_pb2.DescribeDatasetRequest, name=name)
        reply = self._connection.call(
            "DescribeDataset", request, dataset_pb2.DescribeDatasetResponse
        )
        return results.to_dataset_info(reply.dataset)

    def delete(self, name: str) -> None:
        """Removes a dataset from every replica. Streams that have begun run on."""
        request = build(dataset_pb2.DeleteDatasetRequest, name=name)
        for single in self._connection.each():
            single.call("DeleteDataset", request, dataset_pb2.DeleteDatasetResponse, computes=True)

    def inspect(
        self,
        dataset: str,
        batch_size: int,
        *,
        batches: int | None = None,
        **options: Unpack[SamplerOptions],
    ) -> results.Inspection:
        """Measures marginals, class shares, and over `batches` batches pair correlation and MMD."""
        request = build(
            statistics_pb2.InspectSamplerRequest,
            dataset=dataset,
            spec=make_spec(batch_size, options, self._row_counter(dataset)),
            batches=batches,
        )
        response = statistics_pb2.InspectSamplerResponse

        def attempt(replica: Replica, sent: statistics_pb2.InspectSamplerRequest) -> list[Any]:
            call = replica.start("unary_stream", "InspectSampler", sent, response)
            replies = Reader(call).rest(self._connection.patience, replica.start_check)
            marginals = sum(len(reply.marginals) for reply in replies)
            if not replies or marginals < replies[0].summary.plan.rows:
                raise EndedEarly
            return replies

        replies = self._call_with_target(dataset, options.get("target"), request, attempt)
        return results.to_inspection(replies)

    def mean_embedding(
        self,
        dataset: str,
        *,
        rows: ArrayLike | None = None,
        points: Any = None,
        target: str | ArrayLike | None = None,
        target_by: str | None = None,
        flat_bandwidth: float | None = None,
        **kernel: Unpack[KernelOptions],
    ) -> results.MeanEmbedding:
        """Evaluates the target's kernel mean embedding at rows of the dataset, or at points."""
        request = build(
            statistics_pb2.EvaluateMeanEmbeddingRequest,
            dataset=dataset,
            kernel=make_kernel(kernel),
            target=make_target(target, target_by, flat_bandwidth),
            rows=None if rows is None else to_rows(rows, "rows"),
        )
        if points is not None:
            # The protocol carries no shape, so the server could take a wrong one for other points.
            matrix, columns = Matrix(points, "points"), self.describe(dataset).columns
            if matrix.columns != columns:
                raise InvalidArgumentError(
                    f"points have {matrix.columns} columns but the dataset has {columns}; "
                    "give one point in each row"
                )
            request.points = b"".join(matrix.chunks())
        response = statistics_pb2.EvaluateMeanEmbeddingResponse
        reply = self._call_with_target(
            dataset,
            target,
            request,
            lambda replica, sent: replica.call(
                "EvaluateMeanEmbedding", sent, response, self._connection.patience
            ),
        )
        return results.to_mean_embedding(reply)

    def test_mmd(
        self,
        first: str,
        second: str | None = None,
        *,
        first_rows: ArrayLike | None = None,
        second_rows: ArrayLike | None = None,
        permutations: int | None = None,
        seed: int = 0,
        **kernel: Unpack[KernelOptions],
    ) -> results.TestResult:
        """Tests whether two datasets, or two sets of rows of `first`, share a distribution."""
        if second is None and (first_rows is None or second_rows is None):
            raise InvalidArgumentError("give a second dataset, or both first_rows and second_rows")
        request = build(
            statistics_pb2.TestMmdRequest,
            first=_row_set(first, first_rows, "first_rows"),
            second=_row_set(second or first, second_rows, "second_rows"),
            kernel=make_kernel(kernel),
            permutations=permutations,
            seed=seed,
        )
        response = statistics_pb2.TestMmdResponse
        reply = self._connection.call("TestMmd", request, response, computes=True)
        return results.to_test_result(reply.result)

    def test_hsic(
        self,
        dataset: str,
        other: str | None = None,
        *,
        other_kernel: KernelOptions | None = None,
        permutations: int | None = None,
        seed: int = 0,
        **kernel: Unpack[KernelOptions],
    ) -> results.TestResult:
        """Tests whether features are independent of their labels, or of `other` row by row."""
        request = build(
            statistics_pb2.TestHsicRequest,
            dataset=dataset,
            other_dataset=other,
            kernel=make_kernel(kernel),
            other_kernel=make_kernel(other_kernel) if other_kernel else None,
            permutations=permutations,
            seed=seed,
        )
        response = statistics_pb2.TestHsicResponse
        reply = self._connection.call("TestHsic", request, response, computes=True)
        return results.to_test_result(reply.result)

    def health(self) -> bool:
        """Whether some replica is serving now. It does not wait for one to start."""
        for replica in self._connection.replicas:
            try:
                if replica.is_serving(self._connection.patience):
                    return True
            except grpc.RpcError:
                continue
        return False

    def close(self) -> None:
        """Closes the connections. Using the client again reopens them."""
        for replica in self._connection.replicas:
            replica.close()

    def _call_with_target(
        self,
        dataset: str,
        target: Any,
        request: _Request,
        call: Callable[[Replica, _Request], _Result],
    ) -> _Result:
        sender = TargetSender(self._connection, dataset, target)
        return self._connection.retry(
            lambda replica: sender.send(replica, request, lambda sent: call(replica, sent))
        )

    def _row_counter(self, dataset: str) -> Callable[[], int]:
        return lambda: self.describe(dataset).rows

    def _first_replica(self) -> Client:
        first = copy.copy(self)
        first._connection = self._connection.each()[0]
        return first

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.server!r})"


_URLS = ("http://", "https://", "grpc://")


def _row_set(dataset: str, rows: ArrayLike | None, what: str) -> statistics_pb2.RowSet:
    return build(
        statistics_pb2.RowSet, dataset=dataset, rows=None if rows is None else to_rows(rows, what)
    )


def _column_list(columns: str | Sequence[str | int]) -> list[str]:
    return [columns] if isinstance(columns, str) else [str(column) for column in columns]
