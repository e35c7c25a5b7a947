"""Choosing a Prior by the marginal likelihood of the known rows."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from databots.inventing.surrogate.prior import Prior, log_odds
from rspn.threads import one_blas_thread

JITTER = 1e-11
"""The least noise, as a share of the prior's variance, with which float64 can factorise it."""
_STRAIGHT = 1e-3
"""A bend that leaves a scale as it is."""
_FAR = 1e3
"""Ends that are this many ranges away leave a result as it is."""
_ROUNDING = 1e-6
"""By how much of itself a result that never changes may yet do so."""
_FEW = 0.1
"""The share of the results that shows how close together the extreme ones lie."""
_TOLERANCE, _NOISE_STEP = 1e-4, 0.25
_TRIAL_STEPS, _STEPS = 8, 40


class Belief(NamedTuple):
    """A normal prior on a hyperparameter, and the range within which it is sought."""

    mean: float
    deviation: float
    least: float
    most: float


# Standardised results have variance 1, and choices have range 1. These are of logarithms.
_LINEAR = _QUADRATIC = Belief(-2, 2.0, -12.0, 8.0)
_LOCAL = Belief(0.0, 1.5, -20.0, 8.0)
_NOISE = Belief(-5, 3, -24.0, 1.0)
_RATE = Belief(0.7, 0.7, -3.0, 4.0)
"""Shared by the choices, before it is divided by the square root of their number."""
_RELEVANCE = Belief(0.0, 0.7, -7.0, 4.0)
"""Each choice's own factor on the rate."""
_GAP = Belief(0, 2.5, -math.inf, math.log(_FAR))
"""From the known results to each end of the warp, in their range."""
_BEND_DEVIATION = 0.3
"""Of a choice's share of its fullest bend, from the share that the others have."""


class Scales(NamedTuple):
    """For each number of a design: its range, its fullest bend, and if it spans decades."""

    lowest: Tensor
    span: Tensor
    bend: Tensor
    is_log: Tensor


def likeliest_prior(scales: Scales, designs: Tensor, results: Tensor, is_binary: bool) -> Prior:
    """The mode of the hyperparameters' posterior, by L-BFGS from plain and logarithmic scales."""
    from scipy.optimize import minimize  # late, as opening a saved machine does not need it

    evidence = _Evidence(scales, designs, results, is_binary)
    if results.min() == results.max():
        prior = evidence.prior(torch.from_numpy(evidence.starts[0]))
        reach = 1.0 if is_binary else _ROUNDING * float(results[0].abs() + _ROUNDING)
        ends = results[0] + results.new_tensor([-reach, reach])
        return prior._replace(ends=ends, standard=results.new_tensor([0, 1]))

    def descend(start: np.ndarray, steps: int) -> tuple[float, np.ndarray]:
        options = {"maxiter": steps, "ftol": _TOLERANCE, "maxcor": _STEPS}
        found = minimize(evidence, start, jac=True, bounds=evidence.bounds, options=options)
        return found.fun, found.x

    with one_blas_thread():  # SciPy's may have been loaded only now
        trials = [descend(start, _TRIAL_STEPS) for start in evidence.starts]
        best = descend(min(trials, key=lambda trial: trial[0])[1], _STEPS)[1]
    return evidence.prior(torch.from_numpy(best))


def with_likeliest_noise(prior: Prior, designs: Tensor, results: Tensor) -> Prior:
    """Noise shows in the rows that lie closest together, of which a sample has few."""
    features = prior.features(designs)
    spectrum, basis = torch.linalg.eigh(prior.between(features, features))
    noises = torch.arange(_NOISE.least, _NOISE.most, _NOISE_STEP, dtype=torch.float64).exp()
    variances = spectrum.clamp_min(0) + JITTER * spectrum.sum() + noises[:, None]
    # For each noise, the likeliest factor on the whole covariance.
    factors = ((prior.warp(results) @ basis).square() / variances).mean(1)
    best = (factors.log() + variances.log().mean(1)).argmin()
    return prior._replace(
        variances=factors[best] * prior.variances, noise=(factors * noises)[best, None]
    )


def factorised(covariance: Tensor, noise: Tensor | float) -> Tensor:
    """The Cholesky factor of a covariance with noise on its diagonal."""
    return torch.linalg.cholesky(
        covariance
        + (noise + JITTER * covariance.diagonal().sum())
        * torch.eye(len(covariance), dtype=covariance.dtype)
    )


class _Evidence:
    """The negative log posterior of the hyperparameters, as one vector."""

    def __init__(self, scales: Scales, designs: Tensor, results: Tensor, is_binary: bool) -> None:
        self.scales, self.designs, self.results = scales, designs, results
        size, self.extremes = designs.shape[1], torch.stack(results.aminmax())
        self.range = float(self.extremes.diff()) or 1.0
        gaps = [_gap(side * results, self.range, is_binary) for side in (1, -1)]
        bend = Belief(0.5, math.inf, 0.0, 1.0)
        beliefs = [_LINEAR, _QUADRATIC, _LOCAL, _NOISE, _RATE, *(gap for gap, _ in gaps)]
        beliefs += [_RELEVANCE] * size + [bend] * size
        self.mean, self.deviation, least, most = results.new_tensor(beliefs).T
        self.bounds, self.sizes = (
            list(zip(least.tolist(), most.tolist(), strict=True)),
            [3, 1, 1, 2, size, size],
        )
        plain, logarithmic = self.mean.clamp(least, most).numpy(), self.mean.numpy().copy()
        plain[-size:], logarithmic[-size:] = scales.is_log, 1
        self.starts = [plain]
        for side, (_, to_zero) in enumerate(gaps):
            if to_zero is not None:
                logarithmic[5:7] = _GAP.most
                logarithmic[5 + side] = min(to_zero, _GAP.most)
                logarithmic[-size:] = 1 - side
                self.starts.append(logarithmic)

    def prior(self, settings: Tensor) -> Prior:
        variances, noise, rate, gaps, relevance = settings.exp().split(self.sizes)[:-1]
        scales, size = self.scales, len(relevance)
        bend = _STRAIGHT + settings[-size:] * scales.bend
        rate = rate * relevance / math.sqrt(size)
        usual = rate.square().sum() / 12  # the squared features of a uniform design
        variances = torch.cat([1 + variances[2:], variances / usual ** usual.new_tensor([1, 2, 0])])
        ends = self.extremes + gaps * gaps.new_tensor([-self.range, self.range])
        deviation, mean = torch.std_mean(log_odds(self.results, ends))
        standard = torch.stack([mean, deviation])
        return Prior(*scales[:2], bend, rate, variances, noise, ends, standard)

    @torch.enable_grad()
    def __call__(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        settings = torch.tensor(values, requires_grad=True)
        prior, results = self.prior(settings), self.results
        features = prior.features(self.designs)
        root = factorised(prior.between(features, features), prior.noise)
        whitened = torch.linalg.solve_triangular(root, prior.warp(results)[:, None], upper=False)
        slopes = prior.slope(results)
        loss = whitened.square().sum() / 2 + (root.diagonal() / (slopes * self.range)).log().sum()
        bends, is_log = settings[-len(self.scales.bend) :], self.scales.is_log
        usual = torch.where(is_log, 1, bends.mean())
        strays = torch.cat(
            [(settings - self.mean) / self.deviation, (bends - usual) / _BEND_DEVIATION]
        )
        loss = loss + strays.square().sum() / 2
        return float(loss.detach()), torch.autograd.grad(loss, settings)[0].numpy()


def _gap(results: Tensor, span: float, is_binary: bool) -> tuple[Belief, float | None]:
    """The belief in the gap below the lowest result, and the gap that would reach down to 0.

    The likelihood has no bound as an end nears a result. So it may come no nearer than the lowest
    few results are to each other, unless that is where 0 lies.
    """
    values = results.unique()
    if is_binary or len(values) == 1:
        return Belief(_GAP.most, 1.0, _GAP.most, _GAP.most), None
    nearest = float(values[1 + int(len(values) * _FEW)] - values[0]) / span
    to_zero = math.log(values[0] / span) if values[0] > 0 else None
    least = min(math.log(nearest), math.inf if to_zero is None else to_zero)
    return _GAP._replace(least=least), to_zero
