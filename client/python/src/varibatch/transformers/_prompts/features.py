"""Features of prompts from the policy: the mean of its last hidden states over each."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from varibatch._errors import InvalidArgumentError
from varibatch.torch._untouched import untouched
from varibatch.transformers._ranks import failing_together, gather

_MOST_TOKENS = 1024
# A random projection bounds the memory, and the server uses only the leading components.
_PROJECTED, _COMPONENTS = 256, 64
# Without gradients or completions, so many micro-batches take less memory than one does to train.
_MICRO_BATCHES_AT_ONCE = 4


def hidden_features(trainer: Any, texts: Sequence[str]) -> NDArray[np.float16]:
    """Every rank calls it, and takes a share of the prompts."""
    args = trainer.args
    order = np.argsort([-len(text) for text in texts], kind="stable")
    size = _MICRO_BATCHES_AT_ONCE * args.per_device_train_batch_size
    batches = [order[first : first + size] for first in range(0, len(order), size)]
    # A sharded model needs as many passes on every rank.
    batches += batches[-1:] * (-len(batches) % args.world_size)
    own = batches[args.process_index :: args.world_size]
    is_quiet = args.disable_tqdm or not trainer.is_world_process_zero()
    with failing_together(), untouched(trainer.model), torch.no_grad():
        trainer.model.eval()
        reader = _Reader(trainer)
        means = [
            reader.mean_states([texts[row] for row in rows])
            for rows in tqdm(own, "Reading the prompts", disable=is_quiet, file=sys.stderr)
        ]
    features = np.empty((len(texts), means[0].shape[1]), np.float32)
    for rank, theirs in enumerate(gather(means)):
        for rows, values in zip(batches[rank :: args.world_size], theirs):
            features[rows] = values
    return _leading_components(features)


class _Reader:
    def __init__(self, trainer: Any) -> None:
        self._model, self._accelerator = trainer.model, trainer.accelerator
        self._tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        inner = trainer.accelerator.unwrap_model(trainer.model)
        inner = inner.get_base_model() if hasattr(inner, "get_base_model") else inner
        self._decoder = inner.get_decoder()
        positions = getattr(inner.config.get_text_config(), "max_position_embeddings", None)
        self._most_tokens = min(_MOST_TOKENS, positions or _MOST_TOKENS)
        keeps_fewer = "logits_to_keep" in inspect.signature(type(inner).forward).parameters
        self._options = {"use_cache": False} | ({"logits_to_keep": 1} if keeps_fewer else {})
        self._projection: torch.Tensor | None = None

    def mean_states(self, texts: list[str]) -> NDArray[np.float32]:
        # A prompt's question comes after its instructions.
        rows = [ids[-self._most_tokens :] or [0] for ids in self._tokenizer(texts)["input_ids"]]
        device = self._accelerator.device
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True).to(device)
        lengths = torch.tensor(list(map(len, rows)), device=device)[:, None]
        mask = torch.arange(ids.shape[1], device=device) < lengths
        states: list[torch.Tensor] = []
        hook = self._decoder.register_forward_hook(lambda _, __, out: states.append(out[0]))
        with hook, self._accelerator.autocast():
            self._model(input_ids=ids, attention_mask=mask.long(), **self._options)
        if len(states) != 1 or states[0].shape[:2] != ids.shape:
            raise InvalidArgumentError(
                "attach cannot find this model's hidden states; give it features=, such as "
                "embeddings of the prompts, or features=False to do without"
            )
        hidden = states[0].to(device).masked_fill(~mask[..., None], 0)
        means = hidden.sum(1, dtype=torch.float32) / lengths
        return np.asarray(self._projected(means).cpu().numpy())

    def _projected(self, means: torch.Tensor) -> torch.Tensor:
        if means.shape[1] <= _PROJECTED:
            return means
        if self._projection is None:
            values = np.random.default_rng(0).standard_normal((means.shape[1], _PROJECTED))
            self._projection = torch.from_numpy(values).to(means)
        return means @ self._projection


def _leading_components(features: NDArray[np.float32]) -> NDArray[np.float16]:
    if not np.isfinite(features).all():
        raise InvalidArgumentError(
            "the policy's hidden states are not finite for some prompts; train in bf16 or fp32, "
            "or give attach features=False"
        )
    features -= features.mean(0, dtype=np.float64)
    features /= np.abs(features).max() or 1
    axes = np.linalg.eigh((features.T @ features).astype(np.float64))[1][:, -_COMPONENTS:]
    return np.asarray(features @ axes.astype(np.float32), np.float16)
