"""A `state_dict` as named tensors, so that a checkpoint holds it without a pickle."""

import collections
import json
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.runs.snapshot import Tensors

_LAYOUT = "layout"
_CONTAINERS: dict[str, Any] = {
    "counter": collections.Counter,
    "dict": dict,
    "list": list,
    "tuple": tuple,
}


def packed(state: Any) -> Tensors:
    """Tensors by number, and the rest as JSON. Functions and other objects are left out."""
    tensors: Tensors = {}

    def encoded(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors[name := str(len(tensors))] = value
            return {"tensor": name}
        for kind, container in _CONTAINERS.items():
            if isinstance(value, container):
                items = value.items() if isinstance(value, dict) else value
                return {kind: [encoded(item) for item in items]}
        value = value.item() if isinstance(value, np.generic) else value
        return value if value is None or isinstance(value, int | float | str) else {"object": None}

    layout = bytearray(json.dumps(encoded(state)).encode())
    return tensors | {_LAYOUT: torch.frombuffer(layout, dtype=torch.uint8)}


def unpacked(tensors: Tensors, like: Any = None) -> Any:
    """The inverse of `packed`. What that left out comes from the same place in `like`."""

    def decoded(value: Any, like: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, items),) = value.items()
        if kind == "object":
            return like
        if kind == "tensor":
            return tensors[items]
        if kind in ("list", "tuple"):
            parts = dict(enumerate(like)) if isinstance(like, list | tuple) else {}
            return _CONTAINERS[kind](decoded(item, parts.get(i)) for i, item in enumerate(items))
        parts = like if isinstance(like, dict) else {}
        pairs = ((decoded(item["tuple"][0], None), item["tuple"][1]) for item in items)
        return _CONTAINERS[kind]({key: decoded(item, parts.get(key)) for key, item in pairs})

    return decoded(json.loads(tensors[_LAYOUT].numpy().tobytes()), like)
