"""Tensors that may give a user's data away, saved so that only that same data opens them."""

import hashlib
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from rspn.engine.internals import pytree
from rspn.runs.snapshot import Tensors

_MARK = bytes(16)
"""Put first, to tell whether the key is right."""


def sealed(tensors: Tensors, key: Any) -> Tensor:
    """As bytes. `key` is nested tensors, arrays and plain values, and must seal nothing else."""
    content = _MARK + _bytes_of(tensors)
    return torch.from_numpy(_masked(np.frombuffer(content, np.uint8), key))


def unsealed(content: Tensor, key: Any) -> Tensors | None:
    """None if it was sealed with another key."""
    opened = _masked(content.numpy(), key).tobytes()
    return safetensors.torch.load(opened[len(_MARK) :]) if opened.startswith(_MARK) else None


def _masked(content: np.ndarray, key: Any) -> np.ndarray:
    """A stream cipher, which is its own inverse: XOR with the SHAKE-256 of the key."""
    stream = hashlib.shake_256()
    for leaf in pytree.tree_leaves(key):
        if isinstance(leaf, Tensor):
            stream.update(_bytes_of({"": leaf}))
        else:
            stream.update(repr(np.asarray(leaf).tolist()).encode())
    return content ^ np.frombuffer(stream.digest(len(content)), np.uint8)


def _bytes_of(tensors: Tensors) -> bytes:
    own = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    return safetensors.torch.save(own)
