"""What the trainer needs of a `torch.nn.Module`, whether or not it is a graph."""

import functools
import inspect
import itertools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch.nn import Module

from rspn.errors import InputError
from rspn.network import Network, network_from_spec, network_to_spec

OUTPUT = "output"
"""The name of what a plain module returns, unless that is a dict."""


def device_of(net: Module) -> torch.device:
    tensors = itertools.chain(net.parameters(), net.buffers())
    return net.device if isinstance(net, Network) else next(tensors, torch.empty(0)).device


def graphs_in(net: Module) -> list[Network]:
    """The outermost graphs in `net`. Each chooses its own engine."""
    if isinstance(net, Network):
        return [net]
    return [graph for child in net.children() for graph in graphs_in(child)]


def work_counted(net: Module) -> list[int]:
    """What `engine=auto` has seen in each graph. With that restored, it makes the same choices."""
    return [graph.work_counted for graph in graphs_in(net)]


def count_work(net: Module, counts: Iterable[int]) -> None:
    for graph, count in zip(graphs_in(net), counts, strict=False):
        graph.work_counted = count


def parameters_of(module: Module) -> Mapping[str, inspect.Parameter]:
    """Those of its `forward`."""
    return _signature(type(module).forward).parameters


@functools.lru_cache
def _signature(forward: Any) -> inspect.Signature:
    return inspect.signature(functools.partial(forward, None))


def call(module: Module, inputs: dict[str, Any], lengths: Any, *state: Any) -> Any:
    """Call a plain module. Inputs go by name if `forward` has those names, and else in order."""
    device, parameters = device_of(module), parameters_of(module)
    given = {n: v.to(device) if isinstance(v, torch.Tensor) else v for n, v in inputs.items()}
    named = {"lengths": lengths} if lengths is not None and "lengths" in parameters else {}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    by_name = all(name in parameters or (takes_any and name.isidentifier()) for name in given)
    if not by_name or list(given) == list(parameters)[: len(given)]:
        return module(*given.values(), *state, **named)
    return module(**given, **named, **({"state": state[0]} if state else {}))


def named_outputs(result: Any) -> dict[str, Any]:
    return dict(result) if isinstance(result, Mapping) else {OUTPUT: result}


@torch.no_grad()
def redraw_weights(module: Module) -> None:
    """As a new graph would draw them, or else by each layer's own `reset_parameters`."""
    if isinstance(module, Network):
        with suppress(InputError):  # a graph with an unregistered node cannot be built again
            fresh = dict(network_from_spec(network_to_spec(module)).named_parameters())
            for name, weight in module.named_parameters():
                weight.copy_(fresh.get(name, fresh.get(name.removesuffix("_orig"), weight)))
            return
    for child in module.children():
        redraw_weights(child)
    if reset := getattr(module, "reset_parameters", getattr(module, "_reset_parameters", None)):
        reset()
