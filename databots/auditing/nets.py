"""The auditor's nets: a Creativity Machine that picks each cell's repair, and the reader."""

from functools import cache, cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from databots.auditing.evidence import EVIDENCE, MOST_RIVALS
from databots.auditing.retina import CLUES, VERDICT_SCALE
from databots.auditing.rivals import Origin
from databots.creativity import creativity_machine
from databots.perception import logits_of, sweep_graph
from rspn import Network
from rspn.graph import Node, Vector
from rspn.nodes import highest
from rspn.runs import seeded

WEIGHTS = Path(__file__).with_name("auditor.safetensors")
ROUNDS = 4
_NOISE = 0.5
_NEVER = 1e4
_BATCH = 20_000


class Auditor(nn.Module):
    """`imaginer` and `critic` each give a logit, from a rival's evidence, that it is the repair.

    `reader` sweeps along the rows and columns, and corrects the critic's logit for each cell.
    """

    def __init__(self) -> None:
        super().__init__()
        size = len(EVIDENCE)
        self.imaginer = nn.Linear(size, 1)
        self.critic = nn.Sequential(
            nn.Linear(size, 48), nn.ReLU(), nn.Linear(48, 24), nn.ReLU(), nn.Linear(24, 1)
        )
        self.reader = sweep_graph({"clues": len(CLUES)}, 1, width=24, depth=2).build(engine="eager")

    @cached_property
    def _machine(self) -> tuple[Network]:
        """In a tuple, so that its weights are not listed twice."""
        size = MOST_RIVALS * len(EVIDENCE)
        with seeded(0):
            machine = creativity_machine(
                _Proposer(self.imaginer),
                [_Judge(self.critic)],
                MOST_RIVALS,
                situation=size,
                fall=0.0,
            )
        machine.engine = "eager"  # a few steps, which would never repay a compile
        return (machine,)

    @torch.no_grad()
    def pick(self, evidence: Tensor, rounds: int = ROUNDS) -> tuple[Tensor, Tensor]:
        """From [cells, MOST_RIVALS, EVIDENCE], each cell's best rival and the critic's logit.

        The first idea has no noise. Every cell gets the same draws, so no cell affects another.
        """
        noise, slots, verdicts = _NOISE * (torch.arange(rounds) > 0), [], []
        for batch in evidence.split(_BATCH):
            zeros = torch.zeros(len(batch), rounds, MOST_RIVALS)
            thoughts, _ = self._machine[0](
                cue=zeros,
                noise=noise.expand(len(batch), -1)[..., None],
                seed=zeros[..., :1],
                situation=batch.flatten(1)[:, None].expand(-1, rounds, -1),
            )
            slots.append(thoughts["keeper.best"][:, -1].argmax(1))
            verdicts.append(thoughts["keeper.verdict"][:, -1, 0])
        return torch.cat(slots), torch.cat(verdicts)

    @staticmethod
    def logits(reader: Network, cells: Tensor, clues: Tensor) -> Tensor:
        """[batch, rows, columns], that each cell has a fault."""
        return VERDICT_SCALE * clues[:, -1] + logits_of(reader, cells=cells, clues=clues)[:, 0]


@cache
def shipped() -> Auditor:
    with seeded(0):  # building draws weights, which must not move the caller's generator
        auditor = Auditor()
    auditor.load_state_dict(safetensors.torch.load_file(WEIGHTS))
    return auditor.eval()


def is_offered(evidence: Tensor) -> Tensor:
    """Which slots hold a rival, since each has one origin."""
    return evidence[..., : len(Origin)].sum(-1) > 0


class _Proposer(Node):
    """The imaginer's body: the rival that it likes best, other than the one that is held."""

    def __init__(self, scorer: nn.Module) -> None:
        super().__init__(output=Vector(MOST_RIVALS))
        self.scorer = scorer

    def setup(self, cue: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        held, situation = inputs
        evidence = situation.unflatten(1, (MOST_RIVALS, -1))
        scores = self.scorer(evidence.transpose(0, 1))[..., 0].T
        return highest(scores - _NEVER * (held + 2 * ~is_offered(evidence))), None


class _Judge(Node):
    """The critic's logit for the rival that an idea names."""

    def __init__(self, critic: nn.Module) -> None:
        super().__init__(output=Vector(1))
        self.critic = critic

    def setup(self, idea: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: Any, state: None) -> tuple[Tensor, None]:
        idea, situation = inputs
        return self.critic(
            (idea[..., None] * situation.unflatten(1, (MOST_RIVALS, -1))).sum(1)
        ), None
