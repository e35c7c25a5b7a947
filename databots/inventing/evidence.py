"""A last layer in closed form, with each group of units as free as the evidence allows."""

from dataclasses import dataclass

import torch
from torch import Tensor

_LOOSEST = 1e10
"""The most that a unit's prior variance may exceed the noise's, for float64 to solve it."""


@dataclass
class Layer:
    """Bayesian least squares. `priors` has the variance of the weights in each of the `groups`."""

    groups: Tensor
    priors: Tensor
    noise: float
    mean: Tensor = None  # type: ignore[assignment]
    covariance: Tensor = None  # type: ignore[assignment]

    @classmethod
    def fresh(cls, groups: list[int], like: Tensor, noise: float = 0.01) -> "Layer":
        numbers = torch.tensor(groups, dtype=torch.long)
        return cls(numbers, 1 / numbers.bincount().clamp_min(1).to(like), noise)

    def fit(self, units: Tensor, y: Tensor, rounds: int = 0, known_noise: bool = False) -> "Layer":
        """Solve it, after `rounds` of MacKay's updates of the priors and the noise."""
        gram, moment = units.T @ units, units.T @ y
        for _ in range(rounds):
            self._solve(gram, moment)
            self.update(units, y, known_noise)
        self._solve(gram, moment)
        return self

    def update(self, units: Tensor, y: Tensor, known_noise: bool = False) -> None:
        used = (1 - self.covariance.diagonal() / self.priors[self.groups]).clamp_min(0)
        sums = [torch.bincount(self.groups, x, len(self.priors)) for x in (self.mean**2, used)]
        if not known_noise:
            error = float((y - units @ self.mean).square().sum())
            self.noise = max(1e-20, error / max(0.5, len(y) - float(used.sum())))
        # The floor keeps some doubt about a group that the known rows have no use for.
        least = 0.02 * self.noise / self.groups.bincount(minlength=len(self.priors)).clamp_min(1)
        most = 1e3 if known_noise else _LOOSEST * self.noise
        self.priors = (sums[0] / (sums[1] + 1e-9)).maximum(least).clamp_max(most)

    def _solve(self, gram: Tensor, moment: Tensor) -> None:
        precision = gram + torch.diag(
            self.noise / self.priors[self.groups] + 1e-14 * gram.diagonal()
        )
        root = torch.linalg.cholesky(precision)
        self.mean = torch.cholesky_solve(moment[:, None], root)[:, 0]
        self.covariance = self.noise * torch.cholesky_inverse(root)

    def slope(self, units: Tensor, y: Tensor) -> Tensor:
        """The gradient of the log evidence with respect to the units' values."""
        return (
            torch.outer(y - units @ self.mean, self.mean) - units @ self.covariance
        ) / self.noise

    def variance(self, units: Tensor) -> Tensor:
        return ((units @ self.covariance) * units).sum(1).clamp_min(0)

    def draws(self, count: int) -> Tensor:
        """[count, units]: likely departures of the weights from their mean."""
        variances, axes = torch.linalg.eigh(self.covariance)
        return torch.randn(count, len(axes)).to(axes) * variances.clamp_min(0).sqrt() @ axes.T
