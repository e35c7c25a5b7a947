"""The contract that every node keeps."""

import copy
import functools
import inspect
import math
import numbers
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch

from rspn.errors import WiringError
from rspn.graph.signals import Signal

Module = TypeVar("Module", bound=torch.nn.Module)


class Port(NamedTuple):
    """An input of a node: a signal class, or one exact signal."""

    expects: Any
    optional: bool = False

    def accepts(self, signal: Signal) -> bool:
        if isinstance(self.expects, Signal):
            return self.expects.accepts(signal)
        return isinstance(signal, self.expects)


class Node(torch.nn.Module):
    """A part of a graph, defined by one pure `step`.

    Either argument may wait for `setup`, but a loop resolves only if some node on it declares its
    output here.

    Args:
        output: A Signal, or a dict of them for several outputs.
        state: None, a Signal, or a tuple or dict of them.
    """

    kind: ClassVar[str] = "node"
    differentiable: bool = True
    """Whether gradients pass from the node's outputs to its inputs and weights."""
    bidirectional: bool = False
    """Whether a graph should run a second copy of the node over the reversed sequence."""
    reads_both_ways: ClassVar[bool] = False
    """Whether this is such a pair."""
    choices: Mapping[str, Any] = MappingProxyType({})
    """Discrete settings to evolve, by name: the count of values of a buffer's entries, a list of
    options for an attribute, or the alphabet of a text attribute."""
    _call: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        node = super().__new__(cls)
        node.__dict__["_call"] = (args, kwargs)  # a saved run repeats this call
        return node

    def __init__(self, output: Any = None, state: Any = None) -> None:
        super().__init__()
        self.output = output
        self.state = state

    def setup(self, *args: Any, **kwargs: Any) -> None:
        """Create weights, given each input's Signal.

        The parameters of an override name the input ports, their annotations say which signals
        they accept, and a default of None makes one optional. Raise ValueError to refuse a signal.

        Args:
            *args: The Signal at each port, in order.
            **kwargs: The same, by the port's name.
        """

    def step(self, inputs: Any, state: Any, /) -> tuple[Any, Any]:
        """Take one time step. Override this.

        Args:
            inputs: A [batch, ...] tensor for one port, and a tuple in port order for several. A
                node without ports gets an empty [batch, 0] tensor.
            state: The state after the step before.

        Returns:
            (output, next state), each shaped as declared with the batch axis first.
        """
        raise WiringError(f"{type(self).__name__} needs a step(inputs, state) method.")

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Any:
        """The state before the first step: zeros, unless overridden.

        Args:
            batch: The number of samples.
            dtype: The network's type of real numbers.
            device: Where the network is.

        Returns:
            The state as declared, with the batch axis first.
        """
        if isinstance(self.state, Signal):
            return self.state.zeros(batch, dtype, device)
        parts = flatten(self.state, self.state, "")
        zeros = {name: part.zeros(batch, dtype, device) for name, part in parts.items()}
        return unflatten(self.state, zeros, "")

    def make_room(self, state: Any, steps: int) -> Any:
        """For a memory that grows: called before each run of steps.

        Args:
            state: The state so far.
            steps: How many more steps it must be able to hold.

        Returns:
            `state`, enlarged if need be.
        """
        return state

    def directions(self) -> tuple[Self, Self]:
        """For a `bidirectional` node: the one that reads forwards, and the one backwards."""
        return self, copy_of(self)

    def has_own_loop(self) -> bool:
        """Whether `own_loop(x, state)` does what `step` would over [batch, time, ...] inputs."""
        return False

    def ports(self) -> dict[str, Port]:
        """The input ports by name, as the parameters of `setup` declare them."""
        if type(self).setup is Node.setup:
            return {"x": Port(Signal)}
        return {
            name: Port(
                Signal if given.annotation in (given.empty, Any) else given.annotation,
                optional=given.default is None,
            )
            for name, given in inspect.signature(self.setup, eval_str=True).parameters.items()
        }

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments by name, with defaults filled in."""
        signature = inspect.signature(self.__init__)  # type: ignore[misc]
        bound = signature.bind(*self._call[0], **self._call[1])
        bound.apply_defaults()
        named = dict(bound.arguments)
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                named |= named.pop(name)
        return named


def flatten(declared: Any, value: Any, name: str) -> dict[str, Any]:
    """Name the parts of an output or state: `name` alone, or `name.part` for each part."""
    if declared is None:
        return {}
    if isinstance(declared, Signal):
        return {name: value}
    if isinstance(declared, dict):
        return {f"{name}.{part}": value[part] for part in declared}
    return dict(zip(_tuple_names(declared, name), value, strict=True))


def unflatten(declared: Any, named: dict[str, Any], name: str) -> Any:
    """The inverse of `flatten`."""
    if declared is None:
        return None
    if isinstance(declared, Signal):
        return named[name]
    if isinstance(declared, dict):
        return {part: named[f"{name}.{part}"] for part in declared}
    parts = [named[part] for part in _tuple_names(declared, name)]
    return getattr(declared, "_make", tuple)(parts)


def state_parts(node: Node, name: str) -> dict[str, str]:
    """The name of each part of a node's state, by the name of the signal that would show it.

    That is the part's own name, or `name.state` and `name.state.part` where an output has it.
    """
    outputs = flatten(node.output, node.output, name)
    return {
        f"{name}.state{part.removeprefix(name)}" if part in outputs or part == name else part: part
        for part in flatten(node.state, node.state, name)
    }


def _tuple_names(declared: tuple[Signal, ...], name: str) -> list[str]:
    return _part_names(getattr(declared, "_fields", range(len(declared))), name)


@functools.lru_cache(maxsize=4096)
def _part_names(parts: range | tuple[str, ...], name: str) -> list[str]:
    return [f"{name}.{part}" for part in parts]


def positive(name: str, value: Any, most: float = math.inf) -> int:
    """Check a constructor argument that must be a whole number above 0."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise WiringError(f"{name} must be a whole number above 0, got {value!r}.")
    if int(value) > most:
        raise WiringError(f"{name} may be at most {most:,}, got {value:,}.")
    return int(value)


def copy_of(module: Module, memo: dict[int, Any] | None = None) -> Module:
    """`deepcopy`, which by itself refuses the derived weight that a pruned layer keeps."""
    derived = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, derived | (memo or {}))
