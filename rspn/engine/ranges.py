"""The range of a tensor's numbers, for checks that run on every call."""

from torch import Tensor


def extremes(tensor: Tensor) -> tuple[float, float]:
    """The least and the greatest. One token at a time, a reduction would cost more than it."""
    if tensor.numel() == 1:
        number = tensor.item()
        return number, number
    low, high = tensor.detach().aminmax()
    return low.item(), high.item()
