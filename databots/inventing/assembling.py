"""Turning fits into the weights of one Critic."""

import math

import torch
from torch import Tensor

from databots.inventing.critic import Critic
from databots.inventing.fits import Fit
from databots.inventing.products import Term
from databots.inventing.pupil import Pupil
from databots.inventing.trust import Trust

PAIRS = 12
"""Members come in pairs, either side of a fit, so that their mean is the fits' own."""
_ODDS_DOUBT = 0.15
"""Laplace's approximation much overstates the doubt about a clean yes or no."""


def assembled(
    pupil: Pupil, fits: list[Fit], stretch: float, rivals: list[Fit], dissent: float, trust: Trust
) -> Critic:
    """`stretch` widens the doubts to what the held-out rows showed.

    The `rivals` leave the mean alone. They add doubt where they differ from it, times `dissent`.
    """
    senses, scale, waves = pupil.senses, pupil.scale, len(pupil.phases)
    terms = [(), *(term for fit in fits + rivals for term in fit.terms), *pupil.base]
    terms = list(dict.fromkeys(terms))
    pairs, members = 1 if pupil.formula else math.ceil(PAIRS / len(fits)), []
    for fit in fits:
        steps = fit.layer.draws(pairs) * (_ODDS_DOUBT if pupil.yes_no else stretch)
        members.append(_placed(pupil, fit, fit.layer.mean + torch.cat([steps, -steps]), terms))
    middle = torch.cat(members).mean(0)
    for fit in rivals:
        step = 2 * dissent * (_placed(pupil, fit, fit.layer.mean[None], terms) - middle)
        members += [middle + step, middle - step]
    weights = torch.cat(members) * pupil.size
    weights[:, 0] += pupil.center
    noise = math.sqrt(sum(fit.layer.noise for fit in fits) / len(fits))
    noise *= (1 if pupil.yes_no else stretch) * pupil.size / pupil.usual_error
    scatter = [noise, 0] if scale.floor is None else [noise * scale.floor, noise]
    numbers = {"scatter": scatter, "shift": scale.shift, "usual": 1, **trust._asdict()}
    state = {name: weights.new_tensor(own).view(-1) for name, own in numbers.items()}
    state |= {"center": senses.center, "scale": senses.scale, "read_out.weight": weights}
    if waves:
        state |= {"angles.weight": pupil.angles[senses.width :].T, "angles.bias": pupil.phases}
    critic = Critic(senses.width, senses.logged, terms, waves, len(weights), *scale[:2]).double()
    critic.load_state_dict(state)
    critic.usual.copy_(critic.opinion(pupil.x)[1].median())
    return critic


def _placed(pupil: Pupil, fit: Fit, weights: Tensor, terms: list[Term]) -> Tensor:
    """Weights of a fit's units, as weights of all the `terms` and then the waves."""
    own, width = len(fit.terms), len(terms) + len(pupil.phases)
    weights = torch.cat([weights[:, :own] @ fit.mixing.T, weights[:, own:]], 1)
    places = [*map(terms.index, [*fit.terms, *pupil.base]), *range(len(terms), width)]
    return weights.new_zeros(len(weights), width).index_add(1, torch.tensor(places), weights)
