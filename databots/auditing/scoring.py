"""Each contested cell's probability of a fault, and its repair."""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from databots.auditing.evidence import Contest
from databots.auditing.nets import Auditor
from databots.auditing.retina import view_of
from databots.auditing.trials import Tried

_TILE, _MARGIN = 200, 16
"""A large sheet is read in squares of this many rows and columns, each with its surroundings."""


class Scored(NamedTuple):
    tried: Tried
    probability: float


def scored(auditor: Auditor, contests: list[Contest]) -> list[list[Scored]]:
    """For each contest, the rival that the critic picked for each cell, and the reader's score."""
    if not contests:
        return []
    evidence = torch.from_numpy(np.concatenate([contest.evidence for contest in contests]))
    slots, verdicts = auditor.pick(evidence)
    picked, sizes = evidence[torch.arange(len(slots)), slots], [len(x.indices) for x in contests]
    found = []
    for contest, own, *seen in zip(
        contests, *(x.split(sizes) for x in (slots, picked, verdicts)), strict=True
    ):
        probabilities = _read(auditor, contest, *seen).sigmoid().tolist()
        rivals = (tried[slot] for tried, slot in zip(contest.rivals, own.tolist(), strict=True))
        found.append(list(itertools.starmap(Scored, zip(rivals, probabilities, strict=True))))
    return found


@torch.no_grad()
def _read(auditor: Auditor, contest: Contest, evidence: Tensor, verdicts: Tensor) -> Tensor:
    indices, logits = torch.tensor(contest.indices), torch.empty(len(verdicts))
    for corner in (indices // _TILE).unique(dim=0) * _TILE:
        first, end = (corner - _MARGIN).clamp(0), corner + _TILE + _MARGIN
        seen = ((indices >= first) & (indices < end)).all(1)
        down, across = map(slice, first.tolist(), end.tolist())
        view = view_of(contest.sheet, indices[seen], (down, across))
        inputs = view.inputs(evidence[seen], verdicts[seen])
        tile = Auditor.logits(auditor.reader, inputs["cells"][None], inputs["clues"][None])[0]
        own = ((indices >= corner) & (indices < corner + _TILE)).all(1)
        logits[own] = tile[tuple((indices[own] - first).T)]
    return logits
