"""One result's Gaussian process, given the known rows."""

import math

import torch
from torch import Tensor

from databots.inventing.surrogate.evidence import factorised
from databots.inventing.surrogate.prior import TINY, Prior, restrained

Z_90 = 1.645
"""Nine in ten normal numbers lie within this many deviations."""
_CANCELLATION = 1e-13
"""What rounding may leave of the prior's variance, when nearly all of it is explained."""
_NEIGHBOURS = 5
_FITTED_A_CHOICE, _FITTED_BESIDES = 2, 6
"""A choice has a length scale and a bend. A result has four variances, its noise and its warp."""
_TESTED = 0.95
"""The quantile of the held-out rows' variances up to which predictions count as tested."""
_NEGLIGIBLE = 0.2**2
"""A variance that needs no test, where the known results have 1. So an exact law is followed."""


class Process:
    """The posterior of the warped result.

    Attributes:
        held_out: [rows] each warped result as the other rows predict it.
        residuals: [rows] how far that is off, in its own deviations.
        stretch: the factor on each deviation with which nine in ten of those lie within Z_90.
        tested: the variance up to which they have put predictions to the test.
        locality: its held-out error over that of the nearest rows' mean, noise aside, up to 1.
    """

    def __init__(self, prior: Prior, designs: Tensor, results: Tensor) -> None:
        features, latent = prior.features(designs), prior.warp(results)
        root = factorised(prior.between(features, features), prior.noise)
        whitener = torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False)
        self.prior, self.features, self.whitener = prior, features, whitener
        self.whitened = whitener @ latent
        weights, precisions = whitener.T @ self.whitened, whitener.square().sum(0)
        self.held_out, self.residuals = latent - weights / precisions, weights / precisions.sqrt()
        self.edges = prior.edges(results)
        self.noise = root[0, 0] ** 2 - prior.variance(features[0])
        self.stretch = max(1.0, float(self.residuals.abs().quantile(0.9)) / Z_90)
        self.tested = ((1 / precisions).quantile(_TESTED) - self.noise).clamp_min(_NEGLIGIBLE)
        self.latent = latent
        nearby = self._nearby(torch.cdist(features, features).fill_diagonal_(math.inf))
        own, theirs = ((latent - x).square().mean() - self.noise for x in (self.held_out, nearby))
        self.locality = float((own / theirs.clamp_min(TINY)).clamp(0, 1).sqrt())

    def pull(self, designs: Tensor) -> Tensor:
        """[n]: the `locality` of the way from each prediction to the mean of its nearest rows."""
        nearby = self._nearby(torch.cdist(self.prior.features(designs), self.features))
        median = self.prior.unwarp(self.marginal(designs)[0])
        return self.locality * (self.prior.unwarp(nearby) - median)

    def _nearby(self, distances: Tensor) -> Tensor:
        nearest = distances.topk(min(_NEIGHBOURS, len(self.latent) - 1), largest=False).indices
        return self.latent[nearest].mean(1)

    def marginal(self, designs: Tensor) -> tuple[Tensor, Tensor]:
        """[n, size] -> the mean and the variance, both [n], without the noise of a measurement."""
        features = self.prior.features(designs)
        known = self.prior.between(features, self.features) @ self.whitener.T
        variance = self.prior.variance(features)[:, 0] - known.square().sum(1)
        return known @ self.whitened, variance.clamp_min(0)

    def draws(self, designs: Tensor, count: int, to_report: bool) -> Tensor:
        """Joint draws, [2, count, n], of the true results and then of new measurements of them.

        Those `to_report` allow for the k numbers of a prior that was fitted to the same rows. As in
        Akaike's final prediction error, that adds 2k / rows to the variance.
        """
        features = self.prior.features(designs)
        known = self.prior.between(features, self.features) @ self.whitener.T
        prior = self.prior.between(features, features)
        root = factorised(prior - known @ known.T, _CANCELLATION * prior.diagonal().sum())
        normal = torch.randn(2, (count + 1) // 2, len(designs), dtype=torch.float32).to(designs)
        fitted = _FITTED_A_CHOICE * designs.shape[1] + _FITTED_BESIDES
        stretch = self.stretch * math.sqrt(1 + to_report * 2 * fitted / len(self.latent))
        first, second = stretch * torch.cat([normal, -normal], 1)[:, :count]
        true = known @ self.whitened + first @ root.T
        latent = torch.stack([true, true + self.noise.sqrt() * second])
        variance = self.stretch**2 * (root.square().sum(1) + self.noise)
        return self.prior.unwarp(restrained(latent, variance, self.edges))
