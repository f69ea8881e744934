"""Tokens, TLS and mutual TLS."""

import grpc
import pytest

import varibatch
from tests.support.certificates import Authority
from tests.support.data import draw, gaussian
from tests.support.protocol import SERVICE, connect, refused
from varibatch.v1 import service_pb2

READER = "reader-0123456789abcdef"
ADMIN = "admin-0123456789abcdef"
TRAINER = "trainer-0123456789abcdef"
WRITES = {"UploadDataset", "LoadDataset", "DeleteDataset"}
FEEDBACK = {"UploadSignals", "ReportSignals", "SealSignals"}


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    text = f"# Roles\n\nreader {READER}  # dashboards\ntrainer {TRAINER}\n  admin\t{ADMIN} \n"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    return path


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def tls_flags(authority):
    cert, key = authority.issue("server")
    return "--server-cert", cert, "--server-key", key


def test_every_rpc_needs_a_token_of_its_role(start_server, tokens):
    server = start_server("--access-tokens", tokens)
    rpcs = service_pb2.DESCRIPTOR.services_by_name["VaribatchService"].methods_by_name
    assert set(rpcs) > WRITES | FEEDBACK
    with connect(server) as channel:

        def call(rpc, authorization):
            metadata = [("authorization", authorization)] if authorization else []
            list(channel.stream_stream(SERVICE + rpc)(iter([b""]), metadata=metadata))

        for rpc in rpcs:
            for wrong in None, "Bearer", f"Bearer {ADMIN[:-1]}", f"Bearer {ADMIN}0", ADMIN:
                with refused("UNAUTHENTICATED", "UNAUTHENTICATED", "token"):
                    call(rpc, wrong)
            least = 2 if rpc in WRITES else 1 if rpc in FEEDBACK else 0
            for role, token in enumerate([READER, TRAINER, ADMIN]):
                if role < least:
                    with refused("PERMISSION_DENIED", "PERMISSION_DENIED", "role"):
                        call(rpc, f"Bearer {token}")
                elif rpc != "ListDatasets":  # An empty request gets past the door, and no further.
                    with refused("INVALID_ARGUMENT", "INVALID_REQUEST"):
                        call(rpc, f"bearer {token}")
    server.client(token=ADMIN).upload("data", gaussian(20, 2))
    for token in READER, ADMIN:
        assert len(draw(server.client(token=token), "data", 5, 3)) == 3
    assert server.client().health()
    assert "0123456789" not in server.log


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# none\n", "holds no token"),
        (f"{ADMIN}\n", "line 1 must be"),
        (f"\nowner {ADMIN}\n", "line 2 must be"),
        ("admin short\n", "at least 16"),
    ],
)
def test_a_bad_token_file_ends_the_server(failed_start, tokens, text, message):
    tokens.write_text(text)
    said = failed_start("--access-tokens", tokens)
    assert message in said
    assert ADMIN not in said


def assert_turned_away(client):
    with pytest.raises(varibatch.Error) as caught:
        client.datasets()
    assert caught.value.reason == grpc.StatusCode.UNAVAILABLE.name


def test_tls(start_server, features_file, authority, tls_flags, tokens, tmp_path):
    server = start_server("--dataset", features_file, "--access-tokens", tokens, *tls_flags)
    assert len(draw(server.client(tls_ca=authority.cert, token=READER), "points", 5, 3)) == 3
    impatient = {"token": READER, "retry_timeout": 0.3}
    assert_turned_away(server.client(**impatient))
    assert_turned_away(server.client(tls_ca=Authority(tmp_path / "other").cert, **impatient))


def test_mutual_tls(start_server, features_file, authority, tls_flags, tmp_path):
    server = start_server("--dataset", features_file, "--client-ca", authority.cert, *tls_flags)

    def client(cert, key, **options):
        return server.client(tls_ca=authority.cert, tls_cert=cert, tls_key=key, **options)

    assert len(draw(client(*authority.issue("trainer")), "points", 5, 3)) == 3
    assert_turned_away(client(None, None, retry_timeout=0.3))
    stranger = Authority(tmp_path / "other").issue("stranger")
    assert_turned_away(client(*stranger, retry_timeout=0.3))


def test_files_that_could_not_serve_tls_are_named(failed_start, authority, tls_flags):
    _, cert, _, key = tls_flags
    _, other_key = authority.issue("other")
    assert "is not the key of" in failed_start("--server-cert", cert, "--server-key", other_key)
    assert "holds no certificate" in failed_start("--server-cert", key, "--server-key", cert)
    assert "holds no certificate" in failed_start(*tls_flags, "--client-ca", key)
