"""Finds the last outputs of a model's modules in which the rows are still apart.

All of a row's gradient flows through them, so scaling it there weighs that row's loss.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Callable, NamedTuple

import torch
from torch.autograd.graph import GradientEdge, get_gradient_edge

from varibatch.transformers._data.collation import tensors_of

EVERY_CALL = -1


class Site(NamedTuple):
    module: str
    output: str
    call: int


class Listener:
    """While it is told whom to tell, passes on each output that has a gradient."""

    def __init__(self, model: torch.nn.Module, sites: Collection[Site] | None = None) -> None:
        self._sites = sites
        self._tell: Callable[[Site, torch.Tensor], None] | None = None
        self._calls: Counter[tuple[str, str]] = Counter()
        names = None if sites is None else {site.module for site in sites}
        self._handles = [
            module.register_forward_hook(
                torch.compiler.disable(functools.partial(self._hear, name))
            )
            for name, module in model.named_modules()
            if (names is None or name in names) and not isinstance(module, torch.jit.ScriptModule)
        ]

    @contextlib.contextmanager
    def telling(self, tell: Callable[[Site, torch.Tensor], None]) -> Iterator[None]:
        self._tell = tell
        self._calls.clear()
        try:
            yield
        finally:
            self._tell = None

    def close(self) -> None:
        for handle in self._handles:
            handle.remove()

    def _hear(self, name: str, _module: Any, _arguments: Any, outputs: Any) -> None:
        if self._tell is None:
            return
        for output, tensor in tensors_of(outputs).items():
            if tensor.requires_grad:
                site = Site(name, output, self._calls[name, output])
                self._calls[name, output] += 1
                if self._sites is None or is_among(site, self._sites):
                    self._tell(site, tensor)


def is_among(site: Site, sites: Collection[Site]) -> bool:
    return site in sites or site._replace(call=EVERY_CALL) in sites


class Output(NamedTuple):
    edge: GradientEdge
    shape: torch.Size

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Output:
        return cls(get_gradient_edge(tensor), tensor.shape)


class Frontier(NamedTuple):
    sites: tuple[Site, ...]
    is_whole: bool
    """Whether all the gradient passes through them, but for that of terms added to the loss."""


def find_frontier(loss: torch.Tensor, outputs: Mapping[Site, Output]) -> Frontier:
    """Of equal outputs the first counts, which is that of the innermost module."""
    site_at = {(o.edge.node, o.edge.output_nr): site for site, o in reversed(list(outputs.items()))}
    start = get_gradient_edge(loss)
    reached = _walk([(start.node, start.output_nr)], site_at)
    nearest = [edge for edge in reached if edge in site_at]
    # What also feeds another site, as a router's logits do, gets its weights from that one.
    behind = _walk((edge for node, _ in nearest for edge in node.next_functions), ())
    ends = {edge for edge in nearest if edge not in behind}
    found = {site_at[edge] for edge in ends}
    sites = []
    for site in filter(found.__contains__, outputs):
        calls = [other for other in outputs if other[:2] == site[:2]]
        sites.append(site._replace(call=EVERY_CALL) if found.issuperset(calls) else site)
    return Frontier(tuple(dict.fromkeys(sites)), _is_whole(reached - site_at.keys(), ends))


def _is_whole(between: Collection[Any], ends: set[Any]) -> bool:
    """Whether whatever else joins the way from `ends` to the loss joins it as one number."""
    users = defaultdict(list)
    for edge in between:
        for source in edge[0].next_functions:
            users[source].append(edge)
    on_the_way, waiting = set(ends), list(ends)
    while waiting:
        fresh = set(users[waiting.pop()]) - on_the_way
        on_the_way |= fresh
        waiting += fresh
    return bool(ends) and all(
        _is_one_number(edge) and _is_one_number(source)
        for edge in on_the_way - ends
        for source in edge[0].next_functions
        if source[0] is not None and source not in on_the_way
    )


def _is_one_number(edge: Any) -> bool:
    return bool(math.prod(edge[0]._input_metadata[edge[1]].shape) == 1)


def _walk(starts: Iterable[Any], stops: Collection[Any]) -> set[Any]:
    """The edges of autograd's graph that lie before these, up to the stops."""
    reached, waiting = set(), list(starts)
    while waiting:
        edge = waiting.pop()
        if edge[0] is not None and edge not in reached:
            reached.add(edge)
            waiting.extend(() if edge in stops else edge[0].next_functions)
    return reached
