"""Tokens, TLS and mutual TLS."""

import shutil
import time

import grpc
import numpy as np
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
            least = 2 if rpc == "LoadDataset" else 1 if rpc in WRITES | FEEDBACK else 0
            for role, token in enumerate([READER, TRAINER, ADMIN]):
                if role < least:
                    with refused("PERMISSION_DENIED", "PERMISSION_DENIED", "role"):
                        call(rpc, f"Bearer {token}")
                elif rpc != "ListDatasets":  # An empty request gets past the door, and no further.
                    with refused("INVALID_ARGUMENT", "INVALID_REQUEST"):
                        call(rpc, f"bearer {token}")
    server.client(token=ADMIN).upload("data", gaussian(20, 2))
    assert is_denied(server.client(token=TRAINER).upload, "data", gaussian(20, 2))
    assert is_denied(server.client(token=TRAINER).delete, "data")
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
    tokens.write_text(f"reader short\nreader {READER}")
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


def admits(server, **credentials):
    try:
        server.client(**credentials).datasets()
    except varibatch.AccessError:
        return False
    return True


@pytest.mark.parametrize("left", ["", f"# admin {ADMIN}", f"a bad line\nreader {READER}", None])
def test_a_withdrawal_takes_effect_whatever_is_left(start_server, tokens, left):
    server = start_server("--access-tokens", tokens)
    assert admits(server, token=ADMIN)
    tokens.unlink() if left is None else tokens.write_text(left)
    eventually(lambda: not admits(server, token=ADMIN))
    assert not admits(server, token="")
    assert admits(server, token=READER) == (READER in (left or ""))


@pytest.mark.parametrize("rpc", ["SelectRows", "StreamBatches", "InspectSampler", "UploadDataset"])
def test_a_stranger_s_request_is_not_taken_in(start_server, tokens, rpc):
    server = start_server("--access-tokens", tokens)
    before = server.memory("VmHWM")
    with connect(server) as channel, refused("UNAUTHENTICATED", "UNAUTHENTICATED"):
        list(channel.stream_stream(SERVICE + rpc)(iter([bytes(100 << 20)])))
    assert server.memory("VmHWM") - before < 50 << 20


def test_a_limited_token_loads_only_its_own_files(start_server, tokens, tmp_path):
    for team in "red", "blue":
        (tmp_path / team).mkdir()
        np.save(tmp_path / team / "x.npy", gaussian(20, 2))
    (tmp_path / "red/link.npy").symlink_to(tmp_path / "blue/x.npy")
    tokens.write_text(f"admin {ADMIN} red/*")
    client = start_server("--access-tokens", tokens, "--data-root", tmp_path).client(token=ADMIN)
    assert client.load("red/x", "red/x.npy").rows == 20
    for path in "blue/x.npy", "red/../blue/x.npy", "red/link.npy", "blue", ".":
        assert is_denied(client.load, "red/x", path), path


def test_own_names_are_their_token_s_alone(start_server, tokens):
    server = start_server("--access-tokens", tokens)
    trainer, admin = server.client(token=TRAINER), server.client(token=ADMIN)
    assert trainer.upload("~own/x", gaussian(20, 2)).name == "~own/x"
    assert admin.datasets() == []
    with pytest.raises(varibatch.NotFoundError):
        admin.delete("~own/x")
    admin.upload("~own/x", gaussian(30, 2))
    assert [(each.name, each.rows) for each in trainer.datasets()] == [("~own/x", 20)]
    assert is_denied(server.client(token=READER).upload, "~own/x", gaussian(20, 2))


def test_own_datasets_expire_unless_a_stream_uses_them(start_server, tmp_path):
    client = start_server("--job-idle-seconds", 1, "--state-dir", tmp_path).client()
    for rows, name in enumerate(["~own/used", "kept", "~own/idle"], 5000):
        client.upload(name, gaussian(rows, 2))
    with client.batches("~own/used", 1000, method="uniform") as stream:
        next(stream)
        eventually(lambda: len(client.datasets()) < 3)
        time.sleep(1)
        assert [each.name for each in client.datasets()] == ["kept", "~own/used"]
    eventually(lambda: len(list(tmp_path.rglob("*.vbdata"))) == 1)


def test_a_default_token_is_made_once_and_required(start_server, tmp_path, tokens):
    file = tmp_path / "token"
    server = start_server("--default-token", file)
    token = file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    assert token not in server.log
    server.kill()
    server.start()
    assert admits(server, token=token)
    assert not admits(server, token="")
    assert not admits(start_server("--default-token", file, "--access-tokens", tokens), token=token)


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
    with pytest.raises(varibatch.AccessError, match="no longer trusts"):
        connected.datasets()
    assert_turned_away(client(old, new, retry_timeout=0.3))
    assert_turned_away(client(new, old, retry_timeout=0.3))


def test_files_that_could_not_serve_tls_are_named(failed_start, authority, tls_flags):
    _, cert, _, key = tls_flags
    _, other_key = authority.issue("other")
    assert "is not the key of" in failed_start("--server-cert", cert, "--server-key", other_key)
    assert "holds no certificate" in failed_start("--server-cert", key, "--server-key", cert)
    assert "holds no certificate" in failed_start(*tls_flags, "--client-ca", key)
