"""focus and watch: in a plain loop, under a GradScaler, and under Trainer."""

import threading

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import varibatch
from tests.support.data import gaussian
from tests.trainers import attach_jobs
from tests.trainers.attach_jobs import TASKS, corpus, make_trainer, parameters
from tests.trainers.test_attach_matrix import labels_of
from varibatch.torch import BatchSampler, Weighted
from varibatch.transformers import attach

ROWS, K, EPOCH, ROUND = 640, 8, 80, 20


@pytest.fixture(scope="module")
def name(upload):
    return upload(gaussian(ROWS, 4))


@pytest.fixture
def reported(monkeypatch):
    """(step, row, signal) for all that is reported."""
    found, report = [], varibatch.Feedback.report

    def note(feedback, step, rows, signals):
        found.extend((step, *each) for each in zip(rows, signals, strict=True))
        report(feedback, step, rows, signals)

    monkeypatch.setattr(varibatch.Feedback, "report", note)
    return found


def signals_at(step, rows):
    """They change with the step, so a snapshot shows which reports it has."""
    return torch.from_numpy(gaussian(ROWS, 2, seed=step)[rows] ** 3)


def train(sampler, until, workers=0, states=None):
    loader, seen = DataLoader(Weighted(range(ROWS)), batch_sampler=sampler, num_workers=workers), []
    while True:
        for rows, weights in sampler.follow(loader):
            outputs = torch.zeros(len(rows), 2, dtype=torch.float64, requires_grad=True)
            sampler.watch(outputs)
            (weights * (outputs * signals_at(sampler.step - 1, rows)).sum(1)).mean().backward()
            seen.append((rows.tolist(), weights.tolist()))
            if states is not None:
                states[sampler.step] = sampler.state_dict()
            if sampler.step == until:
                return seen


def make(client, name, **options):
    return BatchSampler(client, name, global_batch_size=K, focus=True, **options)


@pytest.fixture(scope="module")
def unbroken(client, name):
    return train(make(client, name), 180)


def test_each_round_follows_the_reports_up_to_sixteen_steps_before_it(client, name, unbroken):
    assert all(weights == [1] * K for _, weights in unbroken[:EPOCH])
    for first in range(EPOCH, 180, ROUND):
        feedback = varibatch.Feedback(client, name)
        for step, (rows, _) in enumerate(unbroken[: first - 16]):
            feedback.report(step, rows, signals_at(step, rows))
        batches = client.batches(
            name, K, start=first, count=ROUND, focus=True, signals=feedback.seal()
        )
        assert [(b.indices.tolist(), b.weights.tolist()) for b in batches] == unbroken[
            first : first + ROUND
        ]


def test_without_focus_a_long_epoch_is_sealed_a_sixteenth_before_its_end(client, name):
    seen = [rows for rows, _ in train(BatchSampler(client, name, global_batch_size=4), 170)]
    feedback = varibatch.Feedback(client, name)
    for step, rows in enumerate(seen[:150]):
        feedback.report(step, rows, signals_at(step, rows))
    batches = client.batches(name, 4, start=160, count=10, signals=feedback.seal())
    assert [batch.indices.tolist() for batch in batches] == seen[160:]


@pytest.mark.filterwarnings("error:a round began")
@pytest.mark.parametrize("workers", [0, 2])
def test_a_run_that_stops_anywhere_in_a_round_goes_on_exactly(client, name, unbroken, workers):
    seen, state = [], None
    for until in 30, 64, 65, 80, 83, 84, 85, 99, 100, 101, 139, 160, 180:
        sampler = make(client, name)
        if state:
            sampler.load_state_dict(state)
        seen += train(sampler, until, workers)
        state = sampler.state_dict()
    assert seen == unbroken


def test_it_goes_on_at_another_world_size(client, name, unbroken):
    first, seen = make(client, name), {}
    train(first, 110)
    state = first.state_dict()

    def run(rank):
        sampler = make(client, name, rank=rank, world_size=2)
        sampler.load_state_dict(state)
        seen[rank] = train(sampler, 180)

    ranks = [threading.Thread(target=run, args=[rank]) for rank in range(2)]
    for action in threading.Thread.start, threading.Thread.join:
        for thread in ranks:
            action(thread)
    for rank in range(2):
        assert seen[rank] == [(rows[rank::2], weights[rank::2]) for rows, weights in unbroken[110:]]


def test_the_loop_neither_seals_nor_opens_a_round_itself(client, name, monkeypatch):
    sampler, threads = make(client, name), []
    train(sampler, 10)

    def noting(original):
        def note(*arguments, **keywords):
            threads.append(threading.current_thread())
            return original(*arguments, **keywords)

        return note

    monkeypatch.setattr(varibatch.Feedback, "seal", noting(varibatch.Feedback.seal))
    monkeypatch.setattr(varibatch.Client, "batches", noting(varibatch.Client.batches))
    train(sampler, 150)
    assert len(threads) >= 8
    assert threading.main_thread() not in threads


def test_a_long_read_ahead_is_told(client, name):
    sampler = make(client, name)
    loader = DataLoader(
        Weighted(range(ROWS)), batch_sampler=sampler, num_workers=1, prefetch_factor=19
    )

    def run():
        for rows, _ in (batch for _ in range(2) for batch in sampler.follow(loader)):
            sampler.report(signals_at(0, rows))

    with pytest.warns(UserWarning, match="at most 16 steps"):
        run()


def test_weights_that_would_not_reach_the_loss_are_an_error(client, name):
    def behind_a_wrapper(sampler):
        next(iter(sampler.follow(x for x in DataLoader(range(ROWS), batch_sampler=sampler))))

    def without_a_loader(sampler):
        for rows in sampler.follow(sampler):
            sampler.report(signals_at(0, rows))

    for loop in (
        lambda s: list(DataLoader(range(ROWS), batch_sampler=s)),
        behind_a_wrapper,
        without_a_loader,
    ):
        with pytest.raises(varibatch.InvalidArgumentError, match="do not reach the loss"):
            loop(make(client, name))


def test_a_run_without_signals_is_told(client, name):
    sampler = make(client, name)
    list(sampler)
    with pytest.warns(UserWarning, match="sampler.watch"):
        list(sampler)


@pytest.mark.parametrize("parts", [None, 2])
@pytest.mark.parametrize("how", ["scaler", "scaler and loss", "own factor and loss"])
def test_watch_undoes_a_changing_loss_scale_and_accumulation(client, name, reported, parts, how):
    sampler, weight = make(client, name, micro_batches=parts), torch.zeros(2, requires_grad=True)
    scale, truth = torch.amp.GradScaler.scale, signals_at(0, range(ROWS))
    scaler = torch.amp.GradScaler("cpu", init_scale=4, growth_interval=7)
    optimizer = torch.optim.SGD([weight], 0)
    for count, rows in enumerate((rows for _ in range(2) for rows in sampler.follow(sampler)), 1):
        outputs = weight.expand(len(rows), 2) * 1
        loss = (torch.from_numpy(rows.weights) * (outputs * truth[rows]).sum(1)).mean()
        sampler.watch(outputs, loss if "loss" in how else None)
        scaler.scale(loss * (count if "own" in how else 1) / (parts or 1)).backward()
        if count % (parts or 1) == 0:
            scaler.step(optimizer)
            scaler.update()
    sampler.state_dict()
    assert scaler.get_scale() > 1e6
    assert len(reported) == 2 * ROWS
    assert all(np.allclose(signal, truth[row], rtol=1e-5) for _, row, signal in reported)
    assert torch.amp.GradScaler.scale is scale


def test_with_several_scalers_watch_asks_for_the_loss(client, name):
    sampler, scalers = make(client, name), [torch.amp.GradScaler("cpu") for _ in range(2)]
    outputs = torch.zeros(len(next(iter(sampler.follow(sampler)))), requires_grad=True) * 1
    sampler.watch(outputs)
    with pytest.raises(varibatch.InvalidArgumentError, match=r"watch\(outputs, loss\)"):
        scalers[0].scale(outputs.mean()).backward()


def test_wide_outputs_travel_as_48_columns_of_the_same_length(client, name, reported):
    sampler = make(client, name)
    for tokens, rows in zip((5, 9), sampler.follow(sampler), strict=False):
        outputs, gradient = (
            torch.zeros(K, tokens, 300, requires_grad=True),
            torch.randn(K, tokens, 300),
        )
        gradient[0], gradient[1, 2:], gradient[1, 1] = 0, 0, -gradient[1, 0]
        sampler.watch(outputs)
        (torch.from_numpy(rows.weights) * (outputs * gradient).sum((1, 2))).mean().backward()
        signals = np.array([signal for *_, signal in reported[-K:]])
        assert signals.shape == (K, 48)
        assert np.allclose(
            np.linalg.norm(signals, axis=1), gradient.flatten(1).norm(dim=1), rtol=1e-5
        )


def test_only_the_sending_thread_waits_for_a_device(client, name):
    waiters = []

    class OnDevice(torch.Tensor):
        is_cpu = False

        def cpu(self):
            waiters.append(threading.current_thread())
            return self.as_subclass(torch.Tensor)

    def second_epoch(convert):
        sampler = BatchSampler(client, name, global_batch_size=K)
        for rows in sampler.follow(sampler):
            signals = convert(signals_at(0, rows))
            sampler.report(signals)
            signals.zero_()
        return list(sampler)

    assert second_epoch(lambda x: x.as_subclass(OnDevice)) == second_epoch(lambda x: x)
    assert waiters
    assert threading.main_thread() not in waiters


@pytest.mark.parametrize("task", ["causal", "smoothed", "seq2seq", "masked", "classes"])
@pytest.mark.parametrize("options", [{}, {"max_tokens": 60}], ids=str)
def test_attach_weighs_each_row_and_reports_its_gradient(client, tmp_path, reported, task, options):
    rows, settings = attach_jobs.ROWS, TASKS[task]
    trainer = make_trainer(tmp_path, **settings, learning_rate=1.0, max_steps=8)
    attach(trainer, client=client, focus=True, **options)
    seen = {}

    def remember():
        seen["state"] = {k: v.clone() for k, v in trainer.model.state_dict().items()}
        seen["before"] = parameters(trainer)
        seen["batch"] = trainer._varibatch.run.fetch(7)

    trainer.add_callback(attach_jobs.At(7, remember))
    trainer.train()
    found, batch = seen["before"] - parameters(trainer), seen["batch"]
    assert batch.weights.std() > 0
    assert {row for _, row, _ in reported} == set(range(rows))

    # Each row by itself, with the loss of a trainer that is not attached.
    plain = make_trainer(tmp_path, **settings)
    plain.model.load_state_dict(seen["state"])
    plain.model.train()
    lengths, total = {row: np.linalg.norm(signal) for step, row, signal in reported if step == 7}, 0
    for row, weight in zip(batch.indices.tolist(), batch.weights.tolist(), strict=True):
        inputs = plain.data_collator([corpus()[row]])
        items = plain.get_batch_samples(iter([inputs]), 1, "cpu")[1]
        count = labels_of(task, plain, inputs, items) if task != "classes" else 1
        if count:
            loss, outputs = plain.compute_loss(plain.model, inputs, True, items)
            outputs.logits.retain_grad()
            (weight * count * loss).backward()
            assert lengths[row] == pytest.approx(
                float(outputs.logits.grad.norm()) / weight, rel=1e-3
            )
        total += weight * count
    gradients = [
        torch.zeros_like(p) if p.grad is None else p.grad for p in plain.model.parameters()
    ]
    expected = torch.cat([each.flatten() for each in gradients]) / (
        attach_jobs.K if task == "classes" else total
    )
    assert attach_jobs.distance(found, expected) < 1e-3


@pytest.mark.parametrize("step", [5, 7])
def test_the_checkpoint_folder_alone_resumes_exactly(tmp_path, step):
    def run(folder, checkpoint=None, **arguments):
        trainer = make_trainer(tmp_path / folder, num_train_epochs=3, bf16=True, **arguments)
        attach(trainer, focus=True)
        trainer.train(checkpoint)
        return trainer

    whole = run("first", save_strategy="steps", save_steps=step)
    assert all(path.name.startswith("checkpoint-") for path in (tmp_path / "first").iterdir())
    moved = (tmp_path / f"first/checkpoint-{step}").rename(tmp_path / "moved")
    resumed = run("second", str(moved))
    assert resumed.trained == whole.trained[2 * step :]
    assert torch.equal(parameters(resumed), parameters(whole))
    (moved / "varibatch_signals.json").unlink()
    with pytest.raises(varibatch.InvalidArgumentError, match="no whole checkpoint"):
        run("third", str(moved))
