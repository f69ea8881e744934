"""The C++ client through outages, replicas, TLS and tokens."""

import contextlib
import json
import select

import pytest

from tests.support.certificates import Authority
from tests.support.cli import PROGRAM, assert_refused, cli_at, lines, save, start
from tests.support.data import draw, gaussian
from tests.support.server import run

FEATURES = gaussian(1000, 4)


@pytest.fixture
def serve(start_server, tmp_path):
    def with_data(*flags, name="rows", features=FEATURES):
        [path] = save(tmp_path, **{name: features})
        return start_server("--dataset", path, "--name", "rows", *flags)

    return with_data


@contextlib.contextmanager
def endless(*servers):
    addresses = ",".join(server.address for server in servers)
    flags = ("-k500", "--method=uniform", "--forever", f"--server={addresses}")
    with start("sample", "rows", *flags) as process:
        assert process.stderr.readline().startswith("plan: ")
        yield process


def assert_undisturbed(printed, server):
    assert [line["step"] for line in printed] == list(range(len(printed)))
    with server.client() as client:
        expected = draw(client, "rows", 500, len(printed), method="uniform")
    assert [line["indices"] for line in printed] == expected.tolist()


def read_on_after(process, outage):
    """Batches from before `outage` until well after the client has run into it."""
    printed = [json.loads(process.stdout.readline())]
    outage()
    # The client reports the outage only once it has handed out all that it had received.
    while not select.select([process.stderr], [], [], 0)[0]:
        printed.append(json.loads(process.stdout.readline()))
    assert "retrying" in process.stderr.readline()
    return printed + [json.loads(process.stdout.readline()) for _ in range(200)]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_stream_resumes_after_a_restart(serve, end):
    server = serve("--drain-seconds", 1)
    with endless(server) as process:
        printed = read_on_after(process, lambda: (getattr(server, end)(), server.start()))
    assert_undisturbed(printed, server)


def test_a_stream_moves_to_a_replica(serve):
    first, second = serve(), serve(name="copy")
    with endless(first, second) as process:
        printed = read_on_after(process, first.kill)
    assert_undisturbed(printed, second)


def test_a_replica_with_other_data_is_refused(serve):
    first, second = serve(), serve(name="other", features=FEATURES + 1)
    with endless(first, second) as process:
        process.stdout.readline()
        first.kill()
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "[PLAN_CHANGED]" in errors


def test_changes_reach_every_replica(start_server, tmp_path):
    [path] = save(tmp_path, rows=FEATURES)
    servers = [start_server("--data-root", tmp_path) for _ in range(2)]
    both = {"VARIBATCH_SERVER": ",".join(server.address for server in servers)}

    def names():
        return [[info["name"] for info in lines(cli_at(s, "datasets", "--json"))] for s in servers]

    run(PROGRAM, "upload", "sent", path, env=both)
    run(PROGRAM, "load", "read", "rows.npy", env=both)
    assert names() == [["read", "sent"]] * 2
    cli_at(servers[0], "datasets", "delete", "sent")
    run(PROGRAM, "datasets", "delete", "sent", env=both)
    assert names() == [["read"]] * 2


def test_a_server_that_stays_away_is_reported(serve):
    server = serve()
    assert cli_at(server, "health").stdout == f"{server.address} SERVING\n"
    server.stop()
    assert_refused(cli_at(server, "health", check=False), "not serving")
    result = cli_at(server, "datasets", "--retry-timeout", 0.3, check=False)
    assert_refused(result, f"varibatch: {server.address} is unavailable")


def test_mutual_tls_and_tokens(serve, tmp_path):
    authority = Authority(tmp_path / "tls")
    server_cert, server_key = authority.issue("server")
    cert, key = authority.issue("client")
    reader = "reader-0123456789abcdef"
    (tmp_path / "tokens").write_text(f"reader {reader}\n")
    (tmp_path / "token").write_text(f"{reader}\r\n")
    server = serve(
        *("--server-cert", server_cert, "--server-key", server_key),
        *("--client-ca", authority.cert, "--access-tokens", tmp_path / "tokens"),
    )
    trust = ("--tls-ca", authority.cert)
    mutual = (*trust, "--tls-cert", cert, "--tls-key", key)
    token = ("--token-file", tmp_path / "token")

    def sample(*flags, **variables):
        command = ("sample", "rows", "-k", 4, "--retry-timeout", 0, *flags)
        return cli_at(server, *command, env=variables, check=False)

    assert len(lines(sample(*mutual, *token))) == 1
    assert len(lines(sample(*mutual, VARIBATCH_TOKEN=reader))) == 1
    assert_refused(sample(*token), "unavailable")
    assert_refused(sample(*trust, *token), "unavailable")
    assert_refused(sample(*trust, "--tls-cert", cert), "its key")
    assert_refused(sample(*mutual), "[UNAUTHENTICATED]")
    assert_refused(sample(*mutual, VARIBATCH_TOKEN="two\nlines"), "the token alone")
    deletion = cli_at(server, "datasets", "delete", "rows", *mutual, *token, check=False)
    assert_refused(deletion, "[PERMISSION_DENIED]")
