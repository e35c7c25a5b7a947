"""Fitting a Critic's members, and checking them on rows that they have not seen."""

import dataclasses
import math
from typing import NamedTuple

import torch
from torch import Tensor

from databots.inventing.critic import NINE_IN_TEN, Critic
from databots.inventing.evidence import Layer
from databots.inventing.products import Term, products
from databots.inventing.pupil import Pupil
from databots.inventing.scales import backward, explain
from databots.inventing.senses import Senses

FOLDS = 4
PAIRS = 12
"""Members come in pairs, either side of a fit, so that their mean is the fits' own."""
_ODDS_DOUBT = 0.15
"""Laplace's approximation much overstates the doubt about a clean yes or no."""


class Fit(NamedTuple):
    """`mixing` turns the values of `terms` into the first of the `units` that `layer` reads."""

    terms: list[Term]
    mixing: Tensor
    units: Tensor
    layer: Layer


class Taught(NamedTuple):
    """`guesses` are by members that had not seen the row. `slips` marks those far off."""

    critic: Critic
    guesses: Tensor
    slips: Tensor


def teach_carefully(
    senses: Senses, x: Tensor, y: Tensor, yes_no: bool, shares: Tensor | None
) -> Taught:
    """Leaves out a few results that look mistyped, if the rest then fit far better.

    `slips` then marks those that were left out.
    """
    first = teach(Pupil(senses, x, y, yes_no), shares)
    kept = ~first.slips
    if not yes_no and 0 < first.slips.sum() <= len(y) / 30:
        rest = None if shares is None else shares[:, kept]
        second = teach(Pupil(senses, x[kept], y[kept], yes_no), rest)
        if 3 * (second.guesses - y[kept]).abs().median() < (first.guesses - y).abs().median():
            guesses = first.guesses.masked_scatter(kept, second.guesses)
            return Taught(second.critic, guesses, first.slips)
    return first._replace(slips=torch.zeros_like(kept))


def teach(pupil: Pupil, shares: Tensor | None) -> Taught:
    """Each of the `shares`, a mask of rows, teaches members of its own.

    Without them, folds choose the units and measure the error, and then every member learns from
    all the rows.
    """
    folds = torch.randperm(len(pupil.y)) % FOLDS != torch.arange(FOLDS)[:, None]
    taught = folds if shares is None else shares
    ways = [_shared_units] * (pupil.formula is None) + [_own_products] * (not pupil.yes_no)
    kinds = [[way(pupil, rows) for rows in taught] for way in ways]
    trials = [_held_out(pupil, fits, taught) for fits in kinds]
    errors = [float(((mean - pupil.target) * pupil.weight).abs().mean()) for mean, _ in trials]
    chosen = [k for k, error in enumerate(errors) if error <= 1.15 * min(errors)]
    mean, variance = torch.stack([trials[k] for k in chosen]).mean(0)
    stretch = float(((mean - pupil.target).abs() / variance.sqrt()).quantile(0.9)) / NINE_IN_TEN
    fits = [fit for k in chosen for fit in kinds[k]]
    for fit in fits if shares is None else ():
        fit.layer.fit(*pupil.weighted(fit.units, slice(None)), 1, pupil.yes_no)
    critic = _assembled(pupil, fits, 1.0 if pupil.yes_no else stretch)
    misses = ((mean - pupil.target) * pupil.weight).abs()
    slips = misses > max(0.05, 6 * float(misses.quantile(0.9)))
    return Taught(critic, backward(pupil.center + pupil.size * mean, *pupil.scale[:3]), slips)


def _shared_units(pupil: Pupil, rows: Tensor) -> Fit:
    layer = dataclasses.replace(pupil.layer)
    layer.fit(*pupil.weighted(pupil.units, rows), 1, pupil.yes_no)
    return Fit([], pupil.x[:0, :0], pupil.units, layer)


def _own_products(pupil: Pupil, rows: Tensor) -> Fit:
    terms = pupil.formula or explain(pupil.senses, pupil.x[rows], pupil.y[rows], pupil.scale).terms
    values = products(pupil.x, terms)
    known, target = pupil.weighted(values, rows)
    # Products are nearly parallel, so the layer is solved in an orthonormal basis of them.
    sizes = values.norm(dim=0)
    mixing = torch.linalg.pinv(torch.linalg.qr(known / sizes, mode="r")[1], rtol=1e-12)
    left = target - known / sizes @ mixing @ ((known / sizes @ mixing).T @ target)
    mixing = mixing / sizes[:, None] * len(known) ** 0.5
    groups = [0] * len(terms) + (pupil.layer.groups + 1).tolist()
    layer = Layer.fresh(groups, values, float(left.square().mean()) + 1e-20)
    layer.priors[1:] *= layer.noise
    units = torch.cat([values @ mixing, pupil.units], 1)
    return Fit(terms, mixing, units, layer.fit(*pupil.weighted(units, rows), 3))


def _held_out(pupil: Pupil, fits: list[Fit], taught: Tensor) -> Tensor:
    """[2, rows]: the mean and variance by the fits that did not learn from a row, if any."""
    unseen = ~taught | taught.all(0)
    means = [units @ layer.mean for *_, units, layer in fits]
    variances = [layer.variance(units) + layer.noise / pupil.weight**2 for *_, units, layer in fits]
    return (torch.stack([torch.stack(means), torch.stack(variances)]) * unseen).sum(1) / unseen.sum(
        0
    )


def _assembled(pupil: Pupil, fits: list[Fit], stretch: float) -> Critic:
    """`stretch` widens the doubts to what the held-out rows showed."""
    senses, scale, waves = pupil.senses, pupil.scale, len(pupil.phases)
    terms = list(dict.fromkeys([(), *(term for fit in fits for term in fit.terms), *pupil.base]))
    shared = [*map(terms.index, pupil.base), *range(len(terms), len(terms) + waves)]
    members, pairs = [], 1 if pupil.formula else math.ceil(PAIRS / len(fits))
    for own, mixing, _, layer in fits:
        steps = layer.draws(pairs) * (_ODDS_DOUBT if pupil.yes_no else stretch)
        drawn = layer.mean + torch.cat([steps, -steps])
        drawn[:, : len(own)] = drawn[:, : len(own)] @ mixing.T
        places = torch.tensor([*map(terms.index, own), *shared])
        members.append(drawn.new_zeros(len(drawn), len(terms) + waves).index_add(1, places, drawn))
    weights = torch.cat(members) * pupil.size
    weights[:, 0] += pupil.center
    noise = math.sqrt(sum(fit.layer.noise for fit in fits) / len(fits))
    noise *= stretch * pupil.size / pupil.usual_error
    scatter = [noise, 0] if scale.floor is None else [noise * scale.floor, noise]
    state = {"center": senses.center, "scale": senses.scale, "read_out.weight": weights}
    state |= {"scatter": weights.new_tensor(scatter), "shift": weights.new_tensor([scale.shift])}
    if waves:
        state |= {"angles.weight": pupil.angles[senses.width :].T, "angles.bias": pupil.phases}
    critic = Critic(senses.width, senses.logged, terms, waves, len(weights), *scale[:2]).double()
    critic.load_state_dict(state)
    return critic
