"""varibatch.accelerate in one process. A comment names the public report that a test answers."""

import itertools

import pytest
import torch
from accelerate import Accelerator, skip_first_batches
from torch.utils.data import DataLoader, RandomSampler, SequentialSampler, SubsetRandomSampler

import varibatch
from tests.support.data import draw
from tests.trainers.jobs import BATCH_SIZE, ROWS, STEPS_PER_EPOCH, watch_rows
from varibatch.accelerate import attach
from varibatch.torch import BatchSampler

refused = varibatch.InvalidArgumentError


class Run:
    """Keeps the rows of each optimiser step."""

    def __init__(self, sampler, parts=1, workers=0, prepare_first=True):
        self.sampler, self.steps = sampler, []
        self.accelerator = accelerator = Accelerator(gradient_accumulation_steps=parts)
        self.model = accelerator.prepare(torch.nn.Linear(1, 1))
        loader = DataLoader(range(ROWS), batch_size=4, shuffle=True, num_workers=workers)
        if prepare_first:
            self.loader = attach(accelerator, accelerator.prepare(loader), sampler)
        else:
            self.loader = accelerator.prepare(attach(accelerator, loader, sampler))

    def train(self, lists=None, epochs=3):
        gathered = []
        passes = itertools.chain(*[self.loader] * (epochs - self.sampler.epoch))
        for rows in itertools.islice(passes, lists):
            with self.accelerator.accumulate(self.model):
                self.accelerator.backward(self.model(rows[:, None].float()).mean())
            gathered += rows.tolist()
            if self.accelerator.sync_gradients:
                self.steps.append(sorted(gathered))
                gathered = []
        return self.steps


@pytest.fixture
def steps(expected):
    return [sorted(rows) for rows in expected[: 3 * STEPS_PER_EPOCH]]


@pytest.mark.parametrize(
    "sampler",
    [
        RandomSampler(range(ROWS // 2)),
        RandomSampler(range(ROWS), replacement=True),
        RandomSampler(range(ROWS), num_samples=ROWS // 2),
        SequentialSampler(range(ROWS // 2)),
    ],
)
def test_a_plain_sampler_of_other_rows_is_refused(make_sampler, sampler):
    with pytest.raises(refused, match="own way to choose rows"):
        attach(Accelerator(), DataLoader(range(ROWS), 4, sampler=sampler), make_sampler())


def test_a_resumed_loop_that_skips_batches_by_itself_is_stopped(make_sampler, tmp_path):
    first, second = Run(make_sampler()), Run(make_sampler())
    first.train(2)
    first.accelerator.save_state(tmp_path)
    second.accelerator.load_state(tmp_path)
    with pytest.raises(refused, match="do not skip"):
        list(second.loader)


# huggingface/accelerate 4071, pytorch/pytorch 1917
@pytest.mark.parametrize(("parts", "workers", "prepare_first"), [(1, 1, True), (3, 0, False)])
def test_each_resume_is_exact(make_sampler, steps, tmp_path, parts, workers, prepare_first):
    seen = []
    for stop in 1, 4, 8, 9, 10, 18, 27:
        run = Run(make_sampler(), parts, workers, prepare_first)
        if seen:
            run.accelerator.load_state(tmp_path)
        next(iter(run.loader))
        seen += run.train((stop - len(seen)) * parts)
        run.accelerator.save_state(tmp_path)
    assert seen == steps


def test_a_state_from_within_a_step_resumes_it_whole_in_other_parts(make_sampler, steps, tmp_path):
    first = Run(make_sampler(), 3)
    first.train(13)
    first.accelerator.save_state(tmp_path)
    second = Run(make_sampler(), 2)
    second.accelerator.load_state(tmp_path)
    assert second.train() == steps[4:]


def test_a_batch_that_the_loop_breaks_on_is_not_counted(make_sampler):
    run = Run(make_sampler())
    run.train(4)
    next(iter(run.loader))
    assert run.loader.state_dict()["step"] == 4


def test_a_checkpoint_of_a_registered_sampler_resumes(make_sampler, steps, tmp_path):
    sampler, accelerator = make_sampler(), Accelerator()
    sampler.set_step(13)
    accelerator.prepare(torch.nn.Linear(1, 1))
    accelerator.register_for_checkpointing(sampler)
    accelerator.save_state(tmp_path)
    run = Run(make_sampler())
    run.accelerator.load_state(tmp_path)
    assert run.train() == steps[13:]


def test_gradients_are_filed_under_their_rows(client, dataset, make_sampler, filed):
    run, seen = Run(make_sampler(), 2, workers=1), []
    run.accelerator.scaler = torch.amp.GradScaler("cpu")
    for rows in itertools.chain(run.loader, run.loader):
        watch_rows(run.sampler, rows, backward=run.accelerator.backward)
        seen += rows.tolist()
    assert filed == [(at // 2, True) for at in range(4 * STEPS_PER_EPOCH)]
    assert seen != draw(client, dataset, BATCH_SIZE, 2 * STEPS_PER_EPOCH).ravel().tolist()


# huggingface/accelerate 2016
def test_skip_first_batches_is_refused(make_sampler):
    with pytest.raises(refused, match="skip_first_batches"):
        list(skip_first_batches(Run(make_sampler()).loader, 3))


def test_a_loop_that_hides_its_backward_gets_no_state(make_sampler):
    run = Run(make_sampler())
    list(itertools.islice(run.loader, 3))
    with pytest.raises(refused, match=r"accelerator\.backward"):
        run.loader.state_dict()


def test_a_load_within_a_pass_is_refused(make_sampler):
    run = Run(make_sampler())
    batches = iter(run.loader)
    next(batches)
    run.loader.load_state_dict(run.loader.state_dict() | {"step": 5})
    with pytest.raises(refused, match="begin a new pass"):
        next(batches)


def test_what_would_be_wrong_is_refused(client, dataset, make_sampler, monkeypatch):
    with pytest.raises(refused, match="Weighted"):
        Run(make_sampler(weights="quadrature"))
    with pytest.raises(refused, match="set gradient_accumulation_steps=3"):
        Run(make_sampler(micro_batches=3))
    other = BatchSampler(client, dataset, global_batch_size=4)
    for options in {"sampler": SubsetRandomSampler([1])}, {"batch_sampler": other}:
        with pytest.raises(refused, match="rows="):
            attach(Accelerator(), DataLoader(range(ROWS), **options), make_sampler())
    monkeypatch.delattr(Accelerator, "backward")
    with pytest.raises(varibatch.PreconditionError, match=r"Accelerator\.backward"):
        Run(make_sampler())
