"""Picking a batch from the pool, by what each idea adds to it in the critics' joint draws."""

import math

import torch
from torch import Tensor

from databots.inventing.search.streams import rays

LIKELY = 0.9
"""The chance of meeting the requirements that an idea needs, unless it is bold."""
POSSIBLE = 0.5
"""The same for a bold one. Both are shares of the best chance that any idea has."""
_RISKIER = 2.0
"""An idea is also bold if it is this many times as uncertain as the first, and may not improve."""
BOLD_SHARE = 1 / 8
"""Of a batch, rounded up: the ideas that may be remote, or may well miss a requirement."""
_FURTHER = 2.0
"""Where every likely idea is remote, they may be this many times as remote as the least."""
_BOLD_REACH = 4.0
"""A bold idea may have this many times the variance that a likely one may."""
SPACING = 0.01
"""Ideas differ from each other and the rows by this share of some choice's range, if they can."""
_CAUTIOUS = 0.25
"""The quantile of its draws by which an idea is ranked."""


class Acquisition:
    """Greedy noisy expected improvement, of the volume dominated if there are several goals.

    Args:
        goals: [draws, designs, goals] above the corner, for the pool and then some known rows.
        slacks: [draws, designs] of the need that is nearest to being missed.
        units: [pool, size] the ideas, in shares of each range.
        apart: [pool] their distances from the nearest known row.
        remoteness: [pool] above 1 where the critics are beyond what was tested.
    """

    def __init__(
        self, goals: Tensor, slacks: Tensor, units: Tensor, apart: Tensor, remoteness: Tensor
    ) -> None:
        (draws, _, self.goals), pool, met = goals.shape, len(units), slacks >= 0
        # The volume is the mean, over rays from the corner, of how far each stays dominated.
        reaches = (goals / rays(draws, self.goals)[:, None]).amin(2).nan_to_num(-math.inf)
        worths = (reaches.clamp_min(0) ** self.goals).where(met, 0).T.contiguous()
        self.worths, self.reached = worths[:pool], worths[pool:].amax(0)
        self.probabilities = met[:, :pool].double().mean(0)
        ranked = reaches if met[:, :pool].any() else slacks
        self.sure, middle = (
            ranked[:, :pool].kthvalue(math.ceil(x * draws), 0).values for x in (_CAUTIOUS, 0.5)
        )
        self.risks, self.units, self.apart = middle - self.sure, units, apart
        self.remoteness = remoteness
        if self.goals > 1 and met[:, :pool].any():
            self.sure = self.worths.mean(1)

    def _kinds(self) -> tuple[Tensor, Tensor]:
        """Which ideas are likely, and which are at least fit to be bold."""
        probabilities = self.probabilities * (self.apart > 0)
        likely, possible = (
            probabilities >= share * probabilities.max() for share in (LIKELY, POSSIBLE)
        )
        reach = (_FURTHER * self.remoteness[likely].min()).clamp_min(1)
        return (
            likely & (self.remoteness <= reach),
            possible & (self.remoteness <= _BOLD_REACH * reach),
        )

    def pick(self, count: int) -> tuple[Tensor, Tensor]:
        """The indices of up to `count` ideas, the surest first, and which of them are bold."""
        likely, possible = self._kinds()
        picked: list[int] = []
        apart, reached = self.apart, self.reached
        for number in range(count):
            kinds = [likely] * (number < max(1, int(count * (1 - BOLD_SHARE)))) + [
                possible,
                self.probabilities > 0,
            ]
            tiers = (kind & (apart > least) for kind in kinds for least in (SPACING, 0))
            if (among := next((own for own in tiers if own.any()), None)) is None:
                break
            gains = (self.worths - reached).clamp_min(0).mean(1)
            if (not picked and self.goals == 1) or not gains[among].any():
                gains = self.sure
            picked.append(int(among.nonzero()[gains[among].argmax()]))
            reached = reached.maximum(self.worths[picked[-1]])
            apart = apart.minimum((self.units - self.units[picked[-1]]).abs().amax(1))
        indices = torch.tensor(picked, dtype=torch.long)
        bold = ~likely
        improves = (self.worths > self.reached).double().mean(1) > 0.5
        if not (improves & likely)[indices].any():  # the safest ideas gain nothing
            bold &= ~(improves & (self.remoteness <= 1))
        if self.goals == 1 and picked:
            bold |= (self.risks > _RISKIER * self.risks[picked[0]]) & (
                self.sure < self.reached.median()
            )
        order = indices[self.sure[indices].argsort(descending=True, stable=True)]
        order = order[bold[order].argsort(stable=True)]
        return order, bold[order]
