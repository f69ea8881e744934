"""The methods of Trainer that no callback can stand in for."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from accelerate.utils import send_to_device

from varibatch.transformers._callback import VaribatchCallback
from varibatch.transformers._epochs import true_length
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
        with self._varibatch.training({**keywords, **given}, super().get_train_dataloader):
            return super().train(*arguments, **keywords)

    def get_train_dataloader(self) -> Loader:
        return self._varibatch.make_loader()

    def get_batch_samples(self, iterator: Any, count: int, *rest: Any, **named: Any) -> Any:
        parts = self._varibatch.take_step(iterator, count)
        # As the trainer's own loader does. A subclass may run the model on them right here.
        non_blocking = self.accelerator.non_blocking
        inputs = (send_to_device(x.collated.inputs, self.args.device, non_blocking) for x in parts)
        samples, items = super().get_batch_samples(inputs, count, *rest, **named)
        if padded := [part.collated.padded.inputs for part in parts if part.collated.padded]:
            # Packing masks each row's first label, which some trainers count.
            items = self._get_num_items_in_batch(padded, self.args.device)
        self._varibatch.begin_step(parts, samples)
        return samples, items

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        with self._varibatch.training_on_part(num_items_in_batch) as items:
            return super().training_step(model, inputs, items)

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        own = super().compute_loss
        return self._varibatch.compute_loss(
            lambda rows, **changes: own(model, rows, *arguments, **keywords | changes), inputs
        )

    def set_initial_training_values(self, args: Any, *arguments: Any, **keywords: Any) -> Any:
        values = super().set_initial_training_values(args, *arguments, **keywords)
        return true_length(values, self._varibatch.run, args)

    def get_total_train_batch_size(self, args: Any) -> int:
        with self._varibatch.accumulation_as_given():
            return int(super().get_total_train_batch_size(args))

    def save_model(self, output_dir: Any = None, *arguments: Any, **keywords: Any) -> Any:
        self._varibatch.save_signals(output_dir)
        with self._varibatch.accumulation_as_given():
            return super().save_model(output_dir, *arguments, **keywords)
