"""What the reader sees of a sheet: the retina's receptors, and each formula in its line."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from databots.auditing.evidence import EVIDENCE
from databots.auditing.sheet import FormulaSheet, Label, earliest, latest
from databots.perception import receptors

_FORMULA_CLUES = (
    *("typed", "refers", "aggregate", "year"),
    *(
        f"{clue}_{way}"
        for way in ("down", "across")
        for clue in ("as_before", "as_after", "copies", "total", "gap")
    ),
)
CLUES = (*EVIDENCE, *_FORMULA_CLUES, "contested", "verdict")
"""The evidence and the critic's verdict are those of the rival that the critic picked."""
VERDICT_SCALE = 4.0


class SheetView(NamedTuple):
    """[channels, rows, columns], and the row and the column of each cell that has rivals."""

    cells: Tensor
    formulas: Tensor
    indices: Tensor

    def inputs(self, evidence: Tensor, verdicts: Tensor) -> dict[str, Tensor]:
        """The reader's inputs, given one rival's evidence and logit for each of `indices`."""
        clues = torch.zeros(len(CLUES), *self.cells.shape[1:])
        clues[len(EVIDENCE) : -2] = self.formulas
        rows, columns = self.indices
        clues[: len(EVIDENCE), rows, columns] = evidence.T
        clues[-2, rows, columns], clues[-1, rows, columns] = 1, verdicts / VERDICT_SCALE
        return {"cells": self.cells, "clues": clues}


def view_of(
    sheet: FormulaSheet, indices: Tensor, part: tuple[slice, slice] = (slice(0, None),) * 2
) -> SheetView:
    """Of the whole sheet, or of a `part`. `indices` are its cells with rivals, [cells, 2]."""
    family, is_figure = sheet.family[part], (sheet.is_typed[part]) | (sheet.family[part] >= 0)
    clues = [sheet.is_typed[part], family >= 0, sheet.is_aggregate[part], sheet.is_year[part]]
    for axis in (0, 1):
        for step, nearest in (1, latest), (-1, earliest):
            others = np.roll(nearest(is_figure, axis), step, axis).clip(0, family.shape[axis] - 1)
            is_other = (others - np.indices(family.shape)[axis]) * step < 0
            clues.append(
                is_other & (family >= 0) & (np.take_along_axis(family, others, axis) == family)
            )
        lines = sheet.lines[axis][part[axis]]
        gaps = np.expand_dims(np.diff(lines, prepend=lines[0]) > 1, 1 - axis)
        clues.append(np.minimum(1, np.log1p(sheet.copies[axis][part]) / 3))
        clues += [(sheet.labels[axis][part] == Label.TOTAL) & is_figure, gaps & is_figure]
    corner = [own.start for own in part]
    indices = indices.T - torch.tensor(corner)[:, None]
    return SheetView(
        receptors(sheet.part(part)), torch.from_numpy(np.array(clues, np.float32)), indices
    )
