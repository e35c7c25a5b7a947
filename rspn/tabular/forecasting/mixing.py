"""Weighing the parts, and sizing the intervals, by forecasts from the later steps."""

import itertools

import numpy as np

from rspn.tables.columns.cells import Array

COVERAGE = 0.9
_KNOTS = 5
"""Weights are found at so many steps ahead, and are interpolated between them."""
_WEIGHT_PRIOR, _STRETCH_PRIOR = 30.0, 15.0
"""What the even mix and the pretrained net's own intervals are worth, in independent forecasts."""
_MOST_EVIDENCE = 2000.0
"""However much past there is, the future may differ from it."""
_CLEAR_LOSS, _FEWEST_TO_JUDGE = 0.6, 3.0
"""The mix has clearly lost to a forecast with this share of its squared error, chance aside."""
_Z_95 = 1.645
_NEGLIGIBLE = 1e-6


def mixture(errors: Array, prior: Array, spacing: float) -> Array:
    """Weights, [parts, horizon], that are at least 0 and sum to 1.

    `errors` is [origins, parts, horizon], in multiples of a usual error, with NaN where the truth
    is unknown. Origins lie `spacing` steps apart.
    """
    known, horizon = ~np.isnan(errors[:, 0]), errors.shape[2]
    errors = np.nan_to_num(errors)
    # One step of reweighting towards Huber's loss, so that a few wild errors do not decide.
    sizes = np.abs(np.einsum("p,oph->oh", prior, errors))
    knee = max(1.0, float(np.median(sizes[known])) if known.any() else 0.0)
    by_step = (errors / np.sqrt(np.maximum(1, sizes / knee))[:, None]).transpose(2, 1, 0)
    grams, counts = by_step @ by_step.mT, known.sum(0)
    knots, nearness = _knots(horizon)
    found, pull = [prior], _WEIGHT_PRIOR * np.where(prior > 0, 1.0, 4.0)
    for near in nearness:
        gram = np.tensordot(near, grams, 1) / max(near @ counts, 1e-9) + _NEGLIGIBLE
        evidence, least, even = (
            _evidence(near, counts, spacing),
            gram.diagonal().min(),
            prior @ gram @ prior,
        )
        centre = prior
        if evidence < _FEWEST_TO_JUDGE:
            centre = found[-1]
        elif least < min(_CLEAR_LOSS, _share_by_chance(evidence)) * even:
            centre = np.eye(len(prior))[gram.diagonal().argmin()]
        # The least of a few errors may be small by luck.
        fit = evidence * gram / (least + even / (1 + evidence))
        found.append(_on_simplex(fit + np.diag(pull), pull * centre))
    return np.array([_at_each_step(knots, part, horizon) for part in np.transpose(found[1:])])


def stretch(residuals: Array, spacing: float) -> Array:
    """What makes the intervals hold their share, [horizon].

    `residuals` is [origins, horizon]: each error over the half of the interval on its side.
    """
    known, horizon = ~np.isnan(residuals), residuals.shape[1]
    order = np.argsort(residuals[known])
    sizes, steps = residuals[known][order], np.nonzero(known)[1][order]
    knots, nearness = _knots(horizon)
    logs = np.zeros(len(knots))
    for index, near in enumerate(nearness if len(sizes) else ()):
        shares = np.cumsum(near[steps])
        needed = sizes[np.searchsorted(shares, COVERAGE * shares[-1])]
        evidence = _evidence(near, known.sum(0), spacing)
        trust = evidence / (evidence + _STRETCH_PRIOR)
        # Further ahead there is less to go by, and the nearer steps stand in.
        logs[index] = trust * np.log(np.clip(needed, 0.05, 20)) + (1 - trust) * logs[index - 1] / 2
    return np.exp(_at_each_step(knots, logs, horizon))


def _share_by_chance(evidence: float) -> float:
    """An F-test at 5%: the log of a ratio of two mean squares has a deviation of 2 / √n."""
    return float(np.exp(-_Z_95 * 2 / np.sqrt(evidence)))


def _knots(horizon: int) -> tuple[Array, Array]:
    """Some steps ahead, and how near every step is to each: [knots, horizon]."""
    knots = np.unique(np.geomspace(1, horizon, _KNOTS).round())
    ahead = np.arange(1, horizon + 1)
    nearness = np.exp(-2 * np.log(ahead / knots[:, None]) ** 2) / ahead
    return knots, nearness / nearness.sum(1, keepdims=True)


def _evidence(near: Array, counts: Array, spacing: float) -> float:
    """The independent forecasts among these: those from nearby origins overlap."""
    overlap = np.maximum(1, (1 + np.arange(len(counts)) / 3) / spacing)
    return min(float(near @ (counts / overlap)), _MOST_EVIDENCE)


def _at_each_step(knots: Array, values: Array, horizon: int) -> Array:
    return np.interp(np.log(np.arange(1, horizon + 1)), np.log(knots), values)


def _on_simplex(quadratic: Array, linear: Array) -> Array:
    """Minimises w·Qw − 2 l·w, by trying every set of weights that may be above 0."""
    size = len(linear)
    free = np.array(list(itertools.product([0.0, 1.0], repeat=size))[1:])
    systems = quadratic * free[:, None] * free[..., None] + np.eye(size) * (1 - free)[:, None]
    wanted, ones = np.linalg.solve(systems, np.stack([linear * free, free], 2)).transpose(2, 0, 1)
    weights = wanted + ones * ((1 - wanted.sum(1)) / ones.sum(1))[:, None]
    weights = weights[(weights >= 0).all(1)]
    return weights[((weights @ quadratic - 2 * linear) * weights).sum(1).argmin()]
