"""Lightning's DeepSpeed strategy on one CPU. It prints the rows of each micro-batch as JSON."""

import json

import lightning
import torch
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from torch.utils.data import DataLoader

import varibatch
from varibatch.lightning import attach
from varibatch.torch import BatchSampler

ROWS, K, STEPS = 48, 12, 6


class OnCpu(DeepSpeedStrategy):
    """Lightning allows it only on GPUs, though DeepSpeed runs on CPUs."""

    root_device = torch.device("cpu", 0)  # DeepSpeed wants a number.

    def setup_environment(self):
        DDPStrategy.setup_environment(self)

    def setup_distributed(self):
        self.set_world_ranks()
        self._init_deepspeed_distributed()


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.trained = torch.nn.Linear(1, 1), []

    def training_step(self, rows):
        self.trained.append(rows.tolist())
        return self.layer(rows[:, None].float()).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


if __name__ == "__main__":
    trainer = lightning.Trainer(
        accelerator="cpu",
        strategy=OnCpu(stage=1, process_group_backend="gloo"),
        max_steps=STEPS,
        accumulate_grad_batches=2,
        barebones=True,
    )
    attach(trainer, BatchSampler(varibatch.Client(), "deepspeed", global_batch_size=K))
    trainer.fit(module := Module(), DataLoader(range(ROWS)))
    print(json.dumps(module.trained))
