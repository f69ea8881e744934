"""What a live job has reported is kept whatever other jobs do, or else the job is told."""

import time

import numpy as np
import pytest

import varibatch
from tests.support.data import draw, gaussian
from tests.support.protocol import Metrics

ROWS = 1000
ALL = np.arange(ROWS)


@pytest.fixture(params=["memory", "disk"])
def serve(request, start_server, tmp_path):
    def start(*flags):
        server = start_server(*flags, *(["--state-dir", tmp_path] * (request.param == "disk")))
        server.client().upload("data", gaussian(ROWS, 4))
        return server

    return start


def report(job, seed, rows=ALL):
    job.report(0, rows, gaussian(ROWS, 3, seed)[rows])
    job.flush()


@pytest.mark.parametrize("limit", [("--max-snapshots", 2), ("--max-signals-size", "160KiB")])
def test_a_newcomer_is_refused_and_running_jobs_go_on(serve, limit, caplog):
    client = serve(*limit).client()
    waiting, busy, late = (varibatch.Feedback(client, "data") for _ in range(3))
    report(waiting, 0)
    base = waiting.seal()
    report(waiting, 1, ALL[:500])
    for seed in range(2, 20):
        report(busy, seed)
        busy.seal()
    report(late, 0)
    assert (waiting.refused, busy.refused, late.refused) == (0, 0, 1)
    assert "no room for this job's signals" in caplog.text
    assert len(draw(client, "data", 10, 1, signals=base)) == 1
    expected = np.concatenate([gaussian(ROWS, 3, 1)[:500], gaussian(ROWS, 3, 0)[500:]])
    assert waiting.seal() == client.upload_signals("data", expected)
    assert waiting.lost_rows == 0


def test_a_job_that_was_silent_for_too_long_gives_way_and_is_told(serve, caplog):
    client = serve("--max-snapshots", 2, "--job-idle-seconds", 1).client()
    sleeper, other = varibatch.Feedback(client, "data"), varibatch.Feedback(client, "data")
    report(sleeper, 0)
    time.sleep(1.1)
    report(other, 1)
    other.seal()
    report(other, 2)
    assert other.refused == 0
    other.seal()
    assert (sleeper.seal(), sleeper.lost_rows) == (None, ROWS)
    assert f"lost the signals of {ROWS} reported rows" in caplog.text


def test_reports_that_a_restart_or_damage_has_taken_are_counted(serve, tmp_path):
    server = serve()
    job = varibatch.Feedback(server.client(), "data")
    report(job, 0, ALL[:300])
    server.kill()
    for journal in tmp_path.glob("rounds/*"):
        journal.write_bytes(journal.read_bytes()[:-1000])
    server.start()
    server.client().upload("data", gaussian(ROWS, 4))
    report(job, 0, ALL[300:])
    job.seal()
    assert job.lost_rows == 300
    for _ in range(5):  # So many that the server merges them.
        report(job, 1)
    job.seal()
    assert job.lost_rows == 300


def test_a_lone_job_that_could_not_fit_is_refused_at_its_first_report(serve, caplog):
    job = varibatch.Feedback(
        serve("--max-signals-size", "150KiB").client(), "data", kind="embedding"
    )
    job.report(0, ALL[:10], gaussian(10, 64))
    job.flush()
    assert job.refused == 1
    assert "raise --max-signals-size" in caplog.text


def test_past_rounds_are_freed(start_server):
    server, rows = start_server(*Metrics.FLAGS), 50_000
    client, metric, used = server.client(), Metrics(server), []
    client.upload("data", None, attributes={"row": np.arange(rows)})
    job = varibatch.Feedback(client, "data")
    job.report(0, np.arange(rows), gaussian(rows, 2))
    for seed in range(40):
        job.report(seed, np.arange(64), gaussian(64, 2, seed))
        draw(client, "data", 64, 1, focus=True, signals=job.seal())
        used.append(metric("memory_used_bytes"))
    assert min(used[35:]) - min(used[20:25]) < 20 * rows
