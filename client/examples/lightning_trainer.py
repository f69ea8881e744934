"""Lightning, on two processes.

VARIBATCH_SERVER=HOST:PORT python lightning_trainer.py [--resume CHECKPOINT]
"""

from __future__ import annotations

import argparse

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.lightning import attach
from varibatch.torch import BatchSampler


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.model = make_model()

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        x, y = batch
        return torch.nn.functional.cross_entropy(self.model(x), y)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", metavar="CHECKPOINT")
    parser.add_argument("--steps", type=int, default=75)
    args = parser.parse_args()
    features, labels = make_data()
    client = varibatch.Client()
    client.upload("toy", features, labels)
    dataset = TensorDataset(features, labels)
    loader = DataLoader(dataset, batch_size=20, shuffle=True, num_workers=1)

    trainer = lightning.Trainer(accelerator="cpu", devices=2, max_steps=args.steps, logger=False)
    attach(trainer, BatchSampler(client, "toy", global_batch_size=40))
    classifier = Classifier()
    trainer.fit(classifier, loader, ckpt_path=args.resume)
    trainer.save_checkpoint("last.ckpt")
    trainer.print(report(classifier.model))


if __name__ == "__main__":
    main()
