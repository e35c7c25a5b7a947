"""Weights written out in a model's YAML."""

from typing import Any

import torch

from rspn.errors import InputError
from rspn.network import Network


def set_weights(net: Network, weights: Any) -> None:
    """Set weights and buffers by their `state_dict` names. One number fills a whole tensor."""
    tensors = net.state_dict()
    if not isinstance(weights, dict):
        raise InputError(f"weights should map names to numbers, from among {', '.join(tensors)}.")
    for name, numbers in weights.items():
        if name not in tensors:
            raise InputError(f"The network has no weight {name!r}; it has {', '.join(tensors)}.")
        expected = f"The weight {name} should be finite numbers of shape {[*tensors[name].shape]}"
        try:
            given = torch.tensor(numbers, dtype=torch.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{expected}: {error}.") from error
        if (given.ndim and given.shape != tensors[name].shape) or not given.isfinite().all():
            raise InputError(f"{expected}, got {numbers}.")
        tensors[name].copy_(given)
