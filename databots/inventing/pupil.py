"""One result as something to learn, and the hidden units that all its critics share."""

import torch
from torch import Tensor

from databots.inventing.evidence import Layer
from databots.inventing.products import Term, products
from databots.inventing.scales import Scale, best_scale
from databots.inventing.senses import Senses

_TUNING_STEPS = 14
_TUNING_ROWS = 1000


class Pupil:
    """Learns `target`, the standardised result, with each row's error multiplied by `weight`.

    `formula` has product units that give the result exactly, if there are any. Otherwise `units`
    has each row's values of the `base` terms and then of the waves. A yes or no is learned as log
    odds, for which `target` and `weight` are those of the last Newton step.
    """

    def __init__(self, senses: Senses, x: Tensor, y: Tensor, yes_no: bool) -> None:
        self.senses, self.x, self.y, self.yes_no = senses, x, y, yes_no
        self.some = slice(None, None, 1 + (len(x) - 1) // _TUNING_ROWS)
        self.scale, self.center, self.size, self.usual_error = Scale(), 0.0, 1.0, 1.0
        self.formula: list[Term] | None = None
        self.target, self.weight = 4 * y - 2, torch.full_like(y, 0.5)
        if not yes_no:
            self._choose_scale()
        self.base: list[Term] = []
        self.angles, self.phases, self.units = x[:0].T, x.new_empty(0), x[:, :0]
        self.layer = Layer.fresh([], x)
        if self.formula is None:
            self._tune()

    def weighted(self, units: Tensor, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        return units[rows] * self.weight[rows, None], (self.target * self.weight)[rows]

    def _choose_scale(self) -> None:
        # The extremes are among the rows, so that the scale suits every result.
        ends = torch.stack([self.y.argmin(), self.y.argmax()])
        rows = torch.cat([torch.arange(len(self.y))[self.some], ends]).unique()
        x, y = self.x[rows], self.y[rows]
        self.formula = [()]
        if y.min() < y.max():
            self.scale, self.formula = best_scale(self.senses, x, y)
        target, errors = self.scale.forward(self.y), self.scale.error_size(self.y)
        self.center, self.size = float(target.median()), float(target.std()) or 1.0
        self.usual_error = float(errors.median())
        if self.scale.floor is not None:
            self.size = float((target - self.center).abs().median()) or self.size
        self.target, self.weight = (target - self.center) / self.size, self.usual_error / errors

    def _tune(self) -> None:
        """Climb the evidence in each choice's pace, and in how far it is read as a logarithm."""
        senses, in_logs = self.senses, self.scale.kind == "log"
        self.base, groups = senses.polynomial(in_logs)
        frequencies, self.phases, wave_groups = senses.waves()
        groups += [max(groups) + 1 + group for group in wave_groups]
        self.layer = Layer.fresh(groups, self.x, 1.0 if self.yes_no else 0.01)
        base, places = products(self.x, self.base), torch.tensor(senses.plain + senses.logs)
        settings = self.x.new_tensor([[-0.5], [in_logs - 0.5]]).repeat(1, len(senses.plain))
        steps, last = torch.full_like(settings, 0.3), torch.zeros_like(settings)
        for _ in range(_TUNING_STEPS):
            with torch.enable_grad():
                pace, logged = settings.requires_grad_()[:, :, None]
                parts = [pace.exp() * frequencies * (sign * logged).sigmoid() for sign in (-1, 1)]
                blank = self.x.new_zeros(self.x.shape[1], len(self.phases))
                angles = blank.index_add(0, places, torch.cat(parts))
                waves = (self.x @ angles + self.phases).cos()
                tuned = waves[self.some]
            self.angles, self.units = angles.detach(), torch.cat([base, waves.detach()], 1)
            units, target = self.weighted(self.units, self.some)
            slope = self.layer.fit(units, target).slope(units, target)[:, len(self.base) :]
            (sign,) = torch.autograd.grad(tuned, settings, slope * self.weight[self.some, None])
            steps *= torch.where(sign * last < 0, 0.5, 1.1)
            settings, last = (settings.detach() + steps * sign.sign()).clamp(-4, 3), sign
            self.layer.update(units, target, self.yes_no)
            if self.yes_no:
                odds = self.units @ self.layer.mean
                curvature = (odds.sigmoid() * (-odds).sigmoid()).clamp_min(1e-3)
                self.target = odds + (self.y - odds.sigmoid()) / curvature
                self.weight = curvature.sqrt()
