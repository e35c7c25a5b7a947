"""The memory that kernels run with."""

import functools
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
import torch

from rspn.engine.kernel.layout import VECTOR_BYTES

SMALLEST_KEPT = 1 << 20
MOST_KEPT = 1 << 30
"""Bytes. A fresh page costs more than the arithmetic done in it, so tapes are used again."""
BLOCKS_KEPT = 8
LARGEST_IDLE = 1 << 25

_idle: deque[torch.Tensor] = deque(maxlen=1)
_spare: dict[int, np.ndarray] = {}
"""By id, the oldest first. Any thread may give a block back at any time."""


def lease(floats: int, dtype: torch.dtype) -> torch.Tensor:
    """Uninitialised memory that is kept for another call once the tensor is gone."""
    needed = floats * dtype.itemsize
    if needed < SMALLEST_KEPT:
        return _nothing(dtype).new_empty(floats)
    fitting = sorted((len(b), key) for key, b in _spare.copy().items() if 1 <= len(b) / needed <= 4)
    block = _spare.pop(fitting[0][1], None) if fitting else None
    if block is None:
        _forget(MOST_KEPT // 2 - needed)
        block = np.empty(needed + VECTOR_BYTES, np.uint8)  # NumPy asks for huge pages
        block = block[-block.ctypes.data % VECTOR_BYTES :]
    window = block[:needed]
    if needed <= MOST_KEPT // 2:
        weakref.finalize(window, _keep, block)
    return torch.from_numpy(window).view(dtype)


def set_aside(memory: torch.Tensor) -> None:
    """Hold memory that nothing will read again for `take_up`, which is quicker than a lease."""
    if memory.nbytes <= LARGEST_IDLE:
        _idle.append(memory)


def take_up(floats: int, dtype: torch.dtype) -> torch.Tensor:
    with suppress(IndexError):
        memory = _idle.pop()
        if memory.dtype is dtype and memory.numel() >= floats:
            return memory
    return lease(floats, dtype)


@functools.cache
def _nothing(dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device="cpu")


def _keep(block: np.ndarray) -> None:
    _spare[id(block)] = block
    _forget(MOST_KEPT)


def _forget(room: int) -> None:
    """Keep only the latest blocks, of `room` bytes in all."""
    for count, (key, block) in enumerate(reversed(_spare.copy().items())):
        room -= len(block)
        if room < 0 or count >= BLOCKS_KEPT:
            _spare.pop(key, None)
