"""Finding and swapping the weights that a circuit reads."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch

if TYPE_CHECKING:
    from rspn.engine.circuit import Circuit

Slots = dict[str, tuple[Any, str]]
"""Where each parameter and buffer is kept, by `state_dict` name: (its module's dict, its key)."""


def weight_slots(circuit: "Circuit") -> Slots:
    """A module that is reached by several paths counts once, under the first."""
    slots: Slots = {name: (circuit.outside, name) for name in circuit.outside}
    for path, module in circuit.named_modules():
        for table in (module._parameters, module._buffers):
            holder = _WithAliases.if_any(table, module)
            slots |= {f"{path}.{k}": (holder, k) for k, w in table.items() if is_weight(w)}
    return slots


def is_weight(tensor: torch.Tensor | None) -> bool:
    """A sparse tensor is a constant instead, so that a kernel can be made for its pattern."""
    return tensor is not None and tensor.layout == torch.strided


def stand_in(weight: torch.Tensor) -> torch.Tensor:
    """A copy to trace, with all that a step may branch on: class, flag and attributes."""
    copy = weight.detach().cpu().clone()
    if isinstance(weight, torch.nn.Parameter):
        copy = torch.nn.Parameter(copy, requires_grad=False)
    vars(copy).update(vars(weight))
    return copy.requires_grad_(weight.requires_grad)


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    """A Program holds a complex tensor as pairs of real numbers."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


class _WithAliases:
    """A module's weights, when it also keeps them in plain dicts or lists of its own."""

    def __init__(self, table: dict[str, Any], others: list[Any]) -> None:
        self._table, self._others = table, others

    @classmethod
    def if_any(cls, table: dict[str, Any], module: torch.nn.Module) -> Any:
        ids = {id(weight) for weight in table.values() if weight is not None}
        others = [
            other
            for other in (vars(module).values() if ids else ())
            if type(other) in (dict, list) and other is not table
            if any(id(item) in ids for _, item in _items(other))
        ]
        return cls(table, others) if others else table

    def __getitem__(self, key: str) -> Any:
        return self._table[key]

    def __setitem__(self, key: str, tensor: torch.Tensor) -> None:
        for other in self._others:
            for place in [place for place, item in _items(other) if item is self._table[key]]:
                other[place] = tensor
        self._table[key] = tensor


def _items(collection: Any) -> Any:
    return collection.items() if isinstance(collection, dict) else enumerate(collection)


def read(slots: Slots) -> dict[str, torch.Tensor]:
    return {name: holder[key] for name, (holder, key) in slots.items()}


def write(slots: Slots, weights: Mapping[str, torch.Tensor]) -> None:
    for name, tensor in weights.items():
        holder, key = slots[name]
        holder[key] = tensor


@contextmanager
def swapped(slots: Slots, weights: Mapping[str, torch.Tensor]) -> Iterator[None]:
    original = read(slots)
    write(slots, weights)
    try:
        yield
    finally:
        write(slots, original)
