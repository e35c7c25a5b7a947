"""The mistakes that people make in formulas, planted in a correct sheet."""

import re
from collections.abc import Callable
from random import Random
from typing import Any

from databots.pretraining.workbooks.lines import Role
from databots.pretraining.workbooks.tables import DATA_SIZE, Cell, Copied, Draft
from rspn.tables.formats import Formula, Reference

Values = Callable[[Cell], Any]
_TELLING = (Role.TOTAL, Role.LINEAR, Role.STATISTIC)
"""A fault in one of these may show though it has no copies."""
_SWAPS = {"+": "-", "-": "+", "*": "/", "/": "*", "SUM(": "AVERAGE("}


def plant(random: Random, draft: Draft, value: Values, count: int) -> dict[Cell, Formula]:
    """Change `draft` in `count` ways, and return the formula that each changed cell had."""
    true: dict[Cell, Formula] = {}
    changes: dict[Cell, Any] = {}
    lines = [x for x in draft.copied if x.cells]
    for copied in random.sample(lines, min(count, len(lines))):
        fault = random.choice([_typed] * 8 + [_wrong] * 6 + [_short] * 3 + [_adrift, _twice] * 2)
        if copied.line.role is Role.LOOKUP and random.random() < 0.6:
            fault = _outgrown
        for cell, content in fault(random, draft, copied, value).items():
            if content is not None and content != draft.cells[cell] and "#REF!" not in str(content):
                true[cell] = Formula.parse(draft.cells[cell], *cell)
                changes[cell] = content
    draft.cells |= changes
    return true


def _is_telling(copied: Copied) -> bool:
    return len(copied.cells) > 1 or copied.line.role in _TELLING


def _typed(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """One cell, some, a run, or the whole line. The values may be rounded, stale or made up."""
    cells, extent = copied.cells, random.random()
    # The past of a forecast is rightly typed, and a row that an assumption drives looks like one.
    is_driven = copied.axis == 1 and bool(re.search("{[PK]}", copied.line.rule))
    has_past = is_driven or copied.line.role in (Role.FORECAST, Role.RUNNING)
    if has_past:
        cells, extent = cells[1:], extent * 0.8
    if not cells:
        return {}
    start, stop = sorted(random.sample(range(len(cells) + 1), 2))
    if extent < 0.55:
        cells = random.sample(cells, min(len(cells), 1 + (extent > 0.45) * random.randint(1, 2)))
    elif extent < 0.8:
        cells = random.choice([cells[start:stop], cells[:start], cells[stop:]])
    wrong = random.choice([0, 0, 0.5, 1, 1] if len(cells) < 3 else [0, 0, 0.1, 0.3, 0.6])
    wrong *= not (has_past and extent >= 0.55) and _is_telling(copied)
    decimals, typed = random.choice([0, 1, 2, 2, 12, 12]), {}
    for cell in cells:
        if isinstance(number := value(cell), float):
            if random.random() < wrong:
                factor = random.lognormvariate(0, random.choice([0.002, 0.05, 0.2, 0.2, 1.5]))
                factor *= random.random() > 0.1
                number = (number or random.randint(0, 50)) * factor
            typed[cell] = round(number, decimals + 3 * (abs(number) < 3))
    return typed


def _wrong(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """A slipped reference, a wrong operator, a dropped term or a number patched in."""
    is_lone = len(copied.cells) < 2
    at = random.randrange(len(copied.cells))
    cell = copied.cells[at]
    text, formula = draft.cells[cell], Formula.parse(draft.cells[cell], *cell)
    if not formula.references or not _is_telling(copied):
        return {}
    number = random.randrange(len(formula.references))
    kind = random.choice([0, 0, 0.5]) if is_lone else random.random()
    reference = formula.references[number]
    if kind < 0.42:
        step = random.choice([-1, -1, 1, 1, 2, -2])
        down, across = (step, 0) if random.random() < 0.55 else (0, step)
        top, left, bottom, right = reference[:4]
        slipped = reference._replace(
            top=top + down, bottom=bottom + down, left=left + across, right=right + across
        )
        if slipped.area(*cell).holds(*cell) or min(slipped.area(*cell)) < 0:
            return {}
        text = _with(formula, number, slipped).at(*cell)
    elif kind < 0.64:
        text += random.choice(
            [f"+{random.randint(2, 900)}", f"-{random.randint(2, 50) * 100}", "*1.1"][: 3 - is_lone]
        )
    elif kind < 0.75 and ":" not in text and len(formula.references) > 1:
        known = value(reference.area(*cell)[:2])
        text = text.replace(
            reference.at(*cell), f"{abs(known):.6g}" if isinstance(known, float) else "0.2", 1
        )
    elif kind < 0.93:
        text = (
            text[:2] + re.sub(r"[-+*/]", lambda x: _SWAPS[x[0]], text[2:], count=1)
            if text[:5] != "=SUM("
            else text.replace("SUM(", _SWAPS["SUM("])
        )
    else:
        text = re.sub(r"(?<=\d)[-+][A-Z]+\d+$", "", text)
    changed = Formula.parse(text, *cell)
    run = random.choice([1, 1, 1, 1, 2, 3]) if len(copied.cells) > 7 else 1
    alike = [x for x in copied.cells[at : at + run] if Formula.parse(draft.cells[x], *x) == formula]
    return {x: changed.at(*x) for x in alike}


def _short(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """A range that stops short or a sum that lacks a term, in one cell or in all its copies."""
    totals = [x for x in draft.copied if x.line.role in (Role.TOTAL, Role.STATISTIC)]
    if not totals:
        return {}
    copied, is_copied, cut = random.choice(totals), random.random() < 0.4, random.choice([1, 1, 2])
    # A whole column of sums that start further right is seldom a mistake.
    axis, changed = 1 - copied.axis, {}
    at_end = random.random() < 0.7 or (axis == 1 and is_copied)
    for cell in copied.cells if is_copied else [random.choice(copied.cells)]:
        formula = Formula.parse(draft.cells[cell], *cell)
        if len(formula.references) > 2 and value(formula.references[-cut].area(*cell)[:2]):
            changed[cell] = draft.cells[cell].replace(f"+{formula.references[-cut].at(*cell)}", "")
        whole = formula.references[0]
        if whole.span(axis)[1] - whole.span(axis)[0] > cut + 1 and "/" not in draft.cells[cell]:
            short = whole.stretched(axis, *((0, -cut) if at_end else (cut, 0)))
            before, after = (set(range(*x.area(*cell)[axis::2])) for x in (whole, short))
            lost = ((x, cell[1]) if axis == 0 else (cell[0], x) for x in before - after)
            if any(isinstance(value(x), float) for x in lost):
                changed[cell] = _with(formula, 0, short).at(*cell)
    return changed


def _outgrown(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """Lookups in a list that has since grown, or whose table was copied without dollar signs."""
    if len(copied.cells) > 1 and random.random() < 0.35:
        return _without_dollars(draft, copied)
    end = DATA_SIZE[0] - random.choice([1, 1, 2, 3, 5, 9, 14])
    return {x: draft.cells[x].replace(f"${DATA_SIZE[0]}", f"${end}") for x in copied.cells}


def _twice(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """A grand total that takes in the subtotals and their terms."""
    grand = [x for x in draft.copied if x.line.role is Role.TOTAL and "+" in x.line.rule[2:]]
    if not grand:
        return {}
    copied, changed = random.choice(grand), {}
    axis = 1 - copied.axis
    for cell in copied.cells if random.random() < 0.5 else [random.choice(copied.cells)]:
        references = Formula.parse(draft.cells[cell], *cell).references
        first = references[0].area(*cell)[:2]
        if str(draft.cells.get(first)).startswith("=SUM(") and references[-1].span(axis)[0] < 0:
            top = Formula.parse(draft.cells[first], *first).references[0].span(axis)[0]
            whole = references[0].stretched(axis, min(0, top), -1 - references[0].span(axis)[0])
            changed[cell] = Formula(("=SUM(", ")"), (whole,)).at(*cell)
    return changed


def _adrift(random: Random, draft: Draft, copied: Copied, value: Values) -> dict[Cell, Any]:
    """A formula that was copied without its dollar signs."""
    lines = [
        x
        for x in draft.copied
        if re.search(r"[*/(+,]\{(P|\d+[$:])\}", x.line.rule) and len(x.cells) > 2
    ]
    if not lines:
        return {}
    copied = random.choice(lines)
    return {} if "!" in draft.cells[copied.cells[0]] else _without_dollars(draft, copied)


def _without_dollars(draft: Draft, copied: Copied) -> dict[Cell, Any]:
    first, *rest = copied.cells
    formula = Formula.parse(draft.cells[first].replace("$", ""), *first)
    draft.cells[first] = formula.at(*first)  # which is still right
    return {cell: formula.at(*cell) for cell in rest}


def _with(formula: Formula, number: int, reference: Reference) -> Formula:
    references = formula.references
    return formula._replace(references=(*references[:number], reference, *references[number + 1 :]))
