"""The ensemble that predicts one result, and says how wrong it may be."""

import torch
from torch import Tensor

from databots.inventing.products import Term, as_terms, products
from databots.inventing.scales import backward
from databots.inventing.senses import sensed
from rspn.graph import Node, Vector, register
from rspn.nodes import check_size

VIEWS = ("predicted", "lower", "upper", "safe low", "safe high", "likely low", "likely high")
NINE_IN_TEN = 1.645
_CURSE, _MOST_CURSE = 3, 36
"""Ideas are found where the members err in their favour, so their variance counts several times."""


@register("databots.result_critic")
class Critic(Node):
    """`members` linear read-outs of a shared layer of product units and `waves` cosine units.

    Their mean is the prediction. Its doubt is their spread, with the `scatter` of a measurement:
    a fixed part, and one in proportion. All this is on the result's Scale, up to its `knees`.

    The further a doubt exceeds the `usual` one among the known rows, the more it counts. Past the
    `known` range of results, the prediction falls back as its doubt nears their `spread`, and a
    share of each step, the `drift` at that end, is doubted too.

    The output is VIEWS: a 90% interval, a range that requirements must hold over, and a narrower
    one by which goals are judged. The first number of the situation, the caution, widens those two.
    """

    center: Tensor
    scale: Tensor
    scatter: Tensor
    shift: Tensor
    knees: Tensor
    known: Tensor
    spread: Tensor
    drift: Tensor
    usual: Tensor

    def __init__(
        self,
        size: int,
        logged: list[int],
        terms: list[Term],
        waves: int,
        members: int,
        kind_of_scale: str = "plain",
        side: int = 1,
    ) -> None:
        super().__init__(output=Vector(len(VIEWS)))
        self.size, self.logged, self.terms, self.waves = size, logged, as_terms(terms), waves
        self.kind_of_scale, self.side, seen = kind_of_scale, side, 2 * size + len(logged)
        counts = {"center": seen, "scale": seen, "scatter": 2, "known": 2, "drift": 2}
        for name, count in (
            counts | {"shift": 1, "knees": len(VIEWS), "spread": 1, "usual": 1}
        ).items():
            self.register_buffer(name, torch.ones(count))
        if waves:
            self.angles = torch.nn.Linear(seen - size, waves)
        self.read_out = torch.nn.Linear(len(terms) + waves, members, bias=False)

    def setup(self, x: Vector, situation: Vector) -> None:
        check_size("x", x, self.size)

    def opinion(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of the members' answers."""
        units = products(seen, self.terms)
        if self.waves:
            units = torch.cat([units, self.angles(seen[:, self.size :]).cos()], 1)
        answers = self.read_out(units)
        mean = answers.mean(1, keepdim=True)
        return mean, (answers - mean).square().mean(1, keepdim=True) + 1e-30

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        x, caution = inputs[0], inputs[1][:, :1]
        mean, doubt = self.opinion(sensed(x, self.center, self.scale, self.logged))
        below, above = (self.known[0] - mean).clamp_min(0), (mean - self.known[1]).clamp_min(0)
        mean = mean + (below - above) * doubt / (doubt + self.spread**2 / _CURSE)
        drift = (self.drift[0] * below + self.drift[1] * above) ** 2
        scatter = self.scatter[0] ** 2 + (self.scatter[1] * mean) ** 2
        far = (1 + (_CURSE - 1) * (doubt / self.usual).sqrt()).clamp_max(_MOST_CURSE)
        interval = NINE_IN_TEN * (far * doubt + drift + scatter).sqrt()
        safe = caution * (doubt + drift / _CURSE + scatter / 8).sqrt()
        likely = caution**2 / 5 * doubt.sqrt()
        ends = [mean + sign * width for width in (interval, safe, likely) for sign in (-1, 1)]
        views = torch.cat([mean, *ends], 1)
        return backward(views, self.kind_of_scale, self.side, self.shift, self.knees), None
