"""varibatch.lightning in one process. A comment names the public report that a test answers."""

import itertools

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import GradientAccumulationScheduler, ModelCheckpoint
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.tuner import Tuner
from torch.utils.data import DataLoader

import varibatch
from tests.trainers.jobs import ROWS, STEPS_PER_EPOCH
from varibatch.lightning import attach

refused = varibatch.InvalidArgumentError
OFTEN_VALIDATED = {"accumulate_grad_batches": 2, "validate": True, "val_check_interval": 6}


class Recorder(lightning.LightningModule):
    """Keeps the rows of each optimiser step. Each row's gradient is its number."""

    def __init__(self, watcher=None):
        super().__init__()
        self.bias, self.lr = torch.nn.Parameter(torch.zeros(1)), 0.1
        self.watcher, self.gathered, self.steps, self.validated = watcher, [], [], []

    def training_step(self, rows):
        self.gathered += rows.tolist()
        outputs = self.bias.repeat(len(rows))
        if self.watcher:
            self.watcher.watch(outputs)
        return (outputs * rows).mean()

    def on_before_optimizer_step(self, optimizer):
        self.steps.append(sorted(self.gathered))
        self.gathered = []

    def validation_step(self, rows):
        self.validated += rows.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.lr)


def make_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    quiet["enable_checkpointing"] = any(
        isinstance(each, ModelCheckpoint) for each in options.get("callbacks", ())
    )
    return lightning.Trainer(accelerator="cpu", num_sanity_val_steps=0, **quiet | options)


def fit(sampler, resume=None, workers=0, validate=False, model=None, **options):
    trainer, model = make_trainer(**options), model or Recorder()
    attach(trainer, sampler)
    loader = DataLoader(range(ROWS), batch_size=4, shuffle=True, num_workers=workers)
    trainer.fit(model, loader, DataLoader(range(5)) if validate else None, ckpt_path=resume)
    return model


def in_order(batches):
    return [sorted(rows) for rows in batches]


def saver(folder, **when):
    return ModelCheckpoint(folder, "{step:02}", save_top_k=-1, **when)


# Lightning-AI/pytorch-lightning 20272
@pytest.mark.parametrize("when", [{"every_n_train_steps": 1}, {}], ids=["steps", "epochs"])
@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"max_epochs": 2}, 18),
        ({"max_steps": 20, "accumulate_grad_batches": 3}, 20),
        ({"max_epochs": 2, "accumulate_grad_batches": 2, "validate": True}, 18),
        ({"max_steps": 14, "accumulate_grad_batches": 2, "validate": True}, 14),
        (OFTEN_VALIDATED | {"max_epochs": 2}, 18),
        (OFTEN_VALIDATED | {"max_steps": 14}, 14),
        ({"max_epochs": 3, "limit_train_batches": 4}, 12),
        ({"max_steps": 12, "limit_train_batches": 8, "accumulate_grad_batches": 2}, 12),
    ],
    ids=str,
)
def test_every_checkpoint_resumes_exactly(make_sampler, expected, tmp_path, options, count, when):
    whole = fit(make_sampler(), callbacks=[saver(tmp_path, **when)], **options)
    assert whole.steps == in_order(expected[:count])
    checkpoints = sorted(tmp_path.iterdir())
    assert len(checkpoints) > 1
    for path in checkpoints[:-1]:
        resumed = fit(make_sampler(), path, **options)
        assert resumed.steps == whole.steps[int(path.stem[-2:]) :], path.stem
        assert resumed.bias == whole.bias


@pytest.mark.parametrize("stop", [4, 9])
def test_a_finished_fit_goes_on_with_workers_and_other_parts(
    make_sampler, expected, tmp_path, stop
):
    first = fit(make_sampler(), workers=1, max_steps=stop, accumulate_grad_batches=3)
    first.trainer.save_checkpoint(tmp_path / "last")
    rest = fit(make_sampler(), tmp_path / "last", 1, max_steps=20, accumulate_grad_batches=2)
    assert first.steps + rest.steps == in_order(expected[:20])


def test_a_checkpoint_from_within_a_step_resumes_it_whole(make_sampler, expected, tmp_path):
    class Saver(lightning.Callback):
        def on_train_batch_end(self, trainer, model, outputs, rows, at):
            trainer.save_checkpoint(tmp_path / str(at))

    fit(make_sampler(), callbacks=[Saver()], max_epochs=1, accumulate_grad_batches=3)
    for at, parts in itertools.product([0, 13, 14, 25], [3, 2]):
        rest = fit(make_sampler(), tmp_path / str(at), max_epochs=2, accumulate_grad_batches=parts)
        assert rest.steps == in_order(expected[(at + 1) // 3 : 18])


def test_feedback_is_filed_under_its_rows_and_resumes(make_sampler, expected, filed, tmp_path):
    def run(resume=None, **options):
        sampler = make_sampler()
        options |= {"max_epochs": 3, "accumulate_grad_batches": 2}
        return fit(sampler, resume, workers=1, model=Recorder(sampler), **options).steps

    whole = run(callbacks=[saver(tmp_path, every_n_train_steps=13)])
    assert filed == [(at // 2, True) for at in range(6 * STEPS_PER_EPOCH)]
    assert whole != in_order(expected[:27])
    assert run(tmp_path / "step=13.ckpt") == whole[13:]


def test_a_data_module_s_loader_is_used_and_validation_keeps_its_order(make_sampler, expected):
    class Data(lightning.LightningDataModule):
        def train_dataloader(self):
            return DataLoader(range(ROWS), batch_size=4, shuffle=True)

        def val_dataloader(self):
            return DataLoader(range(7), batch_size=4)

    trainer, model = make_trainer(max_epochs=2, reload_dataloaders_every_n_epochs=1), Recorder()
    attach(trainer, make_sampler())
    trainer.fit(model, Data())
    assert (model.steps, model.validated) == (in_order(expected[:18]), [*range(7)] * 2)


def test_a_search_for_the_learning_rate_uses_up_no_steps(make_sampler, expected, tmp_path):
    trainer, model = make_trainer(max_steps=12, default_root_dir=tmp_path), Recorder()
    attach(trainer, make_sampler())
    Tuner(trainer).lr_find(model, DataLoader(range(ROWS)), num_training=5, update_attr=False)
    model.steps.clear()
    trainer.fit(model, DataLoader(range(ROWS)))
    assert model.steps == in_order(expected[:12])


class Forwarding(lightning.LightningDataModule):
    """The recipe without attach."""

    def __init__(self, sampler):
        super().__init__()
        self.state_dict, self.load_state_dict = sampler.state_dict, sampler.load_state_dict
        self.loader = DataLoader(range(ROWS), batch_sampler=sampler)

    def train_dataloader(self):
        return self.loader


@pytest.mark.parametrize("attached", [False, True])
def test_a_checkpoint_made_without_attach_resumes(make_sampler, expected, tmp_path, attached):
    trainer = make_trainer(max_epochs=1)
    trainer.fit(Recorder(), Forwarding(make_sampler()))
    trainer.save_checkpoint(tmp_path / "last")
    trainer, model, sampler = make_trainer(max_epochs=3), Recorder(), make_sampler()
    if attached:
        attach(trainer, sampler)
        with pytest.raises(refused, match=r"set_step\(9\)"):
            fit(make_sampler(), tmp_path / "last", max_steps=20)
    trainer.fit(model, Forwarding(sampler), ckpt_path=tmp_path / "last")
    assert model.steps == in_order(expected[9:27])


def test_without_attach_a_checkpoint_within_an_epoch_is_refused(make_sampler, tmp_path):
    trainer = make_trainer(callbacks=[saver(tmp_path)], max_epochs=3, limit_train_batches=3)
    with pytest.raises(refused, match="attach"):
        trainer.fit(Recorder(), Forwarding(make_sampler()))


def test_gradients_are_true_under_mixed_precision(make_sampler, filed):
    scaler = torch.amp.GradScaler("cpu", init_scale=4, growth_interval=2)
    sampler, plugin = make_sampler(), MixedPrecision("16-mixed", "cpu", scaler)
    fit(sampler, model=Recorder(sampler), max_epochs=1, accumulate_grad_batches=2, plugins=plugin)
    assert scaler.get_scale() > 4
    assert filed == [(at // 2, True) for at in range(2 * STEPS_PER_EPOCH)]


@pytest.mark.parametrize(
    ("keywords", "options", "message"),
    [
        ({"weights": "quadrature"}, {}, "Weighted"),
        ({"micro_batches": 3}, {}, "set accumulate_grad_batches=3"),
        ({}, {"accumulate_grad_batches": 2, "limit_train_batches": 5}, "multiple of 2"),
        ({}, {"callbacks": [GradientAccumulationScheduler({1: 2})]}, "batches is 2"),
        ({}, {"overfit_batches": 2}, "overfit_batches"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_wrong_is_refused(make_sampler, keywords, options, message):
    with pytest.raises(refused, match=message):
        fit(make_sampler(**keywords), max_epochs=2, **options)


def test_several_loaders_and_a_missing_hook_are_refused(make_sampler):
    trainer = make_trainer(max_epochs=1)
    attach(trainer, make_sampler())
    with pytest.raises(refused, match="one DataLoader"):
        trainer.fit(Recorder(), [DataLoader(range(ROWS))] * 2)
    del trainer.fit_loop._data_source
    with pytest.raises(varibatch.PreconditionError, match="_data_source"):
        attach(trainer, make_sampler())
