"""Lightning, on two processes.

VARIBATCH_SERVER=HOST:PORT python lightning_trainer.py [--resume CHECKPOINT]
"""

from __future__ import annotations

import argparse
from typing import Any

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.torch import BatchSampler


class Data(lightning.LightningDataModule):
    def __init__(self) -> None:
        super().__init__()
        features, labels = make_data()
        client = varibatch.Client()
        client.upload("toy", features, labels)
        self.dataset = TensorDataset(features, labels)
        self.sampler = BatchSampler(client, "toy", global_batch_size=40)

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self.dataset, batch_sampler=self.sampler, num_workers=1)

    # These two put the sampler's cursor into Lightning's checkpoints.
    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.sampler.load_state_dict(state_dict)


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
    trainer = lightning.Trainer(
        use_distributed_sampler=False,  # The sampler gives each rank its share already.
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_steps=args.steps,
        logger=False,
    )
    classifier = Classifier()
    trainer.fit(classifier, datamodule=Data(), ckpt_path=args.resume)
    trainer.save_checkpoint("last.ckpt")
    trainer.print(report(classifier.model))


if __name__ == "__main__":
    main()
