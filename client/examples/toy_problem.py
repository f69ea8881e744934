"""The data, the model and the report that the PyTorch examples share."""

from __future__ import annotations

import torch


def make_data() -> tuple[torch.Tensor, torch.Tensor]:
    """1,000 points in four overlapping classes, the same in every process."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(4, (1000,), generator=generator)
    return 3 * torch.eye(4, 16)[labels] + torch.randn(1000, 16, generator=generator), labels


def make_model() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))


def report(model: torch.nn.Module) -> str:
    """Every example trains on the same global batches, so they all print the same loss."""
    features, labels = make_data()
    with torch.no_grad():
        return f"final loss {torch.nn.functional.cross_entropy(model.cpu()(features), labels):.6f}"
