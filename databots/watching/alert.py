"""What a watcher reports."""

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

MOST_SCORE = 1000.0
_SHORT_HOLD, _LONG_HOLD = 5, 50


@dataclass
class Cell:
    cell: str
    """Its name in a spreadsheet, such as B17."""
    column: str
    value: Any
    expected: Any


@dataclass
class Alert:
    """One odd event in a stream.

    Attributes:
        row: The row's number, as a spreadsheet shows it.
        time: Its time, as the time column has it.
        score: Above 1, and higher for stronger evidence. A bad cell or row has the most, 1,000.
        reason: What is odd, in words.
        cells: The cells at fault, the oddest first.
    """

    row: int
    time: str | None
    score: float
    reason: str
    cells: list[Cell]

    def json(self) -> str:
        """The alert as one line of JSON."""
        return json.dumps(asdict(self), default=str)


class Oddity(NamedTuple):
    """What a model found at a place in a chunk, before it has a row and cells."""

    place: int
    score: float
    reason: str
    expected: dict[str, Any]
    """By column, the oddest first."""


class Runs:
    """Tells the first of a run of like faults from the rest."""

    def __init__(self) -> None:
        self.latest: dict[str, list[int]] = {}
        """By kind, the place of the latest fault and the length of its run."""

    def starts(self, kind: str, place: int, hold: int | None = None) -> bool:
        before, length = self.latest.get(kind, (0, 0))
        # Once faults keep coming, a longer pause is needed to call the run over.
        if place - before > (hold or (_LONG_HOLD if length > 2 else _SHORT_HOLD)):
            length = 0
        self.latest[kind] = [place, length + 1]
        return not length
