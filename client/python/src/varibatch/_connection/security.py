"""TLS credentials and bearer tokens, from keywords or the environment."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Union

import grpc

from varibatch._errors import InvalidArgumentError

StrPath = Union[str, "os.PathLike[str]"]


class Security:
    """Holds paths and not credentials, so that it pickles and renewed files are picked up."""

    def __init__(
        self,
        tls: bool | None,
        tls_ca: StrPath | None,
        tls_cert: StrPath | None,
        tls_key: StrPath | None,
        token: str | None,
        token_file: StrPath | None,
    ) -> None:
        self._ca = tls_ca or os.environ.get("VARIBATCH_TLS_CA")
        self._cert = tls_cert or os.environ.get("VARIBATCH_TLS_CERT")
        self._key = tls_key or os.environ.get("VARIBATCH_TLS_KEY")
        if tls is None:
            switch = os.environ.get("VARIBATCH_TLS", "").lower()
            tls = switch not in ("", "0", "false", "no", "off") or bool(self._ca or self._cert)
        self._tls = tls
        if bool(self._cert) != bool(self._key):
            raise InvalidArgumentError("tls_cert and tls_key go together; give both or neither")
        if token is None and token_file is None:
            token = os.environ.get("VARIBATCH_TOKEN")
            token_file = os.environ.get("VARIBATCH_TOKEN_FILE")
        self._token = token
        self._token_file = token_file

    def credentials(self) -> grpc.ChannelCredentials | None:
        if not self._tls:
            return None
        return grpc.ssl_channel_credentials(
            _read("tls_ca", self._ca), _read("tls_key", self._key), _read("tls_cert", self._cert)
        )

    def metadata(self) -> tuple[tuple[str, str], ...]:
        stored = _read("token_file", self._token_file)
        if stored is None and not self._token:
            return ()
        token = (stored or b"").decode("utf-8-sig", "replace").strip() or self._token or ""
        if not (token and token.isascii() and token.isprintable()):
            raise InvalidArgumentError("a token must be one line of printable ASCII")
        return (("authorization", f"Bearer {token}"),)


def _read(option: str, path: StrPath | None) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {option}: {error}") from None
