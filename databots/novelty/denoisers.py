"""Small non-linear autoencoders, stopped early, as they learn ordinary rows before odd ones."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.optim.adam import adam

from rspn.graph import Node, Vector, positive, register

_BATCH, _KEPT = 64, 54
"""A batch's worst rows are dropped, since the odd ones are likely among them."""
_NOISE = 0.3
_ADAM: dict[str, Any] = {"lr": 0.01, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}
_ADAM |= {"weight_decay": 0.0, "amsgrad": False, "maximize": False}
_MOST_STEPS = 160


@register("databots.denoisers")
class Denoisers(Node):
    """`members` autoencoders with `hidden` ReLUs each. The output is their mean log error."""

    middle: Tensor
    scale: Tensor

    def __init__(self, members: int, hidden: int) -> None:
        super().__init__(output=Vector(1))
        self.members, self.hidden = positive("members", members), positive("hidden", hidden)

    def setup(self, x: Vector) -> None:
        members, hidden = self.members, self.hidden
        self.register_buffer("middle", torch.zeros(x.size))
        self.register_buffer("scale", torch.ones(x.size))
        self.encode = Parameter(torch.randn(members, x.size, hidden) / x.size**0.5)
        self.encode_bias = Parameter(torch.zeros(members, 1, hidden))
        self.decode = Parameter(0.1 * torch.randn(members, hidden, x.size) / hidden**0.5)
        self.decode_bias = Parameter(torch.zeros(members, 1, x.size))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        z = (x - self.middle) * self.scale
        code = (z @ self.encode + self.encode_bias).relu()
        error = code @ self.decode + self.decode_bias - z
        return ((error * error).mean(2) + 1e-3).log().mean(0)[:, None], None


@torch.no_grad()
def fit_denoisers(node: Denoisers, x: Tensor, scale: Tensor) -> None:
    """Adam on noisy rows. The gradients are written out, which spares autograd's overhead."""
    node.middle.copy_(x.mean(0))
    node.scale.copy_(scale)
    z = ((x - node.middle) * scale).float()
    weights = [weight.float() for weight in node.parameters()]
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    done = [z.new_zeros(()) for _ in weights]
    for _ in range(min(len(z) // 4, _MOST_STEPS)):
        rows = z[torch.randint(len(z), (node.members, _BATCH))]
        slopes = gradients(weights, rows + _NOISE * torch.randn_like(rows), rows)
        adam(weights, slopes, means, squares, [], done, **_ADAM)
    for parameter, weight in zip(node.parameters(), weights, strict=True):
        parameter.copy_(weight)


def gradients(weights: list[Tensor], noisy: Tensor, rows: Tensor) -> list[Tensor]:
    """Of half the squared error, summed over each member's `_KEPT` best rows."""
    encode, encode_bias, decode, decode_bias = weights
    code = encode_bias.baddbmm(noisy, encode).relu_()
    error = decode_bias.baddbmm(code, decode) - rows
    sizes = (error * error).sum(2, keepdim=True)
    error *= sizes <= sizes.kthvalue(_KEPT, 1, keepdim=True).values
    back = error @ decode.mT * code.sign()
    return [noisy.mT @ back, back.sum(1, True), code.mT @ error, error.sum(1, True)]
