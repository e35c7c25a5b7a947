"""The imaginer, which thinks of repairs that no neighbour has: a formula with a reference moved."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from databots.auditing.rivals import Origin, Rival
from databots.auditing.rivals.moves import FEATURES, MOVES, moves_of
from databots.auditing.sheet import FormulaSheet, Index
from databots.creativity import Imaginer
from rspn import Graph
from rspn.graph import Node, Vector
from rspn.runs import seeded

ROUNDS = 4
_NOISE = 0.3
_WORTH_TRYING = 0.1
_IDEAS_A_CELL = 2


class Mover(Node):
    """From a reference's moves, the probability of each, and lastly that it should stay."""

    def __init__(self) -> None:
        super().__init__(output=Vector(len(MOVES) + 1))
        self.scorer = nn.Sequential(nn.Linear(FEATURES, 48), nn.ReLU(), nn.Linear(48, 1))

    def setup(self, moves: Vector) -> None:
        pass

    def logits(self, moves: Tensor) -> Tensor:
        scores = self.scorer(moves.transpose(0, 1))[..., 0].T
        return nn.functional.pad(scores.where(moves.any(-1), -torch.inf), (0, 1))

    def step(self, moves: Tensor, state: None) -> tuple[Tensor, None]:
        return self.logits(moves.unflatten(1, (len(MOVES), -1))).softmax(1), None


class Ideas:
    """Runs a Mover for some rounds, all but the first under noise on its weights."""

    def __init__(self, mover: Mover, rounds: int = ROUNDS) -> None:
        self.rounds = rounds
        graph = Graph(moves=len(MOVES) * FEATURES, noise=1, seed=1)
        with seeded(0):
            graph.add("idea", Imaginer(mover, len(MOVES)), "moves", "noise", "seed")
        self.net = graph.build(engine="eager")  # a few steps would never repay a compile

    def __call__(self, sheet: FormulaSheet) -> Iterator[Rival]:
        for moves in moves_of(sheet):
            first, most = self._probabilities(torch.from_numpy(moves.features))
            found: dict[Index, list[Rival]] = defaultdict(list)
            worthy = (most > _WORTH_TRYING).nonzero()
            for reference, move in worthy[most[*worthy.T].argsort(descending=True)].tolist():
                index, axis = moves.indices[reference], 1 - moves.axes.item(reference)
                formula, share = moves.formula(reference, move), first[reference, move].item()
                found[index].append(Rival(index, formula, Origin.IMAGINED, axis, share=share))
            for rivals in found.values():
                yield from rivals[:_IDEAS_A_CELL]

    @torch.no_grad()
    def _probabilities(self, moves: Tensor) -> tuple[Tensor, Tensor]:
        """Without noise, and the most in any round. All get the same draws."""
        noise = (_NOISE * (torch.arange(self.rounds) > 0)).expand(len(moves), -1)[..., None]
        cues = moves.flatten(1)[:, None].expand(-1, self.rounds, -1)
        ideas = self.net(moves=cues, noise=noise, seed=torch.zeros_like(noise))[0]["idea"]
        return ideas[:, 0], ideas.amax(1)
