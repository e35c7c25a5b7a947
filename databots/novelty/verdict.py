"""From the autoencoders' errors to each cell's oddness and the row's score."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

from rspn.graph import Node, Vector, positive, register

THRESHOLD = 1.0
_SLIP = math.log(5)
"""A wrong number is taken to fall anywhere in a span of 5 spreads."""
_NEW_BLANK = 15.0
"""The oddness of a blank in a column that never had one."""
_NEAR = 1.5
"""Evidence this near to its limit already lifts a row in the ranking."""


@register("databots.blame")
class Blame(Node):
    """Joins `members` mixtures and the labels' logits, for each number and then each category.

    `oddness` is the log of how much likelier a cell is as a slip than as an ordinary value. Every
    member counts alike in it, so the oddest cell is the one whose repair mends the row most.
    `evidence` is the same, and `expected` the value or the label's place, from the members that
    have `trust` in that column. The last groups of `sizes` say if the `marked` numbers are blank.
    Too little is known of a rare label to judge its row strictly, so a label's `doubt` divides.
    """

    def __init__(self, members: int, sizes: Sequence[int] = (), marked: Sequence[int] = ()) -> None:
        super().__init__()
        self.members, self.sizes = positive("members", members), list(sizes)
        self.marked = list(marked)

    def setup(
        self,
        given: Vector = None,  # type: ignore[assignment]
        surprise: Vector = None,  # type: ignore[assignment]
        rebuilt: Vector = None,  # type: ignore[assignment]
        labels: Vector = None,  # type: ignore[assignment]
        logits: Vector = None,  # type: ignore[assignment]
        gain: Vector = None,  # type: ignore[assignment]
    ) -> None:
        self.numbers = given.size if given else 0
        cells = Vector(self.numbers + len(self.sizes) - len(self.marked))
        self.output = {"oddness": cells, "evidence": cells, "expected": cells}
        if labels:
            self.doubt = Parameter(torch.zeros(labels.size, 1))
        if given:
            self.trust = Parameter(torch.zeros(self.members, given.size))

    def step(self, inputs: Any, state: None) -> tuple[dict[str, Tensor], None]:
        given, surprise, rebuilt, labels, logits, gain = inputs
        odd, alone, likeliest = [], [], []
        if self.sizes:
            joint = logits if gain is None else logits + self._by_member(gain).mean(1)
            odd, alone = self._oddness(joint, labels), self._oddness(logits, labels)
            likeliest = [x[:, :-1].argmax(1, True).to(x.dtype) for x in joint.split(self.sizes, 1)]
        # The mixtures have seen the row, and may have learned to excuse a wrong label.
        strong = [a.maximum(b) for a, b in zip(odd, alone, strict=True)]
        blamed = [(a + b) / 2 for a, b in zip(odd, strong, strict=True)]
        count = len(self.sizes) - len(self.marked)
        parts = {
            "oddness": blamed[:count],
            "evidence": strong[:count],
            "expected": likeliest[:count],
        }
        if given is not None:
            marks, blank = dict(zip(self.marked, strong[count:], strict=True)), 1 - given
            unmarked = (blank * _NEW_BLANK).split(1, 1)
            presence = torch.cat([marks.get(at, cell) for at, cell in enumerate(unmarked)], 1)
            surprise, trust = self._by_member(surprise) - _SLIP, self.trust.softmax(0)
            numbers = {"oddness": surprise.mean(1), "evidence": (surprise * trust).sum(1)}
            for name, value in numbers.items():
                parts[name].insert(0, presence + given * value)
            parts["expected"].insert(0, (self._by_member(rebuilt) * trust).sum(1))
        outputs = {name: torch.cat(cells, 1) for name, cells in parts.items()}
        if self.sizes:
            outputs["evidence"] = outputs["evidence"] / (1 + labels @ self.doubt.abs())
        return outputs, None

    def _oddness(self, logits: Tensor, labels: Tensor) -> list[Tensor]:
        """A wrong label is taken to be any of the others, with equal chance."""
        return [
            some.logsumexp(1, True) - (some * hot).sum(1, True) - math.log(max(1, size - 2))
            for some, hot, size in zip(
                logits.split(self.sizes, 1), labels.split(self.sizes, 1), self.sizes, strict=True
            )
        ]

    def _by_member(self, joined: Tensor) -> Tensor:
        return joined.unflatten(1, (self.members, -1))


@register("databots.verdict")
class Verdict(Node):
    """`score` passes 1 if some `evidence` passes its `limit`, and then grows with the excess.

    Below 1, rows are ranked by a weighted sum of whole-row `errors`, and by any near miss.
    """

    def __init__(self) -> None:
        super().__init__(output=Vector(1))

    def setup(self, evidence: Vector, errors: Vector) -> None:
        self.limit = Parameter(torch.full((evidence.size,), 8.0))
        self.rank = torch.nn.Linear(errors.size, 1)

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        evidence, errors = inputs
        excess = (evidence - self.limit).amax(1, keepdim=True)
        rank = self.rank(errors) + (1 + excess / _NEAR).clamp(0, 1) / 3
        calm = (1 + rank / (1 + rank.abs())) / 2
        return torch.where(excess > 0, THRESHOLD + (1 + excess.relu()).log(), calm), None
