"""A batch of distinct ideas from all that the machine thought of."""

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from databots.inventing.inventor import Inventor
from databots.inventing.search import BOLD, CAUTIONS, MIDDLING, SAFE, on_front
from databots.inventing.verdict import measure

SPACINGS = (0.16, 0.08, 0.04, 0.02, 0.01)
"""Ideas differ by one of these shares of its range in some choice, from each other and the rows."""
_CRAMPED = (0.003, 0.001, 1e-9)
_SCOUTING = 0.25
_SPARED_GAIN = 0.2


class Batch:
    """`designs` are those of a pool that meet the requirements, if only with no caution at all."""

    def __init__(self, inventor: Inventor, pool: Tensor) -> None:
        self.inventor, verdict = inventor, inventor.verdict
        views = inventor.views(pool, 0.0)
        met = (measure(verdict.needs, views) >= 0).all(1) & views.isfinite().all(1)
        self.designs, self.predicted = pool[met], measure(verdict.goals, views[met])
        self.points = self.designs / inventor.spans
        self.apart = inventor.nearest(self.designs, torch.inf)[0]
        self.worths, self.met = {}, {}
        for caution in CAUTIONS:
            views = inventor.views(self.designs, caution)
            self.worths[caution] = measure(verdict.goals, views)
            self.met[caution] = (measure(verdict.needs, views) >= 0).all(1)

    def pick(self, count: int) -> list[int]:
        """The places of up to `count` designs, best first."""
        for spacing in SPACINGS[-1:] if self.inventor.is_pareto else SPACINGS:
            picked = self._pick(count, spacing)
            # As wide as costs little of the gain, or less than the critics can tell.
            if len(picked) == count:
                sure = self.worths[SAFE][picked].amin(1).max()
                if self.predicted[picked].min() >= sure - _SPARED_GAIN * sure.abs():
                    break
        for spacing in _CRAMPED:
            if len(picked) < count or not self.met[BOLD][picked].all():
                picked = self._pick(count, spacing)
        if self.inventor.is_pareto:
            return picked
        return sorted(self._scouted(picked), key=lambda place: -float(self.predicted[place].min()))

    def _scouted(self, picked: list[int]) -> list[int]:
        """Up to a quarter give way to distant designs that may be as good as the best."""
        sure = self.worths[SAFE].amin(1)
        hoped = 2 * self.predicted.amin(1) - sure
        kept = picked[: len(picked) - len(picked) // 4]
        spare = picked[len(kept) :]
        if not spare:
            return picked
        among = self.met[SAFE] & (self.apart >= SPACINGS[-1]) & (hoped > sure[picked].max())
        among &= self._gaps(spare) >= SPACINGS[-1]
        while spare and (among := among & (self._gaps(kept) >= _SCOUTING)).any():
            kept.append(int(torch.where(among, sure, -torch.inf).argmax()))
            spare.pop()
        return kept + spare

    def _gaps(self, places: list[int]) -> Tensor:
        """Each design's distance from the nearest of those at `places`."""
        return torch.cdist(self.points, self.points[places], torch.inf).amin(1)

    def _pick(self, count: int, spacing: float) -> list[int]:
        """One idea in sixteen is bold, a quarter are middling and the rest are safe."""
        wanted = [BOLD] * ((count + 8) // 16) + [MIDDLING] * (count // 4)
        wanted += [SAFE] * (count - len(wanted))
        free, picked = self.apart >= min(spacing, SPACINGS[-1]), []
        front = _Front(self.predicted, self.met[BOLD]) if self.inventor.is_pareto else None
        for caution in wanted:
            usable = [own for own in CAUTIONS if own <= caution and (free & self.met[own]).any()]
            if not usable:
                break
            among, worths = free & self.met[usable[0]], self.worths[usable[0]]
            if front:
                picked.append(front.take(among, worths))
            else:
                picked.append(int(torch.where(among, worths.amin(1), -torch.inf).argmax()))
            free &= self._gaps(picked[-1:]) >= spacing
        return picked


class _Front:
    """Picks the best design for each goal, and then those that add most to the volume dominated."""

    def __init__(self, predicted: Tensor, trusted: Tensor) -> None:
        self.predicted, goals = predicted, predicted.shape[1]
        best = predicted[trusted] if trusted.any() else predicted
        best = best[on_front(best)]
        low, span = best.amin(0), best.amax(0) - best.amin(0) + 1e-9
        self.corner, self.span = low - 0.1 * span, span
        # Volume is measured along rays from the corner: how far each one stays dominated.
        rays = SobolEngine(goals, scramble=True, seed=0).draw(512).erfinv() + 1e-9
        self.rays = (rays / rays.norm(dim=1, keepdim=True)).to(predicted)
        self.reached = predicted.new_zeros(len(rays))
        self.clashes = torch.zeros(len(predicted), dtype=torch.bool)
        self.ends = iter(range(goals))
        self.reaches: dict[int, Tensor] = {}

    def take(self, among: Tensor, worths: Tensor) -> int:
        if id(worths) not in self.reaches:
            shares = ((worths - self.corner) / self.span).clamp_min(0)
            self.reaches[id(worths)] = (shares[:, None] / self.rays).amin(2) ** worths.shape[1]
        reaches = self.reaches[id(worths)]
        gains = (reaches - self.reached).clamp_min(0).mean(1)
        gains = gains + 1e-6 * (reaches - self.reached).amax(1)
        if (goal := next(self.ends, None)) is not None:
            gains = worths[:, goal] / self.span[goal] + 1e-3 * (worths / self.span).sum(1)
        apart = among & ~self.clashes
        best = int(torch.where(apart if apart.any() else among, gains, -torch.inf).argmax())
        self.reached = self.reached.maximum(reaches[best])
        gaps = self.predicted - self.predicted[best]
        self.clashes |= (gaps >= 0).all(1) | (gaps <= 0).all(1)
        return best
