"""A weighted job under Accelerate or Lightning, in float64, that tests interrupt and resume."""

import argparse
import itertools
import time
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from client.examples.toy_problem import make_data, make_model
from tests.trainers.jobs import WEIGHTED
from varibatch.torch import BatchSampler, Weighted

BATCH_SIZE = 200


def loss_of(model, batch, sampler, args):
    (x, y), weights = batch
    outputs = model(x.double())
    if args.feedback:
        sampler.watch(outputs)
    return (weights * cross_entropy(outputs, y, reduction="none")).mean()


def lose_the_server(sampler, args, rank):
    """Waits while a test kills it. What was read ahead is dropped, so the next step needs it."""
    paused = args.folder / "paused"
    if sampler.step == args.pause_at:
        args.pause_at = None
        sampler.close()
        if rank == 0:
            paused.touch()
            while paused.exists():
                time.sleep(0.05)


def run_accelerate(sampler, loader, args):
    from accelerate import Accelerator

    from varibatch.accelerate import attach

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=args.parts)
    model = make_model().double()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    loader = attach(accelerator, loader, sampler)
    if (saved := args.folder / "checkpoint").exists():
        accelerator.load_state(saved)
    for batch in itertools.chain.from_iterable(itertools.repeat(loader)):
        with accelerator.accumulate(model):
            accelerator.backward(loss_of(model, batch, sampler, args))
            optimizer.step()
            optimizer.zero_grad()
        lose_the_server(sampler, args, accelerator.process_index)
        if sampler.step == args.until:
            break
    accelerator.save_state(saved)
    if accelerator.is_main_process:
        torch.save(accelerator.unwrap_model(model).state_dict(), args.folder / "model.pt")
    accelerator.wait_for_everyone()
    accelerator.end_training()


def run_lightning(sampler, loader, args):
    import lightning

    from varibatch.lightning import attach

    saved = args.folder / "checkpoint"

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = make_model().double()

        def training_step(self, batch):
            return loss_of(self.model, batch, sampler, args)

        def on_train_batch_end(self, *_):
            lose_the_server(sampler, args, self.global_rank)
            if sampler.step == args.until:
                self.trainer.save_checkpoint(saved)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=args.devices,
        strategy=args.strategy,
        max_steps=args.until,
        accumulate_grad_batches=args.parts,
        barebones=True,
    )
    attach(trainer, sampler)
    classifier = Classifier()
    trainer.fit(classifier, loader, ckpt_path=saved if saved.exists() else None)
    if trainer.is_global_zero:
        torch.save(classifier.model.state_dict(), args.folder / "model.pt")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("framework", choices=["accelerate", "lightning"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--until", type=int, required=True)
    parser.add_argument("--pause-at", type=int)
    parser.add_argument("--parts", type=int, default=1)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--feedback", action="store_true")
    args = parser.parse_args()
    options = {} if args.feedback else WEIGHTED
    sampler = BatchSampler(varibatch.Client(), "toy", global_batch_size=BATCH_SIZE, **options)
    dataset = Weighted(TensorDataset(*make_data()))
    loader = DataLoader(dataset, batch_size=8, shuffle=True, num_workers=args.workers)
    assert len(sampler) == 5  # So gRPC is in use before any rank is forked.
    {"accelerate": run_accelerate, "lightning": run_lightning}[args.framework](
        sampler, loader, args
    )


if __name__ == "__main__":
    main()
