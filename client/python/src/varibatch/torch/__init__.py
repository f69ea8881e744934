"""Varibatch for PyTorch: a batch sampler for DataLoader, and its weights."""

import os

from varibatch.torch._sampler import BatchSampler
from varibatch.torch._weighted import Weighted, WeightedCollate

# Workers never use gRPC. Its fork handlers would log a line at each fork, and in some versions they
# crash the child. gRPC reads this when the first channel opens.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

__all__ = ["BatchSampler", "Weighted", "WeightedCollate"]
