"""Prints an epoch of transformers' samplers by length, each as [step][rank][part][row].

Standard input has the lengths, and the number of ranks, of parts and of a part's rows.
"""

import json
import sys

import numpy as np
import torch
from transformers.trainer_pt_utils import DistributedLengthGroupedSampler, LengthGroupedSampler


def in_steps(rows, *shape):
    size = np.prod(shape)
    return np.reshape(rows[: len(rows) // size * size], (-1, *shape))


def main():
    lengths, ranks, parts, rows = json.load(sys.stdin)
    # Trainer gives the sampler a rank's rows of a step, and Accelerate deals out the parts.
    generator = torch.Generator().manual_seed(0)
    dealt = list(LengthGroupedSampler(parts * rows, lengths=lengths, generator=generator))
    own = [
        DistributedLengthGroupedSampler(parts * rows, num_replicas=ranks, rank=r, lengths=lengths)
        for r in range(ranks)
    ]
    epochs = {
        "LengthGroupedSampler": in_steps(dealt, parts, ranks, rows).swapaxes(1, 2),
        "DistributedLengthGroupedSampler": np.stack(
            [in_steps(list(sampler), parts, rows) for sampler in own], axis=1
        ),
    }
    print(json.dumps({name: epoch.tolist() for name, epoch in epochs.items()}))


if __name__ == "__main__":
    main()
