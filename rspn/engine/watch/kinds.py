"""Which Python values can be watched, and how two of them are compared."""

import collections
import contextlib
import enum
import functools
import numbers
import pathlib
import re
import sys
import types
from typing import Any

import numpy as np
import torch

from rspn.engine.internals import OPERATORS, sparse_parts
from rspn.engine.watch.paths import MISSING
from rspn.graph import Signal

_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "rspn"} - {"__main__"}
_LIBRARIES |= {"opt_einsum", "sympy", "einops"}  # they only rearrange calls of PyTorch
FOLLOWED = frozenset(["os", "torch.nn.utils.parametrize"])
"""Library modules whose globals are settings of the user's: `environ`, and the cache."""
_PURE = {
    *("torch", "numpy", "builtins", "math", "cmath", "_operator", "operator", "itertools"),
    *("functools", "_functools", "collections", "types", "typing", "_warnings", "_abc", "_bisect"),
}
"""Homes of compiled code whose answers depend only on their arguments."""
_VALUES = (
    *(numbers.Number, str, bytes, range, slice, np.generic, np.dtype, pathlib.PurePath, re.Pattern),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format, torch.finfo, enum.Enum, Signal),
    *(type(None), type(...), type(MISSING)),
)
_CODE = (
    *(np.ufunc, type(np.sum), torch.jit.ScriptFunction, *OPERATORS),
    *(type(functools.cache(len)), types.CodeType),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, types.GenericAlias, types.UnionType),
    type(collections.namedtuple("Pair", "first").first),  # type: ignore[attr-defined]
)
_TRANSPARENT = (
    *(object, types.SimpleNamespace, dict, collections.OrderedDict, collections.defaultdict),
    *(list, tuple, collections.deque, set, frozenset),
)
_HEAP_TYPE = 1 << 9


def home_of(item: Any) -> str:
    home = item.__name__ if isinstance(item, types.ModuleType) else getattr(item, "__module__", "")
    return home or ""


def is_library(home: str) -> bool:
    return home.partition(".")[0] in _LIBRARIES and home not in FOLLOWED


def is_value(item: Any) -> bool:
    """Whether `item` cannot change, so that comparing it is enough."""
    if isinstance(item, tuple | frozenset) and not type(item).__dictoffset__:
        return all(map(is_value, item))
    return isinstance(item, _VALUES)


def is_pure_code(item: Any) -> bool:
    """Whether `item` is a compiled function that keeps no state."""
    if isinstance(item, types.BuiltinFunctionType):
        if item.__module__:
            return has_pure_home(item)
        if item.__self__ is None or isinstance(item.__self__, type):
            return has_pure_home(item.__self__)
    return isinstance(item, _CODE)


def has_pure_home(item: Any) -> bool:
    if isinstance(item, type) and issubclass(item, _VALUES):
        return True
    home = home_of(item) if item is not None else "builtins"
    return home.partition(".")[0] in _PURE and not home.startswith("numpy.random")


def is_compiled(kind: type) -> bool:
    new = vars(kind).get("__new__")
    return not kind.__flags__ & _HEAP_TYPE or isinstance(new, types.BuiltinFunctionType)


def is_transparent(kind: type) -> bool:
    """Whether an instance holds nothing but its attributes and items."""
    return all(base in _TRANSPARENT or not is_compiled(base) for base in kind.__mro__)


def same(now: Any, then: Any) -> bool:
    """Whether `now` is as good as `then`."""
    return now is then or (type(now) is type(then) and is_value(now) and bool(now == then))


def contents(array: Any) -> tuple[Any, ...]:
    """All that a tensor or array holds, in a form that can be compared."""
    if not isinstance(array, torch.Tensor):
        return type(array), array.shape, array.dtype, array.tobytes()
    form = array.shape, array.dtype, array.requires_grad
    if array.layout != torch.strided:
        return form, *map(contents, sparse_parts(array.detach().to_sparse_coo()))
    with contextlib.suppress(RuntimeError, TypeError):  # the quick way, for most tensors
        return form, array.numpy().tobytes()
    with contextlib.suppress(RuntimeError, TypeError):
        flat = array.detach().resolve_conj().flatten().contiguous()
        return form, flat.view(torch.uint8).numpy(force=True).tobytes()
    return form, None  # it holds no numbers of its own, as under torch.func
