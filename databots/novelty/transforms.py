"""The asinh transforms of a column: a straight one for sums, and one that undoes skew."""

import numpy as np
import torch
from torch import Tensor

from rspn.tables.columns import Array, Quantity

STRAIGHT, BELL = "straight", "bell"
SELDOM = 0.1
"""A column is sparse if fewer of its cells than this leave its usual value."""
_WIDE = 1e4
"""A knee so far out that asinh is a straight line."""


def learn_transforms(columns: list[Quantity], x: Tensor, given: Tensor) -> dict[str, Tensor]:
    """For each way, the rows zero, knee, middle and spread of a Mixture: [4, columns]."""
    chosen = [
        _transforms(column, np.sort(x[given[:, place] > 0, place].numpy()))
        for place, column in enumerate(columns)
    ]
    ways = zip((STRAIGHT, BELL), np.transpose(chosen, (1, 2, 0)), strict=True)
    return {way: torch.tensor(transforms) for way, transforms in ways}


def _transforms(column: Quantity, x: Array) -> Array:
    """[way, 4]. The bell is the candidate that brings the values nearest to a normal curve."""
    x = x[:: 1 + len(x) // 1000] if len(x) else np.zeros(1)
    zero, knees = 0.0, [_WIDE, _WIDE, 3.0, 1.0]
    origin = column.origin
    sizes = np.sort(np.abs(x - origin))
    is_one_sided = min(np.mean(x < origin), np.mean(x > origin)) < 0.02
    if column.holds == "number" and is_one_sided and abs(origin) < 1000 and sizes[-1] > 0:
        filled = sizes[sizes > 0]
        small, usual = filled[len(filled) // 20], filled[len(filled) // 2]
        zeros = len(sizes) - len(filled)
        has_zeros = zeros > 0.01 * len(sizes) or (zeros > 1 and filled[0] < usual / 10)
        zero, knees = origin, [_WIDE, small if has_zeros else small / 100, usual / 2, 2 * usual]
        if len(filled) < SELDOM * len(sizes):  # too few to tell, so they may be of any size
            knees[1:] = [small / 10] * 3
    knee = np.array(knees).clip(1e-12)[:, None]
    u = (x - zero) / knee
    z, edge = np.arcsinh(u), len(x) // 50
    inner = slice(edge, len(x) - edge) if x[edge] < x[-1 - edge] else slice(None)
    middle, spread = z[:, inner].mean(1), 1.1 * z[:, inner].std(1)
    spread = np.where(spread > 1e-9 / _WIDE, spread, 1 / knee[:, 0])
    cost = np.log(spread) + np.log(knee * np.hypot(1, u[:, inner])).mean(1)
    # Where they fit alike, the logarithm wins: it shows a value that is ten times too small.
    bell = int(np.argmin(cost - [0, 0.02, 0, 0]))
    return np.stack([np.full(4, zero), knee[:, 0], middle, spread], 1)[[0, bell]]
