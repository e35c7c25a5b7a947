"""The uniform numbers behind a step's random draws.

Each is a hash of a call's key, the sample, the time and its index in the step. So a kernel makes
them where it needs them, whatever its lanes and threads, and eager can be given the same ones.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

KEY_SIZE = 3
"""A key is two random whole numbers below KEY_RANGE, and the number of the call's first sample."""
KEY_RANGE = 1 << 24
BITS = 23
"""Of a uniform number. With the half that keeps it off 0 and 1, that fills a float32."""

first_sample: ContextVar[int] = ContextVar("first_sample", default=0)
"""Set by a process that runs one part of a batch, to draw what the whole batch would."""


def fill_keys(keys: Tensor) -> Tensor:
    """Fill [..., KEY_SIZE] floats from PyTorch's generator."""
    keys.random_(KEY_RANGE).numpy()[..., 2] = first_sample.get()
    return keys


def new_keys(count: int, dtype: torch.dtype) -> Tensor:
    """The keys that `count` calls would draw, a row each."""
    return fill_keys(torch.empty(count, KEY_SIZE, dtype=dtype, device="cpu"))


def stream_of(key: Sequence[Any], sample: Any, time: Any) -> tuple[Any, Any]:
    """The 64 bits that start one sample's step. Every argument is of unsigned 32-bit words."""
    first = _mixed(_mixed(key[0] + 0x9E3779B9) + sample)
    second = _mixed(_mixed(key[1] ^ first) + time)
    return first ^ _mixed(second), second


def bits_of(stream: tuple[Any, Any], index: Any) -> Any:
    return _mixed(_mixed(stream[0] + index) ^ stream[1]) >> (32 - BITS)


def uniforms(key: Any, samples: Any, times: Any, indices: Any) -> NDArray[np.float64]:
    """Numbers in (0, 1). The last three arguments broadcast."""
    key, samples, times, indices = (
        np.atleast_1d(np.asarray(part).astype(np.uint32)) for part in (key, samples, times, indices)
    )
    return (bits_of(stream_of(key[:, None], samples, times), indices) + 0.5) / (1 << BITS)


def _mixed(word: Any) -> Any:
    """Wellons's lowbias32, a bijection in which each bit flips half of the others."""
    word = (word ^ (word >> 16)) * 0x7FEB352D
    word = (word ^ (word >> 15)) * 0x846CA68B
    return word ^ (word >> 16)
