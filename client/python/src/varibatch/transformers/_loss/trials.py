"""Runs the trainer's loss on a few rows, and reads each row's gradient at the model's outputs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Callable, NamedTuple

import torch
from accelerate.utils import send_to_device

from varibatch.torch._untouched import untouched
from varibatch.transformers._data.collation import Collated
from varibatch.transformers._loss.layouts import Layout, row_lengths
from varibatch.transformers._loss.sites import (
    Frontier,
    Listener,
    Output,
    Site,
    find_frontier,
    is_among,
)


class Trial(NamedTuple):
    """One pass forward."""

    part: Collated
    loss: torch.Tensor
    outputs: Mapping[Site, Output]

    def frontier(self, admits: Callable[[str], bool]) -> Frontier:
        return find_frontier(
            self.loss,
            {
                site: output
                for site, output in self.outputs.items()
                if admits(site.module)
                and any(each.rows_of(output.shape, self.part) is not None for each in Layout)
            },
        )

    def lengths(self, sites: Collection[Site]) -> dict[Layout, list[float]]:
        """Of each row's gradient at the sites, under each layout that they may have."""
        edges = [output.edge for site, output in self.outputs.items() if is_among(site, sites)]
        found = torch.autograd.grad(self.loss, edges, retain_graph=True) if edges else ()
        lengths = {}
        for layout in Layout if found else ():
            rows: list[Any] = [layout.rows_of(each.shape, self.part) for each in found]
            if all(each is not None for each in rows):
                each = [row_lengths(*pair, self.part.rows).tolist() for pair in zip(found, rows)]
                lengths[layout] = [math.hypot(*of_row) for of_row in zip(*each)]
        return lengths


class Trials:
    def __init__(self, trainer: Any, listener: Listener) -> None:
        self._trainer, self._listener = trainer, listener
        self.is_half = False  # Whether any pass has computed in 16 bits.

    def run(self, part: Collated) -> Trial:
        trainer, outputs = self._trainer, {}

        def note(site: Site, tensor: torch.Tensor) -> None:
            outputs[site] = Output.of(tensor)
            self.is_half |= tensor.element_size() < 4

        inputs = trainer._prepare_inputs(send_to_device(part.inputs, trainer.args.device))
        counted = inputs if part.padded is None else part.padded.inputs
        items = trainer._get_num_items_in_batch([counted], trainer.args.device)
        with self._listener.telling(note), trainer.compute_loss_context_manager():
            loss = trainer.compute_loss(trainer.model, inputs, num_items_in_batch=items)
        return Trial(part, loss.mean(), outputs)

    def frontiers(self, trial: Trial) -> list[Frontier]:
        """Within the model, and then at its own outputs, which may be one number a token."""
        sizes = {n: len(list(each.parameters())) for n, each in self._trainer.model.named_modules()}
        inner = trial.frontier(lambda module: sizes[module] < sizes[""])
        outer = trial.frontier(lambda module: sizes[module] == sizes[""])
        return [each for each in (inner, outer) if each.sites] or [inner]

    def remove_noise(self, part: Collated) -> None:
        """Turns dropout off. Where it can, it keeps what else differs between the modes."""
        model = self._trainer.model.eval()
        for module in model.modules():
            if module is model or isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.training = True
        if self.run(part).loss.item() != self.run(part).loss.item():
            model.training = False


@contextlib.contextmanager
def as_whole_step(trainer: Any, accumulation: int = 1) -> Iterator[None]:
    """Tells the trainer that the micro-batch in hand is a step of its own, on one rank."""
    args, in_use = trainer.args, getattr(trainer, "current_gradient_accumulation_steps", 1)
    given = args.gradient_accumulation_steps, args.average_tokens_across_devices
    trainer.current_gradient_accumulation_steps = args.gradient_accumulation_steps = accumulation
    args.average_tokens_across_devices = False
    try:
        yield
    finally:
        args.gradient_accumulation_steps, args.average_tokens_across_devices = given
        trainer.current_gradient_accumulation_steps = in_use


@contextlib.contextmanager
def trials_of(trainer: Any) -> Iterator[Trials]:
    """They change no weight, gradient, buffer, random state or log."""
    model = trainer.model
    with contextlib.ExitStack() as stack:
        stack.enter_context(untouched(model, trainer, trainer.state, trainer.data_collator))
        stack.enter_context(as_whole_step(trainer))
        trainer.log = lambda *_, **__: None
        yield Trials(trainer, stack.enter_context(contextlib.closing(Listener(model))))


@contextlib.contextmanager
def forgetting_activations(model: torch.nn.Module) -> Iterator[None]:
    """For trials that do not go back into the layers, which only training checkpoints."""
    depth = 0

    def count(change: int) -> Any:
        def hook(*_: Any) -> None:
            nonlocal depth
            depth += change

        return hook

    with contextlib.ExitStack() as stack:
        for layers in model.modules():
            for layer in layers if isinstance(layers, torch.nn.ModuleList) else ():
                if layer is not None and not isinstance(layer, torch.jit.ScriptModule):
                    stack.enter_context(layer.register_forward_pre_hook(count(1)))
                    stack.enter_context(layer.register_forward_hook(count(-1), always_call=True))
        keeping = torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: None if depth else tensor.detach(), lambda kept: kept
        )
        stack.enter_context(keeping)
        yield
