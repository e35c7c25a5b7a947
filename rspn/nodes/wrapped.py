"""Any `torch.nn.Module` as a node, and such a module as plain data."""

import collections
import inspect
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError, WiringError
from rspn.graph import Integer, Node, Signal, register, registry
from rspn.graph.node import copy_of
from rspn.graph.signals import Real, signal_from_spec
from rspn.nodes.grids import real_signal

_STATE_NAMES = frozenset(["h", "hx", "hidden", "hidden_state", "state", "states", "mem", "carry"])


@register("module")
class Wrapped(Node):
    """y = module(x), for a module that maps one [batch, ...] tensor to another.

    Args:
        module: A `torch.nn.Module`, or plain data such as
            `{"class": "Linear", "in_features": 3, "out_features": 2}`, or a list of those for a
            Sequential.
        output: The size or signal of the output, only if a loop needs it known early.
    """

    def __init__(self, module: Any, output: Signal | int | None = None) -> None:
        super().__init__(None if output is None else signal_from_spec(output))
        self.module = module if isinstance(module, torch.nn.Module) else module_from_data(module)
        if not isinstance(self.module, torch.nn.Module):
            raise WiringError(f"Expected a torch.nn.Module, got {module!r}.")
        _check_no_memory(self.module)

    def setup(self, x: Real | Integer) -> None:
        like = next(self.module.parameters(), torch.empty(0))
        blank = x.zeros(2, like.dtype, like.device)
        try:
            with torch.no_grad():
                # A copy, so that the probe leaves modes and running statistics alone.
                y = copy_of(self.module).eval()(blank)
        except (RuntimeError, TypeError, IndexError) as error:
            raise ValueError(f"the module refuses it: {error}") from error
        if not isinstance(y, Tensor) or not y.is_floating_point() or y.shape[:1] != (2,):
            raise ValueError("the module should return one [batch, ...] tensor of real numbers")
        self.output = self.output or real_signal(y.shape[1:])

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        y = self.module(x)
        return y[:, None] if y.ndim == 1 else y, None

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"module": module_to_data(self.module)}


def _check_no_memory(module: torch.nn.Module) -> None:
    """Layers in a Sequential are given one tensor, so a cell there would forget at each step."""
    if isinstance(module, torch.nn.Sequential):
        for layer in module:
            _check_no_memory(layer)
    elif isinstance(module, torch.nn.RNNCellBase | torch.nn.RNNBase) or _takes_state(module):
        raise WiringError(
            f"{type(module).__name__} has a state, which Wrapped would not keep from one step to "
            "the next. Use rspn.Recurrent(cell)."
        )


def _takes_state(module: torch.nn.Module) -> bool:
    second = list(inspect.signature(module.forward).parameters)[1:2]
    return bool(_STATE_NAMES.intersection(second))


def module_to_data(value: Any) -> Any:
    """A module's class by name, and its arguments as read from attributes of the same names."""
    if not isinstance(value, torch.nn.Module):
        return value
    kind = type(value)
    if kind is torch.nn.Sequential:
        layers = {name: module_to_data(layer) for name, layer in value._modules.items()}
        numbered = list(layers) == list(map(str, range(len(layers))))
        return list(layers.values()) if numbered else {"class": "Sequential", "layers": layers}
    standard = _standard_layer(kind.__name__) is kind
    data: dict[str, Any] = {"class": kind.__name__ if standard else registry.name_of(value)}
    for name, parameter in inspect.signature(kind).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if name in value._parameters:  # as Linear's `bias`
            data[name] = value._parameters[name] is not None
        elif hasattr(value, name):
            data[name] = module_to_data(getattr(value, name))
        elif parameter.default is parameter.empty:
            raise InputError(
                f"{kind.__name__} cannot be saved: it should keep its argument {name!r} "
                f"as self.{name}."
            )
    return data


def module_from_data(data: Any) -> Any:
    if isinstance(data, list):
        items = [module_from_data(item) for item in data]
        layers = items and all(isinstance(item, torch.nn.Module) for item in items)
        return torch.nn.Sequential(*items) if layers else items
    if not isinstance(data, dict) or "class" not in data:
        return data
    if data["class"] == "Sequential":
        layers = data.get("layers", {}).items()
        return torch.nn.Sequential(
            collections.OrderedDict((n, module_from_data(d)) for n, d in layers)
        )
    kind = _standard_layer(data["class"]) or registry.lookup("module", data["class"])
    return kind(
        **{name: module_from_data(value) for name, value in data.items() if name != "class"}
    )


def _standard_layer(name: str) -> Any:
    kind = vars(torch.nn).get(name)
    return kind if isinstance(kind, type) and issubclass(kind, torch.nn.Module) else None
