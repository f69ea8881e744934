"""Reports the embeddings that a Sentence Transformers loss computes anyway."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from varibatch._errors import InvalidArgumentError
from varibatch.torch._run import Run
from varibatch.transformers._loader import Part

# An anchor and its positive. Further columns are negatives.
_SIDES = 2


class _Embedded(NamedTuple):
    embeddings: torch.Tensor
    token_sums: torch.Tensor | None


class EmbeddingReporter:
    """Listens to the model's last module while a loss is computed.

    A loss embeds its columns in turn, whole or in runs of rows, and a cached one does so before its
    backward pass. The last module comes before any truncation by a Matryoshka loss.
    """

    def __init__(self, trainer: Any, run: Run) -> None:
        self._trainer, self._run = trainer, run
        self._parts: Sequence[Part] = ()

    def begin_step(self, parts: Sequence[Part]) -> None:
        self._parts = parts

    @contextlib.contextmanager
    def training_on(self, number: int, items: Any) -> Iterator[Any]:
        self._rows = self._parts[number].collated.rows
        yield items

    def compute_loss(self, compute: Any, inputs: Any) -> Any:
        columns = self._trainer.collect_features(inputs)[0][:_SIDES]
        expected = [_sum_tokens(column) for column in columns]
        heard: list[_Embedded] = []

        def listen(_module: Any, _arguments: Any, output: Any) -> None:
            if "sentence_embedding" in output:
                heard.append(_Embedded(output["sentence_embedding"].detach(), _sum_tokens(output)))

        model = self._trainer.accelerator.unwrap_model(self._trainer.model)
        with getattr(model, "_orig_mod", model)[-1].register_forward_hook(listen):
            loss = compute(inputs)
        self._run.report(_join_sides(heard, expected, self._rows))
        return loss


def _sum_tokens(features: Mapping[str, Any]) -> torch.Tensor | None:
    """Tells rows apart, however they are padded."""
    tokens, mask = features.get("input_ids"), features.get("attention_mask")
    if tokens is None or mask is None or tokens.ndim != 2 or tokens.shape != mask.shape:
        return None
    return torch.as_tensor((tokens * mask).sum(1))


def _join_sides(
    heard: Sequence[_Embedded], expected: Sequence[torch.Tensor | None], rows: int
) -> torch.Tensor:
    count = len(expected) * rows
    if sum(len(each.embeddings) for each in heard) < count or not _is_in_order(heard, expected):
        raise InvalidArgumentError(
            "neighbors needs a loss that gives each row's first two columns a sentence_embedding, "
            "in order, as the ranking losses do; use one of those, or another method"
        )
    sides = torch.cat([each.embeddings for each in heard])[:count].float()
    return torch.nn.functional.normalize(sides, dim=1).reshape(len(expected), rows, -1).sum(0)


def _is_in_order(heard: Sequence[_Embedded], expected: Sequence[torch.Tensor | None]) -> bool:
    found = [each.token_sums for each in heard if each.token_sums is not None]
    wanted = [sums for sums in expected if sums is not None]
    if len(found) < len(heard) or len(wanted) < len(expected):
        return True  # Images, say. Their number is all that can be checked.
    return bool(torch.equal(torch.cat(found)[: sum(map(len, wanted))], torch.cat(wanted)))
