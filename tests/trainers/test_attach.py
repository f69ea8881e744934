"""attach gives transformers' Trainer the server's batches, and resumes them exactly."""

import gc
import json
import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch
import transformers

import varibatch
from tests.support.server import environment
from tests.support.waiting import eventually
from tests.trainers.attach_jobs import (
    LONGEST,
    ROWS,
    STEPS_PER_EPOCH,
    At,
    K,
    collate_at_random,
    corpus,
    forget_read_ahead,
    gpt2,
    make_trainer,
    parameters,
)
from varibatch.transformers import attach

STEPS = 2 * STEPS_PER_EPOCH
EVERY_STEP = {"save_strategy": "steps", "save_steps": 1}
CORPUS = corpus().to_dict()
LENGTHS = [len(row) for row in CORPUS["input_ids"]]


def served(client, features=None, attributes=None, labels=None, **options):
    """The micro-batches of two epochs, from the plain client."""
    client.upload("plain", features, labels, attributes={"input_ids": LENGTHS} | (attributes or {}))
    options = {"seed": 42, "length": "input_ids", "micro_batches": 2} | options
    batches = client.batches("plain", K, count=STEPS, **options)
    return [part.indices.tolist() for batch in batches for part in batch.parts]


def trained(trainer, *arguments, checkpoint=None, **options):
    attach(trainer, *arguments, **options)
    trainer.train(resume_from_checkpoint=checkpoint)
    return trainer.trained


@pytest.mark.parametrize(
    ("arguments", "keywords", "seed"),
    [({}, {}, 42), ({"seed": 5}, {}, 5), ({"data_seed": 6}, {}, 6), ({}, {"seed": 7}, 7)],
)
def test_a_batch_is_one_optimiser_step(client, tmp_path, arguments, keywords, seed):
    trainer = make_trainer(tmp_path, accumulation=3, **arguments)
    assert trained(trainer, client=client, **keywords) == served(client, micro_batches=3, seed=seed)
    assert (trainer.state.global_step, trainer.state.epoch) == (STEPS, 2)


@pytest.mark.parametrize("features", ["embedding", np.array(CORPUS["embedding"])])
@pytest.mark.parametrize("as_items", [False, True])
def test_features_and_attributes_come_from_columns(client, tmp_path, features, as_items):
    # A table in another order than its storage, or a dataset that is no table.
    table = corpus().select(range(ROWS)[::-1]).flatten_indices().select(range(ROWS)[::-1])
    trainer = make_trainer(
        tmp_path, dataset=list(table) if as_items else table.with_format("torch")
    )
    options = {"mix_by": "source", "mix": {"web": 0.5, "code": 0.5}, "distinct": "topic"}
    attributes = {name: CORPUS[name] for name in ("source", "topic")}
    expected = served(client, np.array(CORPUS["embedding"]), attributes, **options)
    assert trained(trainer, features, client.server, **options) == expected


def test_labels_come_from_their_column_unless_some_are_missing(client, tmp_path):
    labels = [int(row % 4 == 0) for row in range(ROWS)]
    trainer = make_trainer(tmp_path, dataset=corpus().add_column("label", labels))
    expected = served(client, labels=labels, target="balanced")
    assert trained(trainer, client=client, target="balanced") == expected
    partly = corpus().add_column("label", [-1, *labels[1:]])
    assert trained(make_trainer(tmp_path, dataset=partly), client=client) == served(client)
    with pytest.raises(varibatch.InvalidArgumentError, match="a class for each row"):
        attach(make_trainer(tmp_path, dataset=partly), client=client, target="balanced")


def test_a_split_with_nothing_known_of_its_rows(client, tmp_path):
    parts = trained(make_trainer(tmp_path), client=client, length=None, rows=range(24))
    assert sorted(np.ravel(parts[:4])) == sorted(np.ravel(parts[4:])) == list(range(24))


def test_max_tokens_sets_the_accumulation_for_the_run_alone(client, tmp_path):
    trainer = make_trainer(tmp_path, accumulation=1, save_strategy="epoch")
    parts = trained(trainer, client=client, max_tokens=2 * LONGEST)
    assert parts == served(client, micro_batches=None, max_tokens=2 * LONGEST)
    assert len(parts) > 2 * STEPS
    assert (trainer.state.global_step, trainer.args.gradient_accumulation_steps) == (STEPS, 1)
    saved = torch.load(tmp_path / f"checkpoint-{STEPS}/training_args.bin", weights_only=False)
    assert saved.gradient_accumulation_steps == 1


def noisy_trainer(folder, **arguments):
    """With dropout, a random collator, Adam and a falling rate."""
    settings = {"optim": "adamw_torch", "lr_scheduler_type": "linear"} | arguments
    return make_trainer(folder, lambda: gpt2(0.2), collate_at_random, **settings)


# Also huggingface/accelerate 4071 and 2016. Trainer takes a step's parts before it trains on any,
# skips batches by itself, and calls set_epoch only through a prepared loader.
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"max_steps": STEPS + 2, "dataloader_num_workers": 1},
        {"dataloader_num_workers": 2, "dataloader_persistent_workers": True},
        {
            "eval_strategy": "steps",
            "eval_steps": 2,
            "restore_callback_states_from_checkpoint": True,
        },
    ],
    ids=str,
)
def test_a_resume_is_exact_at_any_step(client, tmp_path, arguments):
    whole = noisy_trainer(tmp_path, **EVERY_STEP, **arguments)
    parts = trained(whole, client=client, max_tokens=3 * LONGEST)
    steps = whole.state.global_step
    for step in (3, 5, 6, 10) if arguments else range(1, steps + 1):
        resumed, folder = noisy_trainer(tmp_path, **arguments), f"{tmp_path}/checkpoint-{step}"
        rest = trained(resumed, client=client, max_tokens=3 * LONGEST, checkpoint=folder)
        assert rest == parts[step * len(parts) // steps :]
        assert torch.equal(parameters(resumed), parameters(whole))


def test_a_second_train_begins_again_and_true_finds_the_last_checkpoint(client, tmp_path):
    trainer, expected = make_trainer(tmp_path, save_strategy="steps", save_steps=7), served(client)
    trained(trainer, client=client)
    trainer.train()
    trainer.args.num_train_epochs = 3
    trainer.train(resume_from_checkpoint=True)
    last = max(int(path.name.split("-")[1]) for path in tmp_path.glob("checkpoint-*"))
    assert trainer.trained[: 4 * STEPS] == 2 * expected
    assert sorted(np.ravel(trainer.trained[-STEPS:])) == list(range(ROWS))
    assert (len(trainer.trained), last) == (5 * STEPS, 15)


def test_a_changed_plan_is_never_resumed_silently(client, tmp_path):
    trained(make_trainer(tmp_path, max_steps=3, **EVERY_STEP), client=client)
    folder = tmp_path / "checkpoint-3"
    saved = json.loads((folder / "trainer_state.json").read_text())["stateful_callbacks"]
    assert saved["varibatch"]["step"] == 3
    for changes, message in [
        ({"seed": 1}, r"other options \(seed=42, now 1\)"),
        ({"dataset": corpus(ROWS - 1)}, r"other data \(60 rows, now 59\)"),
        ({"per_device_train_batch_size": 3}, "steps of 12 rows.*is now 6"),
    ]:
        with pytest.raises(varibatch.PlanChangedError, match=message):
            trained(make_trainer(tmp_path, **changes), client=client, checkpoint=str(folder))
    trainer = make_trainer(tmp_path, seed=1)
    rest = trained(trainer, client=client, checkpoint=str(folder), allow_plan_change=True)
    seen = {row for part in served(client)[:6] for row in part}
    following = [row for part in rest for row in part][: ROWS - len(seen)]
    assert sorted([*seen, *following]) == list(range(ROWS))


@pytest.mark.parametrize("began_attached", [False, True])
def test_a_checkpoint_made_without_attach_is_refused(client, tmp_path, began_attached):
    if began_attached:
        trained(make_trainer(tmp_path, max_steps=1, **EVERY_STEP), client=client)
    make_trainer(tmp_path, max_steps=3, **EVERY_STEP).train(began_attached)
    with pytest.raises(varibatch.PlanChangedError, match="saved without attach"):
        trained(make_trainer(tmp_path), client=client, checkpoint=True)
    rest = trained(make_trainer(tmp_path), client=client, checkpoint=True, allow_plan_change=True)
    assert rest == served(client)[6:]


# pytorch/pytorch 1917
def test_looking_at_a_batch_changes_nothing(client, tmp_path):
    plain, peeked = noisy_trainer(tmp_path), noisy_trainer(tmp_path)
    attach(peeked, client=client)
    batch = next(iter(peeked.get_train_dataloader()))
    assert batch.keys() == {"input_ids", "attention_mask", "labels"}
    peeked.add_callback(At(3, lambda: next(iter(peeked.callback_handler.train_dataloader))))
    torch.manual_seed(1)
    peeked.train()
    torch.manual_seed(1)
    assert peeked.trained == trained(plain, client=client)
    assert torch.equal(parameters(peeked), parameters(plain))


def test_evaluation_keeps_its_own_order_and_loss(client, tmp_path):
    trainer = make_trainer(tmp_path, eval_strategy="steps", eval_steps=STEPS)
    assert trained(trainer, client=client) == served(client)
    assert trainer.evaluated == [list(range(8)), list(range(8, 16)), list(range(16, 20))]
    plain = make_trainer(tmp_path, lambda: trainer.model)
    assert trainer.evaluate()["eval_loss"] == plain.evaluate()["eval_loss"]


def test_an_epoch_that_a_callback_cuts_short_loses_no_step(client, tmp_path):
    trainer = make_trainer(tmp_path)
    trainer.add_callback(At(3, lambda: setattr(trainer.control, "should_epoch_stop", True)))
    assert trained(trainer, client=client) == served(client)[: 2 * STEPS_PER_EPOCH]


def test_a_dataset_is_told_its_epoch(client, tmp_path):
    class Told(list):
        set_epoch = (epochs := []).append

    trained(make_trainer(tmp_path, dataset=Told(corpus())), client=client)
    assert Told.epochs == [0, 1]


def test_a_run_outlives_a_server_that_kept_no_state(client, start_server, tmp_path):
    server, trainer = start_server(), make_trainer(tmp_path)
    trainer.add_callback(At(3, lambda: (server.kill(), server.start(), forget_read_ahead(trainer))))
    assert trained(trainer, client=server.client()) == served(client)
    assert len(server.client().datasets()) == 1


def servers_of(process):
    return {each for each in process.children() if each.name().startswith("varibatch")}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_local_server_is_restarted_and_ends_with_its_trainer(client, tmp_path):
    others, trainer = servers_of(psutil.Process()), make_trainer(tmp_path)
    attach(trainer)
    (first,) = servers_of(psutil.Process()) - others
    trainer.add_callback(At(3, first.kill))
    trainer.add_callback(At(3, lambda trainer=trainer: forget_read_ahead(trainer)))
    trainer.train()
    assert trainer.trained == served(client)
    (second,) = servers_of(psutil.Process()) - others - {first}
    del trainer
    gc.collect()
    assert has_ended(second)


def test_the_local_server_ends_with_a_job_that_is_killed(tmp_path):
    command = [sys.executable, "-m", "tests.trainers.attach_jobs", tmp_path, "idle"]
    with subprocess.Popen(command, env=environment()) as job:
        try:
            eventually((tmp_path / "attached").exists, 120)
            (server,) = servers_of(psutil.Process(job.pid))
        finally:
            job.kill()
    eventually(lambda: has_ended(server))


def test_a_loop_that_takes_other_parts_than_its_steps_is_stopped(client, tmp_path):
    trainer = make_trainer(tmp_path)
    trainer.add_callback(At(2, lambda: setattr(trainer.args, "gradient_accumulation_steps", 3)))
    with pytest.raises(varibatch.InvalidArgumentError, match="step 2 needs its 2 micro-batches"):
        trained(trainer, client=client)


def test_a_model_that_is_made_anew_for_the_run(client, tmp_path):
    given = make_trainer(tmp_path)
    trainer = transformers.Trainer(
        args=given.args,
        model_init=lambda: given.model,
        data_collator=given.data_collator,
        train_dataset=corpus(),
    )
    attach(trainer, client=client)
    trainer.train()
    assert given.trained[-2 * STEPS :] == served(client)  # It has noted attach's trials too.
