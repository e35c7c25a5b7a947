"""Made-up headers: names, with groups above them and units below."""

from typing import Any

from databots.pretraining.sheets import cells as made
from databots.pretraining.sheets.cells import Block, Chance, Line
from databots.world import Area, Format
from rspn.tables.layout import Role

_LOOKS = [0, 0, Format.BOLD, Format.BOLD, Format.SHADED, Format.ITALIC]
_LOOKS += [Format.BOLD | Format.SHADED, Format.BOLD | Format.LINE_BELOW]

Rows = list[list[Any]]


def header(rng: Chance, width: int, labels: int) -> Block:
    """The first `labels` columns hold the row labels of a cross table."""
    rows, merged = [_names(rng, width, labels)], []
    if labels and width > 2 and rng.odds(0.08):
        rows[0][:labels], rows[0][-1] = ["Row Labels"] * labels, "Grand Total"
        caption = [f"Sum of {rng.words(1, 1)}", *[None] * (labels - 1), "Column Labels"]
        rows.insert(0, caption + [None] * (width - len(caption)))
    elif rng.odds(0.4 if labels else 0.12):
        merged = _add_groups(rng, rows, labels or rng.pick(0, 1, 1, 2))
    if width > 1 and rng.odds(0.1):
        units = [rng.choice(made.UNITS) for _ in range(width)]
        counted = [f"({n + 1})" for n in range(width)]
        below = rng.pick(units, units, units, counted, made.names(rng, width), ["-----"] * width)
        rows.append([None, *below[1:]] if rng.odds(0.4) else below)
    look = rng.choice(_LOOKS)
    return Block([Line(row, Role.HEADER, look) for row in rows], merged)


def _names(rng: Chance, width: int, labels: int) -> list[Any]:
    names = made.names(rng, width)
    if labels and rng.odds(0.7):
        names[labels:] = made.series(rng, width - labels)
        if width > 3 and rng.odds(0.2):
            names[-1] = "Total"
    elif width > 3 and rng.odds(0.03):
        names = list(range(width))
    corner = labels if labels and rng.odds(0.5) else int(width > 2 and rng.odds(0.05))
    names[:corner] = [None] * corner
    if width > 2 and rng.odds(0.08):
        names[rng.pick(width - 1, rng.randrange(1, width))] = None
    return names


def _add_groups(rng: Chance, rows: Rows, first: int) -> list[Area]:
    """Put up to three rows of group names over the columns from `first` on. Returns the merges."""
    names, width = rows[0], len(rows[0])
    span, merges = rng.pick(2, 2, 3, 3, 4, 6), rng.odds(0.5)
    levels: list[list[tuple[int, int]]] = []
    centred = not merges and rng.odds(0.3)
    if rng.odds(0.5):
        names[first:] = (names[first : first + span] * width)[: width - first]
    while width - first > 1 and len(rows) < 4 and (len(rows) == 1 or rng.odds(0.3)):
        starts = list(range(first, width, span))
        if len(starts) < 2 and not first:
            break
        starts[1:] = [min(width - 1, start + rng.pick(0, 0, 0, -1)) for start in starts[1:]]
        spans = list(zip(starts, [*starts[1:], width], strict=True))
        groups = rng.pick(made.series, made.names)(rng, len(spans))
        rows.insert(0, [None] * width)
        for (start, end), group in zip(spans, groups, strict=True):
            rows[0][(start + end - rng.randint(0, 1)) // 2 if centred else start] = group
        levels.insert(0, spans)
        span *= 2
    merged = [Area(row, a, row + 1, b) for row, spans in enumerate(levels) for a, b in spans]
    if levels and rng.odds(0.35):
        rows[0][:first], names[:first] = names[:first], [None] * first
        merged += [Area(0, column, len(rows), column + 1) for column in range(first)]
    return merged if merges else []
