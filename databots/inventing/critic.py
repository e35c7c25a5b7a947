"""The ensemble that predicts one result, and says how wrong it may be."""

import torch
from torch import Tensor

from databots.inventing.products import Term, as_terms, products
from databots.inventing.scales import backward
from databots.inventing.senses import sensed
from rspn.graph import Node, Vector, register
from rspn.nodes.arguments import check_size

VIEWS = ("predicted", "lower", "upper", "safe low", "safe high", "likely low", "likely high")
NINE_IN_TEN = 1.645
_CURSE = 1.7
"""Ideas lie beyond the known rows, where the members err most in their favour."""


@register("databots.result_critic")
class Critic(Node):
    """`members` linear read-outs of a shared layer of product units and `waves` cosine units.

    Their mean is the prediction. Its doubt is their spread, with the `scatter` of a measurement:
    a fixed part, and one in proportion. Both are on the result's Scale.

    The output is VIEWS: a 90% interval, a range that requirements must hold over, and a narrower
    one by which goals are judged. The first number of the situation, the caution, widens those two.
    """

    center: Tensor
    scale: Tensor
    scatter: Tensor
    shift: Tensor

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
        for name, count in {"center": seen, "scale": seen, "scatter": 2, "shift": 1}.items():
            self.register_buffer(name, torch.ones(count))
        if waves:
            self.angles = torch.nn.Linear(seen - size, waves)
        self.read_out = torch.nn.Linear(len(terms) + waves, members, bias=False)

    def setup(self, x: Vector, situation: Vector) -> None:
        check_size("x", x, self.size)

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        x, caution = inputs[0], inputs[1][:, :1]
        seen = sensed(x, self.center, self.scale, self.logged)
        units = products(seen, self.terms)
        if self.waves:
            units = torch.cat([units, self.angles(seen[:, self.size :]).cos()], 1)
        answers = self.read_out(units)
        mean = answers.mean(1, keepdim=True)
        doubt = (answers - mean).square().mean(1, keepdim=True) + 1e-30
        scatter = self.scatter[0] ** 2 + (self.scatter[1] * mean) ** 2
        interval = NINE_IN_TEN * (_CURSE**2 * doubt + scatter).sqrt()
        safe, likely = caution * (doubt + scatter / 8).sqrt(), caution**2 / 5 * doubt.sqrt()
        ends = [mean + sign * width for width in (interval, safe, likely) for sign in (-1, 1)]
        views = torch.cat([mean, *ends], 1)
        return backward(views, self.kind_of_scale, self.side, self.shift), None
