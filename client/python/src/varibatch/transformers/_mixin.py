"""The methods of Trainer that no callback can stand in for."""

from __future__ import annotations

import functools
import inspect
from typing import TYPE_CHECKING, Any

from varibatch.transformers._callback import VaribatchCallback
from varibatch.transformers._loader import Loader

if TYPE_CHECKING:
    _Trainer = Any
else:
    _Trainer = object


class AttachedTrainer(_Trainer):  # type: ignore[misc]
    """`attach` puts this above the trainer's own class."""

    _varibatch: VaribatchCallback

    def train(self, *arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(super().train).bind(*arguments, **keywords).arguments
        with self._varibatch.training({**keywords, **given}):
            return super().train(*arguments, **keywords)

    def get_train_dataloader(self) -> Loader:
        return self._varibatch.loader_like(super().get_train_dataloader())

    def get_batch_samples(self, iterator: Any, count: int, *rest: Any, **named: Any) -> Any:
        parts = self._varibatch.take_step(iterator, count)
        inputs = (part.inputs for part in parts)
        samples, items = super().get_batch_samples(inputs, count, *rest, **named)
        self._varibatch.begin_step(parts, items)
        return samples, items

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        compute = functools.partial(super().compute_loss, model, inputs, *arguments)
        return self._varibatch.compute_loss(compute, model, inputs, keywords)

    def get_total_train_batch_size(self, args: Any) -> int:
        with self._varibatch.accumulation_as_given():
            return int(super().get_total_train_batch_size(args))

    def save_model(self, *arguments: Any, **keywords: Any) -> Any:
        self._varibatch.run.state()  # Waits for the reports that the checkpoint counts on.
        with self._varibatch.accumulation_as_given():
            return super().save_model(*arguments, **keywords)
