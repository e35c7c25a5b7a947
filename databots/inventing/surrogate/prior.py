"""What is believed of a result before any row is seen: a warped Gaussian process.

warp(result) = a quadratic trend + a Matérn 5/2 process + noise,  all in features(design)
"""

from typing import NamedTuple

import torch
from torch import Tensor

TINY = 1e-30
"""Keeps a square root, and its gradient, finite at 0."""
SURPRISE = 0.5
"""How far a new result may well lie beyond the known ones, as a share of their range."""


class Prior(NamedTuple):
    """The hyperparameters. Any axes before those given here are for several results at once.

    Attributes:
        lowest: [size] where each number of a design starts.
        span: [size] its range.
        bend: [size] near 0 reads it on its own scale, and log(highest / lowest) as a logarithm.
        rate: [size] the inverse of its length scale.
        variances: [4] of the constant, linear, quadratic and Matérn parts.
        noise: [1] the variance of a measurement.
        ends: [2] the floor and ceiling of the warp, which lie beyond every known result.
        standard: [2] the mean and deviation of the known results' log odds between those ends.
    """

    lowest: Tensor
    span: Tensor
    bend: Tensor
    rate: Tensor
    variances: Tensor
    noise: Tensor
    ends: Tensor
    standard: Tensor

    def features(self, designs: Tensor) -> Tensor:
        """[..., size] -> the same, in length scales from the middle of each range."""
        shares = ((designs - self.lowest) / self.span).clamp_min(0)
        return self.rate * ((1 + self.bend.expm1() * shares).log() / self.bend - 0.5)

    def covariance(self, dots: Tensor, squared_distances: Tensor) -> Tensor:
        """Of two designs, from the dot product of their features and the distance between them."""
        constant, linear, quadratic, local = self.variances.split(1, -1)
        squares = 5 * squared_distances.clamp_min(TINY)
        distances = squares.sqrt()
        matern = (1 + distances + squares / 3) * (-distances).exp()
        return constant + dots * (linear + quadratic * dots) + local * matern

    def between(self, some: Tensor, others: Tensor) -> Tensor:
        """[m, size] and [n, size] features -> [m, n] covariances."""
        dots = some @ others.T
        return self.covariance(
            dots, some.square().sum(1)[:, None] + others.square().sum(1) - 2 * dots
        )

    def variance(self, features: Tensor) -> Tensor:
        """[..., size] -> [..., 1]."""
        constant, linear, quadratic, local = self.variances.split(1, -1)
        dots = features.square().sum(-1, keepdim=True)
        return constant + dots * (linear + quadratic * dots) + local

    def warp(self, results: Tensor) -> Tensor:
        """Johnson's bounded transform: a line if both ends are far, a logarithm if one is near."""
        return (log_odds(results, self.ends) - self.standard[0]) / self.standard[1]

    def unwarp(self, latent: Tensor) -> Tensor:
        (floor, ceiling), (mean, deviation) = self.ends.split(1, -1), self.standard.split(1, -1)
        odds = mean + deviation * latent
        return floor + (ceiling - floor) * odds.sigmoid()

    def slope(self, results: Tensor) -> Tensor:
        """Of the warp."""
        return (1 / (results - self.ends[0]) + 1 / (self.ends[1] - results)) / self.standard[1]

    def edges(self, results: Tensor) -> Tensor:
        """[4]: the lowest and highest known results, warped, and the SURPRISE beyond each."""
        extremes = torch.stack(results.aminmax())
        reach = SURPRISE * extremes.diff() * self.slope(extremes)
        return torch.cat([self.warp(extremes), reach.clamp_min(TINY)])


def restrained(latent: Tensor, variance: Tensor, edges: Tensor) -> Tensor:
    """Shrinks a step beyond the known results, as a normal prior on that step would.

    So an exact law is followed anywhere, and a rough trend on a curved scale cannot soar.
    """
    lowest, highest, below, above = edges.split(1, -1)
    under = (lowest - latent).clamp_min(0) * (variance / (variance + below**2))
    return latent + under - (latent - highest).clamp_min(0) * (variance / (variance + above**2))


def log_odds(results: Tensor, ends: Tensor) -> Tensor:
    return ((results - ends[0]) / (ends[1] - results)).log()
