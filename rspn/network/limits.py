"""Refusing graphs that are nested without end or absurdly large, before they use time or memory."""

import math
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from rspn.errors import WiringError
from rspn.graph import Node

MAX_NODES = 1000
MAX_NESTED_NODES = 10_000
MAX_NESTING = 16
MAX_SPEC_VALUES = 5_000_000
MAX_SPEC_WEIGHTS = 500_000_000
TOO_DEEP = f"Graphs may nest {MAX_NESTING} deep"
TOO_MANY = f"A graph may have {MAX_NESTED_NODES:,} nodes, counting those nested in it"
_LEVELS = 4 * MAX_NESTING
"""Of modules or of containers. One graph inside another takes two or three."""


def check_depth(node: Node) -> None:
    level: set[torch.nn.Module] = {node}
    for _ in range(_LEVELS):
        level = {child for module in level for child in module.children()}
        if not level:
            return
    raise WiringError(f"{TOO_DEEP}; this {type(node).__name__} is deeper, or holds itself.")


def check_spec_size(spec: Any) -> None:
    """YAML aliases can make a few lines stand for any amount, so each part is measured once."""
    measured: dict[tuple[int, int], tuple[int, int]] = {}

    def measure(part: Any, depth: int) -> tuple[int, int]:
        if depth > _LEVELS:
            raise WiringError(f"{TOO_DEEP}; this one is deeper, or holds itself.")
        if (id(part), depth) not in measured:
            items = part.values() if isinstance(part, dict) else part
            inner = [measure(i, depth + 1) for i in items if isinstance(i, dict | list | tuple)]
            values = len(part) + sum(values for values, _ in inner)
            nodes = (isinstance(part, dict) and "type" in part) + sum(nodes for _, nodes in inner)
            measured[id(part), depth] = values, nodes
        return measured[id(part), depth]

    values, nodes = measure([spec], 0)
    if nodes > MAX_NESTED_NODES:
        raise WiringError(f"{TOO_MANY}; this one has {nodes:,}.")
    if values > MAX_SPEC_VALUES:
        raise WiringError(f"A graph's description may hold {MAX_SPEC_VALUES:,} values.")


class WeightBudget(TorchFunctionMode):
    """Counts the numbers in new tensors, and refuses the one that would pass the limit."""

    _SIZED = frozenset([torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn])

    def __init__(self) -> None:
        super().__init__()
        self._numbers = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and (func in self._SIZED or func in (torch.full, torch.eye)):
            sizes = args[0] if isinstance(args[0], list | tuple) else args
            self._numbers += math.prod((*sizes, *sizes)[:2] if func is torch.eye else sizes)
            if self._numbers > MAX_SPEC_WEIGHTS:
                raise WiringError(
                    f"A graph from a config or a run may have {MAX_SPEC_WEIGHTS:,} weights; "
                    f"this one has {self._numbers:,} or more."
                )
        return func(*args, **(kwargs or {}))
