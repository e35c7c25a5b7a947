"""Fitting a cascade's output layer, with a ridge penalty that validation chooses."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from rspn.nodes.activations import ACTIVATIONS
from rspn.training.growth.rows import Basis, Rows
from rspn.training.growth.rprop import FIRST_STEP, descend, fitting_step

PENALTIES = [*(4.0**-power for power in range(1, 16)), 0.0]
"""On the squared weights, for features that span 1. The strongest comes first."""
BOUNDED = ("sigmoid", "tanh")
FLAT_SPOT_SLOPE = 0.1
"""Added to a bounded output's slope towards its middle, or it could stick at the wrong end."""
FAIR_MISMATCH = 3
"""An answer to another case may cost this many times a constant answer. In regression it costs at
most twice that, so only overconfidence in labels goes past it."""


class Fit(NamedTuple):
    """`weights` are on a basis's columns, and `penalty` is an index into `PENALTIES`."""

    weights: Tensor
    penalty: int


class Readout:
    """The Dense node `name`. `epochs_run` counts those of all its descents."""

    def __init__(self, name: str, activation: str, epochs: int) -> None:
        self.name, self.activation, self.epochs, self.epochs_run = name, activation, epochs, 0

    def fitted(self, basis: Basis, held_out: Basis | None, start: Fit) -> Fit:
        """Weaken the penalty, from one step above `start`'s, for as long as validation gains."""
        if held_out is None:
            return self._descended(basis, start._replace(penalty=len(PENALTIES) - 1))

        def risk_of(fit: Fit) -> float:
            return self.risk(basis, held_out, lambda seen: seen.columns @ fit.weights)

        latest = self._descended(basis, start._replace(penalty=max(start.penalty - 1, 0)))
        best, lowest = latest, risk_of(latest)
        while latest.penalty < min(best.penalty + 2, len(PENALTIES) - 1):
            latest = self._descended(basis, latest._replace(penalty=latest.penalty + 1))
            if (risk := risk_of(latest)) < lowest:
                best, lowest = latest, risk
        return best

    def residual(self, rows: Rows, sums: Tensor) -> Tensor:
        """The loss's gradient at the layer's sums, [rows, size]."""
        sums = sums.detach().requires_grad_()
        return torch.autograd.grad(self._loss(rows, sums), sums)[0]

    @torch.no_grad()
    def risk(self, basis: Basis, held_out: Basis, sums_for: Callable[[Basis], Tensor]) -> float:
        """The validation loss, with one more case: a training case that gets another's answer.

        A few cases that are all right would otherwise reward confidence without limit. This is
        Laplace's rule of succession, for any loss.
        """
        rows, sums = basis.rows, sums_for(basis)
        order = torch.randperm(len(sums), generator=torch.Generator().manual_seed(0))
        constant = self._loss(rows, sums.mean(0).expand_as(sums))
        mismatch = (self._loss(rows, sums[order]) - FAIR_MISMATCH * constant.abs()).relu()
        loss = self._loss(held_out.rows, sums_for(held_out))
        return float((loss + mismatch / held_out.rows.total).nan_to_num(torch.inf))

    def _descended(self, basis: Basis, start: Fit) -> Fit:
        # In these units the cost curves about equally in every direction.
        shrink = basis.shrinkage(PENALTIES[start.penalty])[:, None]

        def cost(weights: Tensor) -> Tensor:
            penalty = ((1 - shrink.square()) * weights.square()).sum() / 2
            return self._loss(basis.rows, basis.columns @ (shrink * weights)) + penalty

        first = start.weights / shrink
        step = FIRST_STEP if self.activation in BOUNDED else fitting_step(first, cost)
        epochs = list(descend(first, cost, self.epochs, step))
        self.epochs_run += len(epochs)
        weights, _ = min(epochs, key=lambda epoch: float(epoch[1].nan_to_num(torch.inf)))
        return start._replace(weights=shrink * weights)

    def _loss(self, rows: Rows, sums: Tensor) -> Tensor:
        values = ACTIVATIONS[self.activation](sums)
        if self.activation in BOUNDED and sums.requires_grad:
            signs, bypass = sums.detach().sign(), sums - sums.detach()
            bypass.register_hook(lambda slope: FLAT_SPOT_SLOPE * slope * (slope * signs > 0))
            values = values + bypass
        return rows.loss(self.name, values)
