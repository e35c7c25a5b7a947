"""Autoencoders whose code is the nearest of a few typical rows."""

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, positive, register

_FEWEST_ROWS = 4
"""In a prototype. One with fewer would shelter odd rows, and give a training row away."""


@register("databots.prototypes")
class Prototypes(Node):
    """Each of `members` takes a linear view of x, and rebuilds it as its nearest centre.

    The output is the members' mean log(0.1 + mean squared error).
    """

    def __init__(self, members: int, centres: int) -> None:
        super().__init__(output=Vector(1))
        self.members, self.centres = positive("members", members), positive("centres", centres)

    def setup(self, x: Vector) -> None:
        self.size = x.size
        self.view = Parameter(torch.randn(self.members, x.size, x.size) / x.size**0.5)
        self.centre = Parameter(torch.randn(self.members, self.centres, x.size))

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        views = (x @ self.view.flatten(0, 1).T).unflatten(1, (self.members, -1)).transpose(0, 1)
        nearness = views @ self.centre.mT - self.centre.square().sum(2)[:, None] / 2
        error = ((views * views).sum(2) - 2 * nearness.amax(2)).clamp(min=0) / self.size
        return (error + 0.1).log().mean(0)[:, None], None


@torch.no_grad()
def fit_clusters(node: Prototypes, x: Tensor, scale: Tensor) -> None:
    """Each view is stretched most where rows vary least about their centres."""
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
