"""Operations that only move numbers, or fill with zeros: running one on ids gives its View."""

from typing import Any

import numpy as np
import torch

from rspn.engine.internals import no_dispatch, pytree
from rspn.engine.lowering.complexes import Complex, as_complex
from rspn.engine.lowering.terms import Term, Writer

MOVES = frozenset(
    [
        *("cat", "stack", "clone", "flip", "roll", "repeat", "tril", "triu", "im2col"),
        *("slice_backward", "select_backward", "slice_scatter", "select_scatter"),
        *("diagonal_backward", "diagonal_scatter", "diag_embed", "constant_pad_nd"),
        *(f"{kind}_pad{axes}d" for kind in ("reflection", "replication") for axes in (1, 2, 3)),
        *(f"upsample_nearest{axes}d" for axes in (1, 2, 3)),
    ]
)


def moved(writer: Writer, func: Any, args: Any, kwargs: Any) -> Term | Complex:
    def part(which: str) -> Term:
        def ids(x: Term | Complex) -> torch.Tensor:
            return torch.from_numpy(getattr(as_complex(writer, x), which).ids.astype(np.float64))

        on_ids = pytree.tree_map_only((Term, Complex), ids, (args, kwargs))
        if func is torch.ops.aten.constant_pad_nd.default and len(args) > 2:
            on_ids = (*on_ids[0][:2], int(getattr(as_complex(writer, args[2]), which).ids)), {}
        with no_dispatch():
            return Term(writer, func(*on_ids[0], **on_ids[1]).long().numpy())

    is_complex = any(isinstance(leaf, Complex) for leaf in pytree.tree_leaves((args, kwargs)))
    return Complex(part("real"), part("imag")) if is_complex else part("real")
