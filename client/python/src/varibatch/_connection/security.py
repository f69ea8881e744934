"""TLS credentials and bearer tokens, from keywords or the environment."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Union

import grpc

from varibatch._errors import InvalidArgumentError

StrPath = Union[str, "os.PathLike[str]"]
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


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
        trusted_network: bool | None,
    ) -> None:
        self._ca = setting("tls_ca", tls_ca)
        self._cert = setting("tls_cert", tls_cert)
        self._key = setting("tls_key", tls_key)
        self._tls = _is_on("tls") or bool(self._ca or self._cert) if tls is None else tls
        self._is_trusted = _is_on("trusted_network") if trusted_network is None else trusted_network
        if bool(self._cert) != bool(self._key):
            raise InvalidArgumentError("tls_cert and tls_key go together; give both or neither")
        if token is None and token_file is None:
            token, token_file = os.environ.get("VARIBATCH_TOKEN"), setting("token_file", None)
        self._token = token
        self._token_file = token_file and setting("token_file", token_file)

    def require_privacy(self, address: str) -> None:
        """For an address on another machine."""
        if (self._token or self._token_file) and not (self._tls or self._is_trusted):
            raise InvalidArgumentError(
                f"the token would go to {address} unencrypted; use TLS, or if nobody can listen "
                "in, give trusted_network=True or set VARIBATCH_TRUSTED_NETWORK=1"
            )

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


def setting(name: str, given: StrPath | None) -> str | None:
    """A keyword, or else its variable. An empty one is what a script's unset variable gives."""
    variable = f"VARIBATCH_{name.upper()}"
    value = os.environ.get(variable) if given is None else os.fspath(given)
    if value == "":
        raise InvalidArgumentError(
            f"{variable if given is None else name} is empty; give a value, or leave it out"
        )
    return value


def _is_on(name: str) -> bool:
    value = (setting(name, None) or "0").lower()
    if value not in (*_ON, *_OFF):
        raise InvalidArgumentError(f"VARIBATCH_{name.upper()} is {value!r}; set it to 1 or 0")
    return value in _ON


def _read(option: str, path: StrPath | None) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {option}: {error}") from None
