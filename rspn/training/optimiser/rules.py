"""AdamW, SOAP and SGD for one weight, each as a pure function of tensors.

A rule takes the gradient and the state, and returns the direction to descend and the new state.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from rspn.training.devices import where_float64

State = dict[str, Tensor]
Rule = Callable[[Tensor, State], tuple[Tensor, State]]

MEAN_DECAY, ADAM_SQUARE_DECAY, SOAP_SQUARE_DECAY, EPSILON = 0.9, 0.999, 0.99, 1e-8
TURN_EVERY = 10
"""Steps between findings of SOAP's axes, each an eigendecomposition."""
LONGEST_SIDE = 1024
"""Past this, finding the axes costs more than it saves, and a matrix takes Adam's steps."""
TIE_BREAK = 1e-7
"""A share of the total variance. Among directions that no gradient has taken, it chooses the axes
where rounding would, so that the order of a sum does not matter. float32 is too coarse for it."""


def stepped(
    rule: Rule, weight: Tensor, gradient: Tensor, state: State, rate: float | Tensor, decay: float
) -> tuple[Tensor, State]:
    """The next weight, and the parts of the state that change. The decay is decoupled."""
    direction, changes = rule(gradient, state)
    return (weight * (1 - rate * decay) if decay else weight) - rate * direction, changes


def clipped(gradient: Tensor, norm: Tensor, clip: float | None) -> Tensor:
    """Part of a gradient whose whole has this norm, scaled so that the norm is at most `clip`."""
    return gradient if clip is None else gradient * (clip / norm).clamp_max(1)


def sgd(gradient: Tensor, state: State) -> tuple[Tensor, State]:
    return gradient, {}


def adamw(gradient: Tensor, state: State) -> tuple[Tensor, State]:
    new = _moments(gradient, gradient, state, ADAM_SQUARE_DECAY)
    mean_share, square_share = _filled(new["count"].to(gradient.dtype), ADAM_SQUARE_DECAY)
    return new["mean"] / (mean_share * ((new["square"] / square_share).sqrt() + EPSILON)), new


def soap(gradient: Tensor, state: State) -> tuple[Tensor, State]:
    """Vyas et al., 2024: Adam along the principal axes of each matrix's gradients.

    `mean` lies along the weight's own axes, and `square` along the principal ones.
    """
    if "rows" not in state:
        new = _moments(gradient, gradient, state, SOAP_SQUARE_DECAY)
        direction = new["mean"] / (new["square"].sqrt() + EPSILON)
    else:
        left, right = (_or_identity(state[part], state["count"]) for part in _AXES)
        new = _moments(gradient, left.T @ gradient @ right, state, SOAP_SQUARE_DECAY) | {
            "rows": state["rows"].addmm(gradient, gradient.T, beta=SOAP_SQUARE_DECAY),
            "columns": state["columns"].addmm(gradient.T, gradient, beta=SOAP_SQUARE_DECAY),
            "row_axes": left,
            "column_axes": right,
        }
        direction = (
            left @ (left.T @ new["mean"] @ right / (new["square"].sqrt() + EPSILON)) @ right.T
        )
    mean_share, square_share = _filled(new["count"].to(gradient.dtype), SOAP_SQUARE_DECAY)
    return direction * (square_share.sqrt() / mean_share), new


RULES: dict[str, Rule] = {"adamw": adamw, "soap": soap, "sgd": sgd}
ELEMENTWISE_RULES = ("adamw", "sgd")
"""These treat each number alike, so a kernel runs them over all the weights as one array."""
_AXES = ("row_axes", "column_axes")


def axes_for(weight: Tensor) -> State:
    """What SOAP keeps beside Adam's moments, before the first step."""
    if weight.ndim != 2 or max(weight.shape) > LONGEST_SIDE:
        return {}
    rows, columns = weight.shape
    sizes = {"rows": rows, "row_axes": rows, "columns": columns, "column_axes": columns}
    return {part: weight.new_zeros(size, size) for part, size in sizes.items()}


def turned(state: State) -> State:
    """After every `TURN_EVERY` steps, SOAP's new axes, and the variance along them."""
    if "rows" not in state or int(state["count"]) % TURN_EVERY:
        return {}
    left, right = _principal_axes(state["rows"]), _principal_axes(state["columns"])
    by_row, by_column = (
        (left.T @ state["row_axes"]).square(),
        (right.T @ state["column_axes"]).square(),
    )
    return {
        "row_axes": left,
        "column_axes": right,
        "square": by_row @ state["square"] @ by_column.T,
    }


def _moments(gradient: Tensor, turned: Tensor, state: State, decay: float) -> State:
    return {
        "count": state["count"] + 1,
        "mean": state["mean"].lerp(gradient, 1 - MEAN_DECAY),
        "square": state["square"].lerp(turned * turned, 1 - decay),
    }


def _filled(count: Tensor, square_decay: float) -> tuple[Tensor, Tensor]:
    """1 − decay ** count for each moment, without the cancellation."""
    return -(count * math.log(MEAN_DECAY)).expm1(), -(count * math.log(square_decay)).expm1()


def _or_identity(axes: Tensor, count: Tensor) -> Tensor:
    return axes.where(count > 0, torch.eye(len(axes), dtype=axes.dtype, device=axes.device))


def _principal_axes(products: Tensor) -> Tensor:
    if products.dtype == torch.float64:
        ramp = torch.linspace(0, TIE_BREAK, len(products)).to(products)
        products = products + products.trace() * ramp.diag()
    return torch.linalg.eigh(where_float64(products).double()).eigenvectors.to(products)
