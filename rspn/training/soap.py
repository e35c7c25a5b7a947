"""SOAP (Vyas et al., 2024): Adam along the principal axes of each matrix's gradients."""

import math

import torch
from torch import Tensor

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
TURN_EVERY = 10
"""Steps between findings of the axes, each an eigendecomposition."""
LONGEST_SIDE = 1024
"""Past this, finding the axes costs more than it saves, and a matrix takes Adam's steps."""
TIE_BREAK = 1e-7
"""A share of the total variance. Among directions that no gradient has taken, it chooses the axes
where rounding would, so that the order of a sum does not matter. float32 is too coarse for it."""

State = dict[str, Tensor]


def axes_for(weight: Tensor) -> State:
    """What a weight keeps beside Adam's moments. All zeros is the state before the first step."""
    if weight.ndim != 2 or max(weight.shape) > LONGEST_SIDE:
        return {}
    rows, columns = weight.shape
    sizes = {"rows": rows, "row_axes": rows, "columns": columns, "column_axes": columns}
    return {part: weight.new_zeros(size, size) for part, size in sizes.items()}


def descend(weight: Tensor, gradient: Tensor, state: State, rate: float) -> None:
    """`mean` lies along the weight's own axes, and `square` along the principal ones."""
    count = int(state["count"].add_(1))
    rate *= math.sqrt(1 - SQUARE_DECAY**count) / (1 - MEAN_DECAY**count)
    mean = state["mean"].lerp_(gradient, 1 - MEAN_DECAY)
    if "rows" not in state:
        weight.sub_(_scaled(mean, gradient, state["square"]), alpha=rate)
        return
    left, right = state["row_axes"], state["column_axes"]
    if count == 1:
        left.fill_diagonal_(1)
        right.fill_diagonal_(1)
    step = _scaled(left.T @ mean @ right, left.T @ gradient @ right, state["square"])
    weight.addmm_(left @ step, right.T, alpha=-rate)
    state["rows"].addmm_(gradient, gradient.T, beta=SQUARE_DECAY)
    state["columns"].addmm_(gradient.T, gradient, beta=SQUARE_DECAY)
    if count % TURN_EVERY == 0:
        by_row, by_column = _turn(left, state["rows"]), _turn(right, state["columns"])
        state["square"].copy_(by_row @ state["square"] @ by_column.T)


def _scaled(mean: Tensor, gradient: Tensor, square: Tensor) -> Tensor:
    square.mul_(SQUARE_DECAY).addcmul_(gradient, gradient, value=1 - SQUARE_DECAY)
    return mean / square.sqrt().add_(1e-8)


def _turn(axes: Tensor, products: Tensor) -> Tensor:
    """Replace the axes, and return each new one's share of each old one's variance."""
    if products.dtype == torch.float64:
        ramp = torch.linspace(0, TIE_BREAK, len(products)).to(products)
        products = products + products.trace() * ramp.diag()
    new = torch.linalg.eigh(products.double()).eigenvectors.to(axes.dtype)
    shares = (new.T @ axes).square()
    axes.copy_(new)
    return shares
