"""Which of a Program's numbers each tensor of a trace holds."""

import numpy as np
import torch
from torch import Tensor

from rspn.engine.internals import is_zero_tensor
from rspn.engine.program import ZERO, View


class Shadows:
    """Shadows the storage of each traced tensor with ids, so views and in-place writes just work.

    A complex tensor has one more axis, as in `view_as_real`.
    """

    def __init__(self) -> None:
        self._ids: dict[int, tuple[Tensor, View]] = {}

    def __contains__(self, tensor: Tensor) -> bool:
        return storage_of(tensor) in self._ids

    def __getitem__(self, tensor: Tensor) -> View:
        """The tensor's own window on the ids, which may be written to."""
        parts = 2 if tensor.is_complex() else 1
        ids = self._ids[storage_of(tensor)][1][tensor.storage_offset() * parts :]
        strides = [stride * parts * ids.itemsize for stride in tensor.stride()]
        window = np.lib.stride_tricks.as_strided(
            ids, (*tensor.shape, parts), (*strides, ids.itemsize)
        )
        return window if tensor.is_complex() else window[..., 0]

    def __setitem__(self, tensor: Tensor, ids: View) -> None:
        if tensor not in self:
            size = tensor.untyped_storage().nbytes() // tensor.dtype.to_real().itemsize
            # Holding the tensor keeps its address from being used again.
            self._ids[storage_of(tensor)] = (tensor, np.full(size, ZERO))
        self[tensor][...] = ids


def storage_of(tensor: Tensor) -> int:
    """-1 for a tensor that is empty, sparse or known to be zeros, none of which is traced."""
    has_one = tensor.layout == torch.strided and tensor.numel() and not is_zero_tensor(tensor)
    return tensor.untyped_storage().data_ptr() if has_one else -1
