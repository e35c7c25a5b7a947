"""Formulas that were typed one by one, as =B2/B9 and =B3/B9, read as copies of =B2/B$9."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rspn.tables.formats import Formula, Reference

Formulas = dict[tuple[int, int], Formula]


def anchored(formulas: Formulas) -> Formulas:
    """Each formula, with a $ where like formulas of its column or row point to one place."""
    patterns = dict(formulas)
    for axis in (0, 1):
        lines = defaultdict(list)
        for cell, formula in formulas.items():
            if formula.references:
                lines[cell[1 - axis], formula.pieces].append(cell)
        for cells in (x for x in lines.values() if len(x) > 1):
            for cell, number, end in _staying({x: formulas[x] for x in cells}, axis):
                references = list(patterns[cell].references)
                references[number] = _fixed(references[number], end, cell[axis])
                patterns[cell] = patterns[cell]._replace(references=tuple(references))
    return patterns


def _staying(line: Formulas, axis: int) -> Iterator[tuple[tuple[int, int], int, int]]:
    """A cell, the number of a reference, and the end of it that does not move along the line."""
    if 2 * max(Counter(line.values()).values()) > len(line):
        return  # they are mostly copies as they stand
    for number, references in enumerate(zip(*(x.references for x in line.values()), strict=True)):
        for end in (axis, axis + 2):
            loose = {c: x for c, x in zip(line, references, strict=True) if not x.fixed[end]}
            targets = {
                c: (x.prefix, x.span(1 - axis), c[axis] + x[:4][end]) for c, x in loose.items()
            }
            staying, moving = Counter(targets.values()), Counter(x[end] for x in loose.values())
            for cell, target in targets.items():
                if staying[target] > max(1, moving[loose[cell][end]]):
                    yield cell, number, end


def _fixed(reference: Reference, end: int, origin: int) -> Reference:
    corners, fixed = list(reference[:4]), list(reference.fixed)
    corners[end], fixed[end] = corners[end] + origin, True
    return Reference(*corners, tuple(fixed), reference.prefix)  # type: ignore[arg-type, call-arg]
