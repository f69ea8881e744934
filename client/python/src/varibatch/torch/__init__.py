"""Varibatch for PyTorch: a batch sampler for DataLoader, its weights, and packing."""

import os

from varibatch.torch._isolation import check_packing
from varibatch.torch._packing import PackCollate, row_sums
from varibatch.torch._sampler import BatchSampler
from varibatch.torch._weighted import Weighted, WeightedCollate

# Workers never use gRPC. Its fork handlers would log a line at each fork, and in some versions they
# crash the child. gRPC reads this when the first channel opens.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

__all__ = [
    "BatchSampler",
    "PackCollate",
    "Weighted",
    "WeightedCollate",
    "check_packing",
    "row_sums",
]
