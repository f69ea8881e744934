"""Everybody at once, with too little memory, on a server that is killed at random moments."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.robustness.soak import ROWS, Administrator, Reporter, Trainer, Visitor
from tests.support.data import clusters
from tests.support.protocol import Metrics
from tests.support.waiting import eventually


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_every_batch_is_right_and_no_acknowledged_write_is_lost(start_server, tmp_path, kills):
    flags = "--state-dir", tmp_path, "--threads", 3, "--max-memory", "44MiB", *Metrics.FLAGS
    server, quiet = start_server(*flags), start_server()
    for each in server, quiet:
        each.client().upload("steady", *clusters((ROWS - 2000, 1500, 500)))
    administrator, visitors = Administrator(0), [Visitor(1), Visitor(2), Visitor(3)]
    checked = [
        Trainer(method="herded_epochs", pool=8, rank=1, world_size=2),
        Trainer(method="poisson_disk", weights="unbiased", marginal_draws=20_000),
        Reporter(),
        *visitors,
    ]
    users = [administrator, *checked]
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
                server.start()
                metric = Metrics(server)
            # Show that the trainers do resume, and are not merely reading what they had buffered.
            eventually(lambda: metric("batches_sent_total", method="poisson_disk") > 1000)
            marks = [user.done for user in users]
            eventually(lambda: all_have_got_past(marks))
            if kills > 100:  # On a slow machine, memory may not run out between two kills.
                eventually(lambda: administrator.refused and any(v.refused for v in visitors), 240)
        finally:
            over.set()
    for run in runs:
        run.result()
    print([(type(user).__name__, user.done, getattr(user, "refused", 0)) for user in users])

    server.kill()
    server.start()
    administrator.compare_with(server.client())
    assert not list(tmp_path.rglob("*.vbpartial"))
    assert len(list(tmp_path.rglob("*.vbdata"))) == len(server.client().datasets())
    for user in checked:
        user.check(quiet)
