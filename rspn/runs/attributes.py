"""Plain attributes that were changed after a network was built, such as a stack's depth."""

import functools
import types
from typing import Any

import numpy as np
import torch

from rspn.errors import InputError
from rspn.network import Network

_BOOKKEEPING = frozenset([*vars(torch.nn.Module()), "_call", "_placed"])
_MAX_DEPTH = 16
_ABSENT = object()


def changed_attributes(net: Network, rebuilt: Network) -> dict[str, Any]:
    """What must be set on `rebuilt` for it to act like `net`, as JSON data by dotted name."""
    ours, theirs = _modules(net), _modules(rebuilt)
    changed = {}
    for path in ours | theirs:
        module, fresh = ours.get(path), theirs.get(path)
        if type(module) is not type(fresh) or _hooks(module) != _hooks(fresh):
            raise InputError(
                f"{path!r} cannot be saved: a module or hook was added, removed or replaced "
                "there after the network was built. Do that in the node's setup, or undo it "
                "before saving, as torch.nn.utils.prune.remove does. To train unsaved, omit out=."
            )
        if isinstance(module, Network):
            continue
        for name in sorted((vars(module).keys() | vars(fresh).keys()) - _BOOKKEEPING):
            value = vars(module).get(name, getattr(type(module), name, _ABSENT))
            if not _same(value, vars(fresh).get(name, _ABSENT), 0):
                changed[f"{path}.{name}"] = _encoded(f"{path}.{name}", value, 0)
    return changed


def set_attributes(net: Network, changed: dict[str, Any]) -> None:
    for dotted, value in changed.items():
        path, _, name = dotted.rpartition(".")
        vars(net.get_submodule(path))[name] = _decoded(value)


def _modules(net: Network) -> dict[str, Any]:
    return {path: module for path, module in net.named_modules(remove_duplicate=False) if path}


def _hooks(module: Any) -> int:
    return len(module._forward_hooks) + len(module._forward_pre_hooks)


def _same(a: Any, b: Any, depth: int) -> bool:
    if a is b:
        return True
    if type(a) is not type(b) or depth > _MAX_DEPTH:
        return False
    if isinstance(a, torch.nn.Module | torch.nn.Parameter):
        return True  # compared where they are registered
    if isinstance(a, torch.Tensor):
        return a.dtype == b.dtype and torch.equal(a.cpu(), b.cpu())
    if isinstance(a, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(_same(x, y, depth + 1) for x, y in zip(a, b, strict=True))
    if isinstance(a, dict):
        return _same(list(a.items()), list(b.items()), depth)
    parts = _parts(a)
    return bool(a == b) if parts is None else _same(parts, _parts(b), depth + 1)


def _parts(value: Any) -> Any:
    """What defines an object that `==` would compare by identity; None for any other."""
    if isinstance(value, types.FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, closure
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    return getattr(value, "__dict__", None) or None


def _encoded(name: str, value: Any, depth: int) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if depth < _MAX_DEPTH and type(value) in (list, tuple, dict):
        items = value.items() if isinstance(value, dict) else value
        return {type(value).__name__: [_encoded(name, item, depth + 1) for item in items]}
    raise InputError(
        f"The attribute {name} cannot be saved: it differs from a newly built node's, and is not "
        "made of numbers, text, lists and dicts. Keep a tensor in a buffer (register_buffer)."
    )


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, items),) = value.items()
    return {"list": list, "tuple": tuple, "dict": dict}[kind](map(_decoded, items))
