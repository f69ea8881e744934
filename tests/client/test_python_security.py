"""The Python client's TLS and tokens."""

import pytest

import varibatch
from tests.support.certificates import Authority
from tests.support.data import draw, gaussian


def test_mutual_tls_from_keywords_or_the_environment(start_server, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    (cert, key), (own_cert, own_key) = authority.issue("server"), authority.issue("trainer")
    server = start_server("--server-cert", cert, "--server-key", key, "--client-ca", authority.cert)
    files = {"tls_ca": authority.cert, "tls_cert": own_cert, "tls_key": own_key}
    server.client(**files).upload("x", gaussian(10, 2))
    for lacking in ({}, {"tls_ca": authority.cert}):
        with pytest.raises(varibatch.UnavailableError, match="TLS"):
            server.client(retry_timeout=0.1, **lacking).datasets()
    for keyword, path in files.items():
        monkeypatch.setenv(f"VARIBATCH_{keyword.upper()}", str(path))
    assert draw(server.client(), "x", 5, 2).shape == (2, 5)


def test_tokens(start_server, tmp_path, monkeypatch):
    admin, reader = "a" * 32, "r" * 32
    (tmp_path / "tokens").write_text(f"admin {admin}\nreader {reader}\n")
    (tmp_path / "mine").write_text(f"{admin}\r\n", encoding="utf-8-sig")
    server = start_server("--access-tokens", tmp_path / "tokens")
    with pytest.raises(varibatch.AccessError, match="token"):
        server.client().datasets()
    monkeypatch.setenv("VARIBATCH_TOKEN", reader)
    server.client(token_file=tmp_path / "mine").upload("x", gaussian(10, 2))
    assert draw(server.client(), "x", 5, 2).shape == (2, 5)
    with pytest.raises(varibatch.AccessError) as refusal:
        server.client().upload("x", gaussian(1_000_000, 2))
    assert refusal.value.reason == "PERMISSION_DENIED"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token": "two\nlines"}, "one line"),
        ({"token_file": "absent"}, "cannot read token_file"),
        ({"tls_ca": "absent"}, "cannot read tls_ca"),
        ({"tls_cert": "alone"}, "go together"),
        ({"tls_ca": ""}, "tls_ca is empty"),
    ],
)
def test_unusable_credentials_are_named(server, options, message):
    with pytest.raises(varibatch.InvalidArgumentError, match=message):
        server.client(**options).datasets()


@pytest.mark.parametrize("name", ["SERVER", "TLS", "TLS_CA", "TOKEN_FILE"])
def test_an_empty_variable_is_an_error(cli, monkeypatch, name):
    monkeypatch.setenv(f"VARIBATCH_{name}", "")
    with pytest.raises(varibatch.InvalidArgumentError, match=f"{name} is empty"):
        varibatch.Client()
    assert "is empty" in cli("datasets", env={f"VARIBATCH_{name}": ""}, check=False).stderr


def test_a_token_leaves_this_machine_only_over_tls_or_with_consent():
    # A client connects at its first call, and none is made.
    elsewhere = {"server": "varibatch.invalid:50051", "token": "t" * 32}
    with pytest.raises(varibatch.InvalidArgumentError, match="unencrypted"):
        varibatch.Client(**elsewhere)
    for consent in {"tls": True}, {"trusted_network": True}:
        assert varibatch.Client(**elsewhere, **consent).server == elsewhere["server"]
