"""What the server is told of a trainer's dataset."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Callable, TypeVar

from varibatch._client import Client
from varibatch._datasets.upload import DatasetMessages
from varibatch._errors import Error, NotFoundError

_Result = TypeVar("_Result")
_SECONDS_BETWEEN_TOUCHES = 20.0


@dataclasses.dataclass
class Upload:
    """A dataset, and the sampler's options, which name its attributes."""

    features: Any
    labels: Any
    attributes: dict[str, Any]
    options: dict[str, Any]
    keep_missing: bool
    prefix: str = "~own/"
    """Under the usual one, the dataset is its token's own, and expires."""

    @functools.cached_property
    def name(self) -> str:
        """By content, so jobs that share a server neither replace each other's data nor copy it."""
        digest = hashlib.sha256()
        for message, _ in DatasetMessages(
            "", self.features, self.labels, self.attributes, keep_missing=self.keep_missing
        ):
            digest.update(message.SerializeToString())
        return f"{self.prefix}trainer-{digest.hexdigest()[:24]}"

    @contextlib.contextmanager
    def kept_alive(self, client: Client) -> Iterator[None]:
        """The job may make no call for a long time, as while it evaluates."""
        ended, name = threading.Event(), self.name

        def touch() -> None:
            while not ended.wait(_SECONDS_BETWEEN_TOUCHES):
                with contextlib.suppress(Error):
                    client.describe(name)

        threading.Thread(target=touch, name="varibatch-upload", daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def retrying(self, client: Client, request: Callable[[], _Result]) -> _Result:
        """Uploads the data if the server lacks it: at first, after a restart, or once expired."""
        try:
            return request()
        except NotFoundError as error:
            if error.reason != "DATASET_NOT_FOUND":
                raise
        client.upload(
            self.name,
            self.features,
            self.labels,
            attributes=self.attributes,
            keep_missing=self.keep_missing,
        )
        return request()


def to_ids(values: Sequence[Any], *, by_name: bool) -> tuple[list[Any], list[str]]:
    """Numbers in place of texts, and the text of each number. Other values stay as they are.

    Unless `by_name`, texts are numbered as they come, so appending rows changes no earlier id.
    """
    if not any(issubclass(kind, (str, bytes)) for kind in set(map(type, values))):
        return list(values), []
    texts = ["" if value is None else str(value) for value in values]
    in_order = sorted(set(texts)) if by_name else list(dict.fromkeys(texts))
    numbers = {text: number for number, text in enumerate(in_order)}
    if "" in numbers:  # It stays empty, so that the server's rule for missing values sees it.
        return [text and f"{numbers[text]:012}" for text in texts], in_order
    return [numbers[text] for text in texts], in_order
