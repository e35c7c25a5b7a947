"""Running steps eagerly on the noise that a kernel would give them."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.engine.conditional import guard_opener
from rspn.engine.internals import DispatchMode
from rspn.engine.lowering.sampling import is_random, sampled
from rspn.engine.noise import uniforms
from rspn.engine.program import Draw
from rspn.engine.substitutes import Substituting
from rspn.errors import NotFusable


class SameDraws(DispatchMode):
    """Within it, a Program's steps run from time 0 on `batch` samples and draw from `key`."""

    def __init__(self, draws: Sequence[Draw], key: Tensor, batch: int) -> None:
        super().__init__()
        self._draws, self._batch, self._made = draws, batch, 0
        self._key, self._dtype = key.tolist(), key.dtype

    def __enter__(self) -> "SameDraws":
        """Steps must also take the traced way: through both sides of a `when`, for instance."""
        self._leave = ExitStack()
        self._leave.callback(guard_opener.reset, guard_opener.set(nullcontext))
        self._leave.enter_context(Substituting())
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        with self._leave:
            super().__exit__(*error)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if is_random(func):
            return sampled(func, self._uniform, args, kwargs or {})
        return func(*args, **(kwargs or {}))

    def _uniform(self, shape: Sequence[int]) -> Tensor:
        if not math.prod(shape):
            return torch.empty(*shape, dtype=self._dtype)
        time, turn = divmod(self._made, len(self._draws))
        self._made += 1
        draw = self._draws[turn]
        # Without state, the steps run all at once, as further rows of each sample.
        rows = np.arange(math.prod(shape) // draw.value.size)[:, None]
        sample, later = np.divmod(rows, max(1, len(rows) // self._batch))
        indices = draw.first + np.arange(draw.value.size)
        sample = 0 * sample if draw.axis is None else sample + self._key[2]
        numbers = uniforms(self._key, sample, time + later, indices)
        numbers = numbers.reshape(-1, *draw.value.shape)
        if len(shape) == len(draw.value.shape):  # or else vmap has put the samples first
            numbers = np.moveaxis(numbers, 0, draw.axis or 0)
        return torch.from_numpy(numbers.reshape(tuple(shape))).to(self._dtype)


def with_batch_axes(one: Sequence[Draw], two: Sequence[Draw]) -> list[Draw]:
    """The draws of one sample, each with the axis that is twice as long for two, if any is."""
    refusal = NotFusable("A step draws random numbers that are neither by sample nor shared.")
    if [len(draw.value.shape) for draw in one] != [len(draw.value.shape) for draw in two]:
        raise refusal
    found = []
    for draw, wider in zip(one, two, strict=True):
        growth = np.divide(wider.value.shape, draw.value.shape)
        axes = np.flatnonzero(growth != 1)
        if growth[axes].tolist() not in ([], [2]):
            raise refusal
        found.append(draw._replace(axis=int(axes[0]) if len(axes) else None))
    return found
