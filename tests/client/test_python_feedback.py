"""Signals from the Python client."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import varibatch
from tests.support.data import clusters, draw, gaussian

FEATURES, LABELS = clusters((150, 50))
SIGNALS = gaussian(200, 4, seed=3)
BATCHES = np.arange(200).reshape(10, 20)


@pytest.fixture(scope="module")
def dataset(upload):
    return upload(FEATURES, LABELS)


def report_all(feedback, signals=SIGNALS, batches=BATCHES):
    for step, rows in enumerate(batches):
        feedback.report(step, rows, signals[rows])


def test_signals_balance_the_gradients_that_they_describe(client, dataset):
    inputs = np.column_stack([FEATURES, np.ones(200)])
    gradients = (inputs[:, :, None] * SIGNALS[:, None]).reshape(200, -1)

    def error(**options):
        batches = draw(client, dataset, 20, 100, **options)
        assert len(np.unique(batches[:10])) == 200
        return np.mean((gradients[batches].mean(axis=1) - gradients.mean(axis=0)) ** 2)

    assert error(signals=client.upload_signals(dataset, SIGNALS)) < 0.5 * error()


@pytest.mark.parametrize("columns", [4, 20_000])
def test_reports_add_up_to_the_uploaded_snapshot(client, dataset, columns):
    signals, feedback = gaussian(200, columns), varibatch.Feedback(client, dataset)
    reused = np.empty((20, columns), np.float32)
    for step, rows in enumerate(BATCHES):
        reused[:] = signals[rows]
        feedback.report(step, rows, reused)
    assert feedback.seal() == client.upload_signals(dataset, signals)


def test_ranks_switch_to_the_same_snapshot(client, dataset):
    def run_rank(rank):
        feedback = varibatch.Feedback(client, dataset, job="python-ranks")
        report_all(feedback, batches=BATCHES[:, rank::4])
        return feedback.seal(rank, 4)

    with ThreadPoolExecutor(4) as ranks:
        assert set(ranks.map(run_rank, range(4))) == {client.upload_signals(dataset, SIGNALS)}


def test_a_dead_rank_does_not_hang_the_others(client, dataset, caplog):
    feedback = varibatch.Feedback(client, dataset, job="python-dead-rank")
    report_all(feedback, batches=BATCHES[:, ::2])
    signals = feedback.seal(0, 2, timeout=0.1)
    assert "some ranks did not finish" in caplog.text
    assert len(np.unique(draw(client, dataset, 20, 10, signals=signals))) == 200


@pytest.mark.parametrize(
    ("rows", "signals"),
    [([0], [[0, np.nan, 0, 0]]), ([200], np.ones((1, 4))), ([0], np.ones((1, 5)))],
    ids=["non-finite", "unknown-row", "changed-width"],
)
def test_a_bad_report_is_left_out_and_the_rest_count(client, dataset, rows, signals, caplog):
    feedback = varibatch.Feedback(client, dataset)
    report_all(feedback, batches=BATCHES[:5])
    feedback.report(77, rows, signals)
    report_all(feedback, batches=BATCHES[5:])
    assert feedback.seal() == client.upload_signals(dataset, SIGNALS)
    assert feedback.refused == 1
    assert "step 77 are left out" in caplog.text


def test_reporting_does_not_wait_for_the_server(start_server):
    server = start_server()
    client = server.client()
    client.upload("x", FEATURES)
    feedback = varibatch.Feedback(client, "x")
    server.process.send_signal(signal.SIGSTOP)
    report_all(feedback)
    server.process.send_signal(signal.SIGCONT)
    assert feedback.seal() == client.upload_signals("x", SIGNALS)
