"""Findings gathered by their cause, in the order that a person should take them."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from databots.scanning.findings import Fault, Placed

Group = list[Placed]
"""The findings of one cause, the weightiest first."""

_REPETITION = 0.8
"""What a line keeps of its weight for each earlier one of its kind in its column."""
_KINDS = {kind: order for order, kind in enumerate(Fault)}


def ranked_groups(findings: Iterable[Placed]) -> list[Group]:
    """By probability times impact. More cells add a little, and a column's repeats sink."""
    by_cause: dict[Hashable, Group] = defaultdict(list)
    for index, placed in enumerate(sorted(findings, key=_order)):
        kind, cause = placed.finding.kind, placed.finding.cause
        shared = placed.file, placed.sheet, kind, cause
        by_cause[index if cause is None else shared].append(placed)
    earlier: Counter[Hashable] = Counter()
    weighted = []
    for group in by_cause.values():
        first = group[0]
        column = first.file, first.sheet, first.finding.kind, first.cell.rstrip("0123456789")
        weight = _weight(first) * (1 + math.log10(len(group)) / 5) * _REPETITION ** earlier[column]
        weighted.append((weight, group))
        earlier[column] += 1
    return [group for _, group in sorted(weighted, key=lambda pair: -pair[0])]


def _weight(placed: Placed) -> float:
    return placed.finding.probability * placed.finding.impact


def _order(placed: Placed) -> tuple[float, int, float, int]:
    finding = placed.finding
    return -_weight(placed), _KINDS[finding.kind], -finding.score, finding.row
