"""uniform, k = 256, 60,000 rows, to the C++ client, against a bare gRPC stream.

The bare server writes one prebuilt message again and again: a copy of our message of median size.
"""

import statistics
import subprocess

from benchmarks.harness import Target, fashion_mnist, print_table, serving
from tests.support.server import BIN_DIR
from tests.support.server import run as run_program

PROGRAM, K, COUNT = BIN_DIR / "varibatch-stream-bench", "256", 500_000


def rate(mode, address):
    return float(run_program(PROGRAM, mode, address, "images", K, COUNT).stdout)


def run():
    with serving() as client:
        client.upload("images", fashion_mnist()[0])
        command = PROGRAM, "relay", client.server, "images", K
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as relay:
            address, packed = relay.stdout.readline().split()
            rounds = [(rate("client", client.server), rate("bare", address)) for _ in range(5)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    rows = [["Varibatch", f"{ours:,.0f}"], [f"bare, {packed} batches a message", f"{bare:,.0f}"]]
    print_table(["stream", "batches a second"], rows)
    return [Target("percent of the bare stream's rate", 100 * ours / bare, at_least=70)]
