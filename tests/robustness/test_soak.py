"""Everybody at once, with too little memory, on a server that is killed at random moments."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.robustness.soak import (
    ROWS,
    TOKEN,
    Administrator,
    Gatekeeper,
    Learner,
    Reporter,
    Trainer,
    Visitor,
)
from tests.support.data import clusters, gaussian
from tests.support.protocol import Metrics
from tests.support.waiting import eventually


def least_memory_within(server, seconds):
    """Uploads come and go, so only the floor would show a leak."""
    return min(time.sleep(0.1) or server.memory("RssAnon") for _ in range(10 * seconds))


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_every_batch_is_right_and_no_acknowledged_write_is_lost(start_server, tmp_path, kills):
    file, tokens, state = tmp_path / "filed.npy", tmp_path / "tokens", tmp_path / "state"
    np.save(file, gaussian(ROWS, 8))
    gatekeeper = Gatekeeper(tokens)
    flags = "--state-dir", state, "--threads", 3, "--max-memory", "44MiB", *Metrics.FLAGS
    server = start_server("--dataset", file, "--access-tokens", tokens, *flags)
    quiet = start_server("--dataset", file)
    for each in server, quiet:
        each.client(token=TOKEN).upload("steady", *clusters((ROWS - 2000, 1500, 500)))
    administrator, visitors = Administrator(0), [Visitor(1), Visitor(2), Visitor(3)]
    checked = [
        Trainer(method="herded_epochs", pool=8, rank=1, world_size=2),
        Trainer(method="poisson_disk", weights="unbiased", marginal_draws=20_000),
        Trainer("filed", method="neighbors"),
        Reporter(),
        Learner(),
        *visitors,
    ]
    users = [administrator, gatekeeper, *checked]
    over = threading.Event()
    moments = random.Random(0)

    def all_have_got_past(marks):
        for ended in filter(lambda run: run.done(), runs):
            ended.result()
        return all(user.done > mark for user, mark in zip(users, marks, strict=True))

    with ThreadPoolExecutor(len(users)) as threads:
        runs = [threads.submit(user.run, server, over) for user in users]
        try:
            eventually(lambda: all_have_got_past([0] * len(users)))
            for _ in range(kills):
                time.sleep(moments.uniform(0, 0.8))
                server.kill()
                np.save(file, gaussian(ROWS, 8))
                server.start()
                np.save(file, gaussian(moments.choice([1, ROWS]), 8, seed=1))
                metric = Metrics(server)
            # Show that the trainers do resume, and are not merely reading what they had buffered.
            eventually(lambda: metric("batches_sent_total", method="poisson_disk") > 1000)
            marks = [user.done for user in users]
            eventually(lambda: all_have_got_past(marks))
            if kills > 100:  # On a slow machine, memory may not run out between two kills.
                eventually(lambda: administrator.refused and any(v.refused for v in visitors), 240)
                first, _, last = (least_memory_within(server, 40) for _ in range(3))
                assert last < first + (16 << 20)
        finally:
            over.set()
    for run in runs:
        run.result()
    print([(type(user).__name__, user.done, getattr(user, "refused", 0)) for user in users])

    server.kill()
    server.start()
    client = server.client(token=TOKEN)
    administrator.compare_with(client)
    assert not list(state.rglob("*.vbpartial"))
    assert len(list(state.rglob("*.vbdata"))) == len(client.datasets()) - 1
    for user in checked:
        user.check(quiet)
