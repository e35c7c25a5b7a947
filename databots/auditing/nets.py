"""The auditor's nets: a Creativity Machine's imaginer and critic, and the reader."""

from functools import cache, cached_property
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from databots.auditing.evidence import EVIDENCE
from databots.auditing.imaginer import Ideas, Mover
from databots.auditing.retina import CLUES, VERDICT_SCALE
from databots.auditing.rivals import Origin
from databots.perception import logits_of, sweep_graph
from rspn import Network
from rspn.runs import seeded

WEIGHTS = Path(__file__).with_name("auditor.safetensors")


class Auditor(nn.Module):
    """`imaginer` proposes repairs, and `critic` gives a logit, from its evidence, for any rival.

    `reader` sweeps along the rows and columns, and corrects the critic's logit for each cell.
    """

    def __init__(self) -> None:
        super().__init__()
        size = len(EVIDENCE)
        self.imaginer = Mover()
        self.critic = nn.Sequential(
            nn.Linear(size, 48), nn.ReLU(), nn.Linear(48, 24), nn.ReLU(), nn.Linear(24, 1)
        )
        self.reader = sweep_graph({"clues": len(CLUES)}, 1, width=24, depth=2).build(engine="eager")

    @cached_property
    def ideas(self) -> Ideas:
        return Ideas(self.imaginer)

    @torch.no_grad()
    def pick(self, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """From [cells, MOST_RIVALS, EVIDENCE], each cell's best rival and the critic's logit."""
        offered = is_offered(evidence)
        logits = torch.full(offered.shape, -torch.inf)
        logits[offered] = self.critic(evidence[offered])[:, 0]
        verdicts, slots = logits.max(1)
        return slots, verdicts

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
