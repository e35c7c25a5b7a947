"""Made-up tables, laid out in the many ways that people do it."""

from typing import Any

from databots.pretraining.sheets import cells as made
from databots.pretraining.sheets.cells import Block, Chance, Line
from databots.pretraining.sheets.headers import header
from databots.world import Format
from rspn.tables.columns import UNCOMPUTED
from rspn.tables.layout import Role

_TOTALS = ["Total", "Total", "TOTAL", "Grand Total", "Totals:", "Sum", "All", "Summe", "Total due"]
_OTHER_TOTALS = [None, None, "Ukupno", "Year to date", "Net", "Company"]


def table(form: Chance, rng: Chance, tallest: int, widest: int) -> Block:
    """`form` chooses the columns and the header, which two tables may share, and `rng` the rest."""
    height = min(tallest, rng.randint(*rng.pick((1, 4), (3, 7), (4, 12), (6, 26))))
    width = min(widest, form.randint(*form.pick((1, 3), (2, 4), (3, 6), (3, 8), (5, widest + 5))))
    family = form.choices(["records", "cross", "numbers", "texts", "turned"], [46, 27, 13, 9, 5])[0]
    labels = min(width - 1, form.pick(1, 1, 1, 1, 2, 2, 3)) if family == "cross" else 0
    if family == "turned":
        names, *rows = _turned(rng, max(2, height), max(2, width))
        return Block([Line(names, Role.HEADER), *map(Line, rows)])
    rows, amounts = _body(form, rng, family, height, width, labels)
    _spoil(rng, rows, labels)
    if family == "numbers" and rng.odds(0.4):
        _thin_out(rng, rows)
    block = Block([])
    if height < 3 or not rng.odds(0.4 if family == "numbers" else 0.07):
        block = header(form, width, labels)
    _add_body(rng, block, rows, amounts, labels)
    if rng.odds(0.015):
        block.lines = [x for line in block.lines for x in (line, Line([])) if line.values][:-1]
        block.merged = []
    later = [column for column in amounts if column and set(range(column, width)) <= set(amounts)]
    if later and not block.merged and rng.odds(0.12 if labels else 0.03):
        for spacer in later[rng.randrange(len(later)) :: rng.randint(1, 4)][::-1][:3]:
            for line in block.lines:
                line.values.insert(spacer, None)
                line.formulas = [column + (column >= spacer) for column in line.formulas]
    return block


def _body(
    form: Chance, rng: Chance, family: str, height: int, width: int, labels: int
) -> tuple[list[list[Any]], list[int]]:
    """The rows, and the columns that can be added up."""
    kinds = [form.pick(made.numbers, made.numbers, made.texts, made.keys) for _ in range(width)]
    kinds[0] = form.pick(made.texts, made.texts, made.keys, kinds[0])
    if family != "records":
        kinds = [made.texts if family == "texts" else made.numbers] * width
    alike = kinds[0](rng) if family in ("cross", "numbers") and rng.odds(0.6) else None
    columns = [list(map(alike or kind(rng), range(height))) for kind in kinds]
    if labels:
        columns[labels - 1] = made.series(rng, height)
    every, first = 1, rng.pick(0, 0, 0, 1, -1)
    for outer in reversed(range(labels - 1)):  # a group's label is on one of its rows
        every *= rng.randint(2, 4)
        shown = range(min(first % every, height - 1), height, every)
        columns[outer] = [rng.words(1, 2).title() if n in shown else None for n in range(height)]
    amounts = [place for place in range(labels, width) if kinds[place] is made.numbers]
    if not labels and rng.odds(0.15 if width < 3 else 0.05):
        place = rng.randrange(width)
        columns[place] = [made.anything(rng) for _ in range(height)]
        amounts = [column for column in amounts if column != place]
    return [list(row) for row in zip(*columns, strict=True)], amounts


def _turned(rng: Chance, height: int, width: int) -> list[list[Any]]:
    """One record a column."""
    kinds = [rng.pick(made.numbers, made.texts, made.keys)(rng) for _ in range(height)]
    kinds[0] = rng.pick(lambda n: rng.words(1, 2).title(), made.series(rng, width).__getitem__)
    fields = zip(made.names(rng, height), kinds, strict=True)
    return [[name, *map(kind, range(width - 1))] for name, kind in fields]


def _spoil(rng: Chance, rows: list[list[Any]], labels: int) -> None:
    """Blanks, bad cells, rows of zeros and repeated rows."""
    sparse, bad, mark = (
        rng.pick(0, 0, 0, 0.3, 0.8),
        rng.pick(0, 0, 0, 0.03, 0.1),
        rng.pick(None, None, None, "NA", "-"),
    )
    width = len(rows[0])
    for column in range(labels, width):
        blanks = rng.pick(0.05, 0.2, 0.5, 0.9) * rng.odds(sparse / (1 if column else 4))
        uncomputed = rng.odds(0.01)
        for row in rows:
            if rng.odds(blanks) and sum(cell is not None for cell in row) > min(2, width - 1):
                row[column] = mark
            elif uncomputed or (rng.odds(bad) and not isinstance(row[column], str)):
                row[column] = UNCOMPUTED if uncomputed else made.bad_cell(rng)
    place = rng.pick(len(rows) - 1, rng.randrange(len(rows)))
    if rng.odds(0.06):
        rows[place] = [0 if isinstance(cell, int | float) else cell for cell in rows[place]]
    if rng.odds(0.08):
        rows[place] = list(rows[place - 1])
    if rng.odds(0.06) and len(rows) > 3:
        rows[place][rng.pick(1, 2, 2) :] = [None] * (width - 1)
        rows[place] = (rows[place] + [None])[:width]


def _thin_out(rng: Chance, rows: list[list[Any]]) -> None:
    """A matrix of measurements may be mostly blanks, or mostly rows of zeros."""
    blanks, zeros = rng.pick((0.2, 0), (0.5, 0), (0, 0.3), (0, 0.7))
    for row in rows:
        kept, zero = rng.pick(0, rng.randrange(len(row))), rng.odds(zeros)
        for column, cell in enumerate(row):
            row[column] = 0 if zero else None if column != kept and rng.odds(blanks) else cell


def _add_body(
    rng: Chance, block: Block, rows: list[list[Any]], amounts: list[int], labels: int
) -> None:
    """The rows, perhaps in groups with headings, gaps or subtotals, and then any totals."""
    lines, head, width = block.lines, list(block.lines), len(rows[0])
    grouped = len(rows) > 3 and rng.odds(0.3)
    subtotals, headings = (
        grouped and amounts and rng.odds(0.4),
        grouped and width > 1 and rng.odds(0.3),
    )
    gap = rng.pick(0, 0, 1) if subtotals or headings else rng.pick(1, 1, 1, 1, 2, 0)
    again = grouped and not (subtotals or headings or gap)
    look, formulas = (
        rng.pick(0, 0, Format.BOLD, Format.BOLD | Format.LINE_ABOVE),
        amounts * rng.odds(0.5),
    )
    word = rng.pick("Subtotal", "Total", "{} Total", "Total {}", "Sub-total", None, "{}")
    derived = amounts[rng.randint(-3, -1) :] * rng.odds(0.2)
    if head and rng.odds(0.05):
        lines.append(Line([]))
    first, start = len(lines), 0
    while start < len(rows):
        size = rng.randint(2 if subtotals or headings else 1, 8) if grouped else len(rows)
        group = rows[start : start + size]
        if start:
            lines += [Line([]) for _ in range(gap)]
            lines += [Line(list(x.values), x.role, x.look) for x in head * again]
        if headings and (start or head):
            lines.append(Line([rng.words(1, 3).title()], Role.TITLE, look & Format.BOLD))
        lines += [Line(list(row), formulas=derived) for row in group]
        if subtotals:
            label = word and word.format(rng.words(1, 1).title())
            lines.append(Line(_total(rng, group, amounts, label), Role.TOTAL, look, formulas))
        start += size
    if amounts and len(rows) > 1 and rng.odds(0.7 if subtotals else 0.35 if labels else 0.2):
        label = rng.choice(_TOTALS if len(rows) < 3 or rng.odds(0.75) else _OTHER_TOTALS)
        summed = amounts if labels or rng.odds(0.7) else amounts[-1:]
        total = Line(_total(rng, rows, summed, label), Role.TOTAL, look, formulas)
        if head and label in _TOTALS and 0 not in summed and rng.odds(0.06):
            lines.insert(first, total)
            return
        lines += [Line([])] * rng.odds(0.15) + [total]
        for label in rng.sample(["Average", "Mean", "Max"], rng.pick(0, 0, 0, 0, 0, 0, 1, 2)):
            if 0 not in summed:
                lines.append(Line(_total(rng, rows, summed, label), Role.TOTAL, look, formulas))
        if 0 not in summed and lines[-1] is not total and rng.odds(0.4):
            lines.remove(total)


def _total(rng: Chance, rows: list[list[Any]], amounts: list[int], label: str | None) -> list[Any]:
    """A labelled total may be stale, or unknown."""
    total: list[Any] = [None] * len(rows[0])
    named = 0 not in amounts and label in _TOTALS
    stale, unknown = 1 + 0.1 * (named and rng.odds(0.2)), named and rng.odds(0.03)
    total[max(0, amounts[0] - 1) * rng.odds(0.2)] = label
    for column in amounts:
        values = [row[column] for row in rows if isinstance(row[column], int | float)] or [0]
        count = len(values) if label in ("Average", "Mean") else 1
        value = max(values) if label == "Max" else round(stale * sum(values) / count, 6)
        total[column] = UNCOMPUTED if unknown else value
    return total
