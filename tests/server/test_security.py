"""Tokens, TLS and mutual TLS."""

import shutil

import grpc
import pytest

import varibatch
from tests.support.certificates import Authority
from tests.support.data import draw, gaussian
from tests.support.protocol import SERVICE, connect, events, refused
from tests.support.waiting import eventually
from varibatch.v1 import service_pb2

READER = "reader-0123456789abcdef"
ADMIN = "admin-0123456789abcdef"
TRAINER = "trainer-0123456789abcdef"
WRITES = {"UploadDataset", "LoadDataset", "DeleteDataset"}
FEEDBACK = {"UploadSignals", "ReportSignals", "SealSignals", "ReadSignals"}
FEEDBACK |= {"OpenCurriculum", "DrawPrompts", "ReportRewards", "EstimatePrompts", "CloseCurriculum"}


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


def is_denied(call, *arguments):
    try:
        call(*arguments)
    except varibatch.Error as error:
        return error.reason == "PERMISSION_DENIED" and "token" in str(error)
    return False


def test_a_token_can_be_limited_to_some_datasets(start_server, tokens):
    tokens.write_text(
        f"admin {ADMIN}\nadmin {TRAINER} red/* trial-?  # own\nreader {TRAINER} common\n"
    )
    server = start_server("--access-tokens", tokens)
    everything, team = server.client(token=ADMIN), server.client(token=TRAINER)
    features = gaussian(20, 2)
    for name in "red/é", "trial-1", "common", "blue/red/x", "trial-10":
        everything.upload(name, features)
    assert [info.name for info in team.datasets()] == ["common", "red/é", "trial-1"]
    reads = [
        team.describe,
        lambda name: team.plan(name, 5),
        lambda name: team.select(name, 2),
        lambda name: team.inspect(name, 5, batches=1),
        team.mean_embedding,
        lambda name: team.test_mmd("common", name),
        lambda name: team.test_hsic("common", name),
    ]
    changes = [
        lambda name: team.upload_signals(name, features),
        lambda name: varibatch.Feedback(team, name).seal(),
        lambda name: team.load(name, "x.npy"),
        lambda name: team.upload(name, features),
        team.delete,
    ]
    for call in reads + changes:
        assert all(is_denied(call, name) for name in ("blue/red/x", "trial-10", "absent"))
        assert is_denied(call, "common") == (call in changes)
        assert not is_denied(call, "red/é")


def test_tokens_are_replaced_without_a_restart(start_server, features_file, tokens, tmp_path):
    server = start_server("--dataset", features_file, "--access-tokens", tokens)
    (own := tmp_path / "own").write_text(READER)
    rotated, withdrawn = (
        server.client(**token).batches("points", 500, method="uniform")
        for token in ({"token_file": own}, {"token": READER})
    )
    tokens.write_text("reader short")
    eventually(lambda: events(server, "credentials_refused"))
    assert server.client(token=READER).datasets()

    own.write_text(TRAINER)
    tokens.write_text(f"reader {TRAINER}")
    with pytest.raises(varibatch.AccessError):
        sum(1 for _ in withdrawn)
    for step, batch in enumerate(rotated):
        assert batch.step == step
        if step % 1000 == 0 and server.log.count("ACCESS_CHANGED") == 2:
            break
    assert any(batch.step > step + 20_000 for batch in rotated)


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


def test_certificates_are_replaced_without_a_restart(start_server, features_file, tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    files = [tmp_path / name for name in ("cert", "key", "ca")]

    def install(authority):
        for source, file in zip([*authority.issue("server"), authority.cert], files, strict=True):
            shutil.copy(source, file)

    def client(trusted, issuer, **options):
        cert, key = issuer.issue("trainer")
        return server.client(tls_ca=trusted.cert, tls_cert=cert, tls_key=key, **options)

    install(old)
    flags = zip(("--server-cert", "--server-key", "--client-ca"), files, strict=True)
    server = start_server("--dataset", features_file, *(f"{flag}={file}" for flag, file in flags))
    connected = client(old, old)
    assert connected.datasets()
    install(new)
    assert client(new, new).datasets()
    assert connected.datasets()
    assert_turned_away(client(old, new, retry_timeout=0.3))
    assert_turned_away(client(new, old, retry_timeout=0.3))


def test_files_that_could_not_serve_tls_are_named(failed_start, authority, tls_flags):
    _, cert, _, key = tls_flags
    _, other_key = authority.issue("other")
    assert "is not the key of" in failed_start("--server-cert", cert, "--server-key", other_key)
    assert "holds no certificate" in failed_start("--server-cert", key, "--server-key", cert)
    assert "holds no certificate" in failed_start(*tls_flags, "--client-ca", key)
