"""The ensemble that ranks whole rows: autoencoders learn ordinary rows before odd ones."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.optim.adam import adam

from rspn.graph import Node, Vector, positive, register

STOPS = (15, 30, 60, 120)
"""How soon odd rows are learned differs by table, so equal shares of the members stop at each."""
_BATCH, _KEPT = 64, 51
"""A batch's worst fifth is dropped, since the odd rows are likely among it."""
_LABEL_SCALE = 1.5
"""A change of label moves two inputs, and so counts as about two standard deviations."""
_ADAM: dict[str, Any] = {"lr": 0.02, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}
_ADAM |= {"weight_decay": 0.0, "amsgrad": False, "maximize": False}


@register("databots.denoisers")  # the name that saved runs hold
class Autoencoders(Node):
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
        z = ((x - self.middle) * self.scale).expand(self.members, -1, -1)
        weights = [self.encode, self.encode_bias, self.decode, self.decode_bias]
        return (_errors(z, weights) + 1e-3).log().mean(0)[:, None], None


@torch.no_grad()
def fit_autoencoders(node: Autoencoders, numbers: Tensor, labels: Tensor) -> None:
    """Adam on the trimmed error, in float32. Each member has batches of its own."""
    numbers = numbers.clamp(-30, 30)  # or one wild value would shrink its column to nothing
    spread = numbers.std(0, correction=0) if numbers.shape[1] else numbers[0]
    x, scale = torch.cat([numbers, labels], 1), torch.where(spread > 1e-9, 1 / spread, 0)
    node.middle.copy_(x.mean(0))
    node.scale.copy_(torch.cat([scale, torch.full_like(labels[0], _LABEL_SCALE)]))
    z = ((x - node.middle) * node.scale).float()
    weights = [weight.to(z.dtype, copy=True) for weight in node.parameters()]
    moments = [[torch.zeros_like(weight) for weight in weights] for _ in range(2)]
    counts = [z.new_zeros(()) for _ in weights]
    for stage, (start, stop) in enumerate(itertools.pairwise((0, *STOPS))):
        first = stage * node.members // len(STOPS)
        learning, means, squares = ([x[first:] for x in part] for part in (weights, *moments))
        learning = [weight.detach().requires_grad_() for weight in learning]
        for rows in torch.randint(len(z), (stop - start, node.members - first, _BATCH)):
            with torch.enable_grad():
                kept = _errors(z[rows], learning).topk(_KEPT, largest=False, sorted=False).values
                gradients = list(torch.autograd.grad(kept.sum(), learning))
            adam(learning, gradients, means, squares, [], counts, **_ADAM)
    for parameter, weight in zip(node.parameters(), weights, strict=True):
        parameter.copy_(weight)


def _errors(z: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """[members, rows, inputs] -> each row's mean squared error, [members, rows]."""
    encode, encode_bias, decode, decode_bias = weights
    error = decode_bias.baddbmm(encode_bias.baddbmm(z, encode).relu(), decode) - z
    return (error * error).mean(2)
