"""The memory that kernels run with."""

import weakref
from collections import deque
from contextlib import suppress

import numpy as np
import torch

from rspn.engine.kernel.layout import VECTOR_BYTES

SMALLEST_KEPT = 1 << 20
LARGEST_KEPT = 1 << 29
"""Bytes. A fresh page costs more than the arithmetic done in it, so tapes are used again."""

_spare: deque[np.ndarray] = deque(maxlen=2)


def lease(floats: int, dtype: torch.dtype) -> torch.Tensor:
    """Uninitialised memory that is kept for another call once the tensor is gone."""
    needed = floats * dtype.itemsize
    if needed < SMALLEST_KEPT:
        return torch.empty(floats, dtype=dtype, device="cpu")
    block = None
    with suppress(IndexError):
        while block is None or len(block) < needed:
            block = _spare.pop()
    if block is None or len(block) < needed:
        block = np.empty(needed + VECTOR_BYTES, np.uint8)  # NumPy asks for huge pages
        block = block[-block.ctypes.data % VECTOR_BYTES :]
    window = block[:needed]
    if needed <= LARGEST_KEPT:
        weakref.finalize(window, _spare.append, block)
    return torch.from_numpy(window).view(dtype)
