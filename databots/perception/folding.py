"""Choosing the rows and columns that are worth a look, so that size costs little."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from databots.world import Area, Kind
from rspn.tables.columns import Mask
from rspn.tables.formats import Places

WIDE_GAP = 3
"""More empty lines than this look the same as this many."""
_FEW_LINES = 28
_AROUND = 5
"""The lines that are kept on each side of one where something changes."""
_USUAL = 8
"""The lines on each side that say what is usual."""
_SMALL_PART = 50_000


@dataclass
class Lines:
    """One axis of a view: the rows, or the columns, of a part of a page."""

    places: Places
    """On the page, each line that has a filled cell."""
    kept: Places
    """Which of `places` are in the view. The others are like the last kept one before them."""
    slots: Places
    """Where each kept line is in the view, which has empty lines too."""

    @cached_property
    def shown(self) -> Places:
        """On the page, each kept line."""
        return self.places[self.kept]

    @property
    def size(self) -> int:
        return int(self.slots[-1]) + 2

    def in_view(self, first: int, end: int) -> slice:
        """The slots of the page's lines from `first` to before `end`."""
        low, high = np.searchsorted(self.shown, [first, end])
        return slice(self.slots[low], self.slots[high - 1] + 1) if low < high else slice(0)

    def on_page(self, first: int, end: int) -> Places:
        """The page's filled lines that the slots from `first` to before `end` stand for."""
        low, high = (self.kept[n : n + 1] for n in np.searchsorted(self.slots, [first, end]))
        return self.places[low.min(initial=len(self.places)) : high.min(initial=len(self.places))]


def gaps_before(places: Places, hidden: Places | None = None) -> Places:
    shown = places if hidden is None else places - np.searchsorted(hidden, places)
    return np.diff(shown, prepend=shown[0] - 1).clip(1, WIDE_GAP + 1) - 1


def fold(places: Places, gaps: Places, kind: NDArray[np.uint8], telling: Mask) -> Lines:
    """Keep the lines of `kind` that are near a change, or near a `telling` one."""
    kept = np.arange(len(places))
    if len(places) > _FEW_LINES:
        changes = telling | _changes(kind, gaps)
        kept = np.flatnonzero(np.convolve(changes, np.ones(2 * _AROUND + 1), "same"))
    return Lines(places, kept, np.cumsum(gaps[kept] + 1) - 1)


def parts_of(rows: Places, columns: Places) -> Iterator[Area]:
    """Areas that hold the cells at these places. A mostly empty one is cut at its widest gap."""
    waiting = [np.stack([rows, columns])] if len(rows) else []
    while waiting:
        cells = waiting.pop()
        low = cells.min(1)
        used = [np.flatnonzero(np.bincount(line)) for line in cells - low[:, None]]
        steps = [np.diff(lines, append=lines[-1]) for lines in used]
        axis = int(steps[1].max() > steps[0].max())
        sparse = len(used[0]) * len(used[1]) > _SMALL_PART + 4 * cells.shape[1]
        if sparse and steps[axis].max() > WIDE_GAP:
            widest = used[axis][steps[axis] == steps[axis].max()]
            before = cells[axis] <= low[axis] + widest[len(widest) // 2]
            waiting += [cells[:, ~before], cells[:, before]]
        else:
            yield Area(*low.tolist(), *(cells.max(1) + 1).tolist())


def _changes(kind: NDArray[np.uint8], gaps: Places) -> Mask:
    """The lines that differ from those around them. A blank or a bad cell is not enough."""
    filled, words = kind != Kind.EMPTY, kind == Kind.TEXT
    values = (kind == Kind.NUMBER) | (kind == Kind.DATE)
    typed = np.add(*_counts_beside(values)) > np.add(*_counts_beside(words))
    changes = 2 * (words & typed).sum(1) > (filled & typed).sum(1)
    before, after = _counts_beside(filled)
    changes |= 4 * _USUAL * filled.sum(1) < (before + after).sum(1)
    changes |= (np.abs(before - after) == _USUAL).any(1)
    changes[filled.argmax(0)] = changes[-1 - filled[::-1].argmax(0)] = True
    spaced_out = np.median(gaps)
    return changes | (gaps != spaced_out)


def _counts_beside(marks: Mask) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each cell, the marks in the lines just before it, and in it and those just after."""
    padded = np.pad(marks.view(np.int8), ((_USUAL, _USUAL), (0, 0)))
    counts: Any = np.sum([padded[n : n + len(marks) + _USUAL] for n in range(_USUAL)], 0, np.int8)
    return counts[: len(marks)], counts[_USUAL:]
