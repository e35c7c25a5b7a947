"""The imaginer of designs: an autoencoder that is solved in closed form."""

import torch
from torch import Tensor

from rspn.graph import Node, Vector, register
from rspn.nodes import check_size

THIN = 0.06
"""The variance of a code, among columns of variance 1, below which the table is thin along it."""
_OPEN = 1e6


@register("databots.design_memory")
class DesignMemory(Node):
    """code = clamp(E (x − center) / scale, low, high);  rebuilt = center + scale · D code

    The code has a unit for each principal direction of the known designs. Only those in which they
    are thin are held to their range, so a new design is free wherever the table is.
    """

    center: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, size: int) -> None:
        super().__init__(output=Vector(size))
        self.encoder = torch.nn.Linear(size, size, bias=False)
        self.decoder = torch.nn.Linear(size, size, bias=False)
        for name, value in {"center": 0.0, "scale": 1.0, "low": -_OPEN, "high": _OPEN}.items():
            self.register_buffer(name, torch.full((size,), value))

    def setup(self, x: Vector, situation: Vector = None) -> None:  # type: ignore[assignment]
        check_size("x", x, self.output.size)

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        code = self._code(inputs[0]).clamp(self.low, self.high)
        return self.center + self.scale * self.decoder(code), None

    def slacks(self, x: Tensor) -> Tensor:
        """How far inside its range each thin unit is."""
        thin = self.high < _OPEN
        code = self._code(x)[:, thin]
        return torch.cat([code - self.low[thin], self.high[thin] - code], 1)

    @torch.no_grad()
    def learn(self, rows: Tensor, linked: list[int]) -> None:
        """Only the numbers at the places `linked` are tied to each other."""
        self.center, spread = rows.mean(0), rows.std(0, correction=0)
        self.scale = torch.where(spread > 0, spread, self.center.abs().clamp_min(1) / 10)
        linked = [place for place in linked if rows[:, place].max() > rows[:, place].min()]
        standard = ((rows - self.center) / self.scale)[:, linked]
        variances, directions = torch.linalg.eigh(standard.T @ standard / len(rows))
        axes = torch.eye(rows.shape[1]).to(rows)
        places = torch.tensor(linked, dtype=torch.long)
        axes[places[:, None], places] = directions.T
        self.encoder.weight.copy_(axes)
        self.decoder.weight.copy_(axes.T)
        if len(rows) >= 5 * len(linked):  # fewer rows are thin by chance
            thin = places[variances < THIN]
            codes = self._code(rows)[:, thin]
            self.low[thin], self.high[thin] = codes.amin(0) - 1e-6, codes.amax(0) + 1e-6

    def forget_limits(self) -> None:
        self.low.fill_(-_OPEN)
        self.high.fill_(_OPEN)

    def _code(self, x: Tensor) -> Tensor:
        return self.encoder((x - self.center) / self.scale)
