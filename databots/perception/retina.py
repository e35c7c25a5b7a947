"""A window of cells as features."""

import numpy as np
import torch
from torch import Tensor

from databots.world import Format, Kind, Page, Window
from rspn import Grid, Node, register

_KINDS = [kind for kind in Kind if kind != Kind.EMPTY]
_SEEN = [flag for flag in Format if flag != Format.NUMBER]
_MARKS = ["filled", *(str(member.name).lower() for member in (*_KINDS, *_SEEN))]
RECEPTORS = (*_MARKS, "value", "length")
FEATURES = (*_MARKS, "size", "length")


@register("databots.retina")
class Retina(Node):
    """RECEPTORS to FEATURES, [batch, channel, rows, columns].

    The marks pass unchanged;  size = log(1 + |value|) / 10;  length = log(1 + letters) / 4
    """

    def setup(self, x: Grid) -> None:
        if x.shape[0] != len(RECEPTORS):
            raise ValueError(f"expected {len(RECEPTORS)} channels, got {x.shape[0]}")
        self.output = Grid(*x.shape)

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        marks, value, length = x[:, :-2], x[:, -2:-1], x[:, -1:]
        return torch.cat([marks, value.abs().log1p() / 10, length.log1p() / 4], 1), None


def receptors(window: Window) -> Tensor:
    """[RECEPTORS, rows, columns]."""
    kind = window.kind
    marks = [kind != Kind.EMPTY, *(kind == k for k in _KINDS)]
    marks += [window.flags & flag.value > 0 for flag in _SEEN]
    length = np.strings.str_len(window.written) * (kind == Kind.TEXT)
    values = np.nan_to_num(window.value)
    return torch.from_numpy(np.stack([*marks, values, length]).astype(np.float32))


def retina(page: Page, top: int, left: int, height: int, width: int) -> Tensor:
    """[FEATURES, height, width] of any window. An empty cell is all zeros."""
    return Retina().step(receptors(page.window(top, left, height, width))[None], None)[0][0]
