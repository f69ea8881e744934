"""Varibatch for PyTorch: a batch sampler for DataLoader, and its weights."""

from varibatch.torch._sampler import BatchSampler
from varibatch.torch._weighted import Weighted, WeightedCollate

__all__ = ["BatchSampler", "Weighted", "WeightedCollate"]
