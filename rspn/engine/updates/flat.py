"""Tensors that lie in one buffer, so that a rule can run over them all at once."""

import torch

from rspn.engine.circuit import Named

ROW = 128
"""The buffer is rows of this many numbers."""
ALIGNMENT = 16


class Flat:
    """Zeros shaped like each of `like`, as `parts` of `rows`. The gaps between them are zero."""

    def __init__(self, like: Named, dtype: torch.dtype) -> None:
        sizes = [-(-tensor.numel() // ALIGNMENT) * ALIGNMENT for tensor in like.values()]
        self.rows = torch.zeros(-(-sum(sizes) // ROW), ROW, dtype=dtype, device="cpu")
        pieces = self.rows.view(-1)[: sum(sizes)].split(sizes)
        self.parts: Named = {
            name: piece[: tensor.numel()].view(tensor.shape)
            for (name, tensor), piece in zip(like.items(), pieces, strict=True)
        }
