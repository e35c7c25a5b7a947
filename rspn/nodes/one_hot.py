"""A single 1 among zeros, made by comparing, so that it also runs under `vmap`."""

import torch
from torch import Tensor


def one_hot(places: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    """[...] to [..., count]."""
    return (places[..., None] == torch.arange(count, device=places.device)).to(dtype)


def highest(scores: Tensor) -> Tensor:
    """Pick the best of some scores, as a one-hot vector.

    Args:
        scores: [..., choices].

    Returns:
        The same shape, with 1 for the first of the highest and 0 elsewhere.
    """
    return one_hot(scores.argmax(-1), scores.shape[-1], scores.dtype)
