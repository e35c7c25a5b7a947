"""Fitting a Critic's members, and checking them on rows that they have not seen."""

from typing import NamedTuple

import torch
from torch import Tensor

from databots.inventing.assembling import assembled
from databots.inventing.critic import NINE_IN_TEN, Critic
from databots.inventing.fits import Fit, own_products, shared_units
from databots.inventing.pupil import Pupil
from databots.inventing.scales import backward
from databots.inventing.senses import Senses
from databots.inventing.trust import trust_beyond

FOLDS = 4


class Taught(NamedTuple):
    """`guesses` are by members that had not seen the row. `slips` marks those far off.

    `worst` is the largest miss, as a share of the results' spread.
    """

    critic: Critic
    guesses: Tensor
    slips: Tensor
    worst: float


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
        closer = 3 * (second.guesses - y[kept]).abs().median() < (first.guesses - y).abs().median()
        # Where a result is only hard to fit, the next worst rows miss by nearly as much.
        if closer and 10 * second.worst < first.worst:
            guesses = first.guesses.masked_scatter(kept, second.guesses)
            return second._replace(guesses=guesses, slips=first.slips)
    return first._replace(slips=torch.zeros_like(kept))


def teach(pupil: Pupil, shares: Tensor | None) -> Taught:
    """Each of the `shares`, a mask of rows, teaches members of its own.

    Without them, folds choose the units and measure the error, and then every member learns from
    all the rows. A form that errs clearly more than the other is kept only as a rival.
    """
    folds = torch.randperm(len(pupil.y)) % FOLDS != torch.arange(FOLDS)[:, None]
    taught = folds if shares is None else shares
    ways = [shared_units] * (pupil.formula is None) + [own_products] * (not pupil.yes_no)
    forms = [[way(pupil, rows) for rows in taught] for way in ways]
    trials = torch.stack([_held_out(pupil, fits, taught) for fits in forms])
    errors = ((trials[:, 0] - pupil.target) * pupil.weight).abs().mean(1) + 1e-30
    chosen = errors <= 1.15 * errors.min()
    mean, variance = trials[chosen].mean(0)
    fits, rivals = (
        [fit for form, own in zip(forms, among, strict=True) if own for fit in form]
        for among in (chosen, ~chosen)
    )
    for fit in fits + rivals if shares is None else ():
        fit.layer.fit(*pupil.weighted(fit.units, slice(None)), 1, pupil.yes_no)
    stretch = float(((mean - pupil.target).abs() / variance.sqrt()).quantile(0.9)) / NINE_IN_TEN
    dissent, trust = float(errors.min() / errors.max()), trust_beyond(pupil, fits, mean)
    critic = assembled(pupil, fits, stretch, rivals, dissent, trust)
    misses = ((mean - pupil.target) * pupil.weight).abs()
    slips = misses > max(0.05, 6 * float(misses.quantile(0.9)))
    guesses = backward(pupil.center + pupil.size * mean, *pupil.scale[:3], critic.knees[0])
    return Taught(critic, guesses, slips, float(misses.max()))


def _held_out(pupil: Pupil, fits: list[Fit], taught: Tensor) -> Tensor:
    """[2, rows]: the mean and variance by the fits that did not learn from a row, if any."""
    unseen = ~taught | taught.all(0)
    means = [units @ layer.mean for *_, units, layer in fits]
    variances = [layer.variance(units) + layer.noise / pupil.weight**2 for *_, units, layer in fits]
    both = torch.stack([torch.stack(means), torch.stack(variances)])
    return (both * unseen).sum(1) / unseen.sum(0)
