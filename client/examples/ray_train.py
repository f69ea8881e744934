"""Ray Train, on two workers.

VARIBATCH_SERVER=HOST:PORT python ray_train.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import ray.train
import ray.train.torch
import torch
from torch.utils.data import DataLoader, TensorDataset

import varibatch
from toy_problem import make_data, make_model, report
from varibatch.torch import BatchSampler


def train(config: dict[str, Any]) -> None:
    sampler = BatchSampler(config["client"], "toy", global_batch_size=40)
    # No prepare_data_loader(): the sampler gives each worker its share already.
    loader = DataLoader(TensorDataset(*make_data()), batch_sampler=sampler)
    model = make_model()
    parallel = ray.train.torch.prepare_model(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    device = ray.train.torch.get_device()
    for _ in range(3):
        for x, y in sampler.follow(loader):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(parallel(x.to(device)), y.to(device))
            loss.backward()
            optimizer.step()
    if ray.train.get_context().get_world_rank() == 0:
        print(report(model), flush=True)


def main() -> None:
    client = varibatch.Client()
    client.upload("toy", *make_data())
    ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"client": client},
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(Path("ray_results").resolve())),
    ).fit()


if __name__ == "__main__":
    main()
