"""Autoencoders whose code is the nearest of a few typical rows."""

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, positive, register

_FEWEST_ROWS = 4
"""In a prototype. One with fewer would shelter odd rows, and give a training row away."""


@register("databots.prototypes")
class Prototypes(Node):
    """Each of `members` takes `size` linear views of x, and rebuilds them as its nearest centre.

    The output is the members' mean log(floor + mean squared error).
    """

    def __init__(self, members: int, size: int, centres: int, floor: float = 0.01) -> None:
        super().__init__(output=Vector(1))
        self.members, self.size = positive("members", members), positive("size", size)
        self.centres, self.floor = positive("centres", centres), floor

    def setup(self, x: Vector) -> None:
        self.view = Parameter(torch.randn(self.members, self.size, x.size) / x.size**0.5)
        self.centre = Parameter(torch.randn(self.members, self.centres, self.size))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        views = (x @ self.view.flatten(0, 1).T).unflatten(1, (self.members, -1)).transpose(0, 1)
        nearness = views @ self.centre.mT - self.centre.square().sum(2)[:, None] / 2
        error = ((views * views).sum(2) - 2 * nearness.amax(2)).clamp(min=0) / self.size
        return (error + self.floor).log().mean(0)[:, None], None


@torch.no_grad()
def fit_patches(node: Prototypes, x: Tensor, scale: Tensor) -> None:
    """Each member sees a few columns, so that a row that is odd in a few is not lost among many."""
    varying = scale.nonzero()[:, 0] if scale.any() else torch.arange(len(scale))
    turns = 1 + node.members * node.size // len(varying)
    order = torch.cat([varying[torch.randperm(len(varying))] for _ in range(turns)])
    for member, chosen in enumerate(order.split(node.size)[: node.members]):
        node.view[member] = torch.nn.functional.one_hot(chosen, len(scale)) * scale
        sample = x[torch.randperm(len(x))[: 16 * node.centres]] @ node.view[member].T
        node.centre[member] = _centres(sample, clusters(sample, node.centres, rounds=1))


@torch.no_grad()
def fit_clusters(node: Prototypes, x: Tensor, scale: Tensor) -> None:
    """Each member sees whole rows, stretched most where rows vary least about their centres."""
    for member in range(node.members):
        sample = x[torch.randperm(len(x))[:1500]] * scale
        chances = clusters(sample, node.centres, rounds=3)
        centres = _centres(sample, chances)
        error = sample - chances @ centres
        whiten = whitening(error.T @ error / len(error) + 0.1 * torch.eye(len(scale)))
        node.view[member], node.centre[member] = whiten * scale, centres @ whiten.T


def clusters(x: Tensor, count: int, rounds: int) -> Tensor:
    """[rows, count], one-hot: each row's cluster after a few rounds of k-means."""
    centres = x[torch.randperm(len(x))[:count]]
    for _ in range(rounds):
        nearest = (2 * x @ centres.T - centres.square().sum(1)).argmax(1)
        chances = torch.eye(count, dtype=x.dtype)[nearest]
        centres = chances.T @ x / chances.sum(0).clamp(min=1)[:, None]
    return chances


def whitening(covariance: Tensor) -> Tensor:
    """The upper triangle W for which WᵀW is the inverse of `covariance`."""
    eye = torch.eye(covariance.shape[-1], dtype=covariance.dtype)
    # The slightly raised diagonal outweighs rounding, where one huge value swamps the rest.
    factor = torch.linalg.cholesky((covariance * (1 + 1e-10 * eye)).flip(-1, -2))
    return torch.linalg.solve_triangular(factor, eye, upper=False).flip(-1, -2)


def _centres(x: Tensor, chances: Tensor) -> Tensor:
    counts = chances.sum(0)[:, None]
    return torch.where(counts >= _FEWEST_ROWS, chances.T @ x / counts, x.mean(0))
