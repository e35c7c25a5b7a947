"""A series on the scale where its swings are even and its drivers' effects are gone."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rspn.graph import Node, Vector, positive, register
from rspn.nodes.arguments import check_places
from rspn.nodes.forecasting.seasons import State
from rspn.nodes.forecasting.smoothing import Rates

RATES = len(Rates._fields)
_LARGEST_LOG = 8.0


def raised(x: Tensor, power: Tensor) -> Tensor:
    """A power that keeps the sign, so that it can be undone for any number."""
    return x.sign() * x.abs() ** power


@register("scaling")
class Scaling(Node):
    """Gives a series its own weights, and takes what is known out of its value y.

        z = (y / exp(shared · known))^power − effects · known

    The weights are the power, the offsets of `Smoothing`'s rates, and the effects. They are
    `pooled`, plus the series' own numbers in x. `given` is what `Seasons` reads, and `rates` the
    offsets. `undo` is the power, then effects · known at each step ahead, then the factors there.

    Args:
        value: The index of y in x. The next number is 1 if y is blank.
        horizon: The steps ahead.
        known: The indices of the known drivers now.
        ahead: The index at which they follow for one step ahead, then for two, and so on.
        own: The index at which the series' own numbers start, if there are any.
    """

    pooled: Tensor
    shared: Tensor

    def __init__(
        self,
        value: int,
        horizon: int = 1,
        known: Sequence[int] = (),
        ahead: int = 0,
        own: int | None = None,
    ) -> None:
        self.value, self.horizon = value, positive("horizon", horizon)
        self.known, self.ahead, self.own = list(known), ahead, own
        undo = Vector(1 + 2 * horizon * bool(known))
        super().__init__({"given": Vector(4), "rates": Vector(RATES), "undo": undo})
        self.register_buffer("pooled", torch.eye(1, 1 + RATES + len(known))[0])
        if known:
            self.register_buffer("shared", torch.zeros(len(known)))

    def setup(self, x: Vector) -> None:
        ends = [self.value, self.value + 1, *self.known]
        ends += [self.ahead, self.ahead + self.horizon * len(self.known) - 1] * bool(self.known)
        ends += [] if self.own is None else [self.own, self.own + len(self.pooled) - 1]
        check_places("value, known, ahead and own", ends, x)

    def step(self, x: Tensor, state: None) -> tuple[State, None]:
        weights = self.pooled.expand(len(x), -1)
        if self.own is not None:
            weights = weights + x[:, self.own : self.own + len(self.pooled)]
        power, rates, effects = weights[:, :1], weights[:, 1 : 1 + RATES], weights[:, 1 + RATES :]
        y, blank = x[:, self.value : self.value + 2].split(1, 1)
        z, undo = raised(y, power), power
        if self.known:
            later = x[:, self.ahead : self.ahead + self.horizon * len(self.known)]
            known = torch.cat([x[:, self.known], later], 1).unflatten(1, (-1, len(self.known)))
            shifts = (known * effects[:, None]).sum(2)
            factors = (known @ self.shared).clamp(-_LARGEST_LOG, _LARGEST_LOG).exp()
            z = raised(y / factors[:, :1], power) - shifts[:, :1]
            undo = torch.cat([power, shifts[:, 1:], factors[:, 1:]], 1)
        given = torch.cat([z * (1 - blank), blank, y.sign(), power], 1)
        return {"given": given, "rates": rates, "undo": undo}, None
