"""A correct generated sheet: tables of formulas, with the oddities that correct sheets have."""

import re
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Any

import numpy as np

from databots.pretraining.workbooks.lines import (
    TYPED,
    Line,
    Lines,
    Role,
    fields,
    periods,
    records,
    statement,
)
from rspn.tables import cell_name, column_letters

Cell = tuple[int, int]
DATA_SHEET, DATA_SIZE = "Data", (45, 12)
_KINDS = (
    [(records, fields)] * 4
    + [(statement, periods)] * 4
    + [(records, periods)] * 2
    + [(statement, fields)]
)
_SLOT = re.compile(r"\{(\d+|[PKD])([<$^:]?)\}")
_EMPTY = (Role.GAP, Role.HEADING)
_OUTER = (Role.TOTAL, Role.LINEAR)
_LACKS: list[list[Any]] = [[None], [0], [0], [0, None], ["-"], ["n/a", None]]
_BY_PERIOD = (*TYPED, Role.FORECAST)


@dataclass
class Copied:
    """The cells that one rule fills, in order. `axis` is the way along which it is copied."""

    line: Line
    axis: int
    cells: list[Cell] = field(default_factory=list)


@dataclass
class Draft:
    """A cell holds a number, text, or a formula as text that starts with =."""

    cells: dict[Cell, Any] = field(default_factory=dict)
    bold: set[Cell] = field(default_factory=set)
    copied: list[Copied] = field(default_factory=list)


def draft_sheet(random: Random) -> Draft:
    draft, top = Draft(), random.randint(0, 2)
    draft.cells[top, 0] = "Report"
    assumptions = [(top + 1 + n, 1) for n in range(random.randint(1, 4))] * (random.random() < 0.4)
    for row, column in assumptions:
        draft.cells[row, 0], draft.cells[row, column] = (
            "Assumed",
            round(random.uniform(0.01, 0.4), 3),
        )
    top, left, shape = top + len(assumptions) + random.randint(1, 3), random.choice([0, 0, 1]), None
    for _ in range(random.choice([1, 1, 1, 2, 2, 3])):
        if shape is None or random.random() < 0.5:
            shape = [make(random) for make in random.choice(_KINDS)][
                :: random.choice([1] * 7 + [-1])
            ]
        _Table(random, draft, (shape[0], shape[1]), (top + 1, left + 1), assumptions).fill()
        if random.random() < 0.15:
            left += len(shape[1]) + random.randint(1 + (len(shape[1]) == 1), 2)
        else:
            top = max(row for row, _ in draft.cells) + random.randint(1, 3)
        if len(draft.cells) > 220:
            break
    _add_summaries(random, draft)
    _add_workings(random, draft)
    _add_lookups(random, draft)
    return draft


def _add_summaries(random: Random, draft: Draft) -> None:
    """Counts, extremes and rates below the last table, which need not stand under their range."""
    bottom = max(row for row, _ in draft.cells)
    typed = [x for x, y in draft.cells.items() if not isinstance(y, str) and x[0] > bottom - 25]
    if not typed or random.random() < 0.75:
        return
    for row in range(bottom + 2, bottom + 2 + random.randint(1, 3)):
        last, column = random.choice(typed)
        rows = {x for x, y in typed if y == column}
        first = next(x for x in range(last, -2, -1) if x - 1 not in rows)
        last = next(x for x in range(last, bottom + 1) if x + 1 not in rows)
        rule = random.choice(
            ["COUNTA(%s)", "MAX(%s)", f"SUM(%s)/{random.randint(2, 400)}", "SUM(%s)"]
        )
        left = max(0, column - random.choice([0, 1, 1]) * (rule[0] == "C"))
        right = column + random.choice([0, 1]) if rule[0] == "M" else left
        if last > first:
            area = f"{cell_name(first, left)}:{cell_name(last, right)}"
            draft.cells[row, 0] = "Note"
            draft.cells[row, max(1, column + random.choice([0, 1, 1, -1]))] = f"={rule % area}"


def _add_workings(random: Random, draft: Draft) -> None:
    """A few figures below the tables, each with a formula of its own or with none."""
    figures = [cell for cell, x in draft.cells.items() if not isinstance(x, str) or x[:1] == "="]
    row, column = max(row for row, _ in draft.cells) + 2, random.randint(1, 3)
    for offset in range(random.choice([0, 0, 0, 2, 4, 8]) if figures else 0):
        for across in range(random.choice([1, 1, 2])):
            a, b = (
                cell_name(*random.choice(figures[-12:] if random.random() < 0.6 else figures))
                for _ in "ab"
            )
            forms = [
                f"={a}",
                f"={a}-{b}",
                f"={a}+{b}",
                f"={a}*1.2",
                f"={a}/{b}",
                random.randint(1, 9000),
                random.randint(1, 90),
            ]
            figures.append((row + offset, column + across))
            draft.cells[row + offset, 0], draft.cells[figures[-1]] = "Note", random.choice(forms)


def _add_lookups(random: Random, draft: Draft) -> None:
    """A summary of the other sheet's list, with a line for each key."""
    if random.random() < 0.85:
        return
    top = max(row for row, _ in draft.cells) + 2
    keys, amounts = (f"{DATA_SHEET}!${x}$1:${x}${DATA_SIZE[0]}" for x in "AC")
    table = f"{DATA_SHEET}!$A$1:$C${DATA_SIZE[0]}"
    rules = f"=SUMIF({keys},%s,{amounts})", f"=COUNTIF({keys},%s)", f"=VLOOKUP(%s,{table},3,0)"
    rule, copied = random.choice(rules), Copied(Line(Role.LOOKUP), 0)
    for row in range(top, top + random.choice([1, 2, 3, 5, 8])):
        draft.cells[row, 0] = data_rows()[random.randrange(DATA_SIZE[0])][0]
        draft.cells[row, 1] = rule % cell_name(row, 0)
        copied.cells.append((row, 1))
    draft.copied.append(copied)


@cache
def data_rows() -> list[list[Any]]:
    """Of the other sheet: rates in the first column, and amounts in the others."""
    values = np.random.default_rng(0).lognormal(6, 1, DATA_SIZE).round()
    values[:, 0] = (values[:, 0] % 40 + 1) / 100
    return values.tolist()


class _Table:
    def __init__(
        self,
        random: Random,
        draft: Draft,
        lines: tuple[Lines, Lines],
        corner: Cell,
        assumptions: list[Cell],
    ) -> None:
        self.random, self.draft, self.lines, self.corner = random, draft, lines, corner
        self.assumptions = assumptions
        self.size, self.decimals = (
            10 ** random.uniform(0.7, 6.5),
            random.choice([0, 0, 0, 1, 2, 2, -1, -2]),
        )
        self.lacking = random.choice([0, 0, 0, 0, 0.05, 0.15, 0.4, 0.7, 1])
        self.lack = random.choice(_LACKS)
        self.odd = random.choice([0, 0, 0, 0.02, 0.1])
        self.past = random.choice([0, 1, 1, 2, 3])
        self.habits: dict[Any, float] = {}
        self.is_staggered = len(lines[1]) == 1 and random.random() < 0.5
        """As accountants set out one period: items in one column, and their totals in the next."""

    def habit(self, *key: Any) -> float:
        """A random number that is the same whenever it is asked for by this key."""
        return self.habits.setdefault(key, self.random.random())

    def fill(self) -> None:
        self._label()
        copied: dict[tuple[int, int], Copied] = {}
        for i in range(len(self.lines[0])):
            for j in range(len(self.lines[1])):
                cell, side = self._cell((i, j)), self._ruler((i, j))
                if side is None:
                    content = self._typed((i, j))
                elif (content := self._formula((i, j), side)) and content[0] == "=":
                    number = (i, j)[side]
                    copied.setdefault(
                        (side, number), Copied(self.lines[side][number], 1 - side)
                    ).cells.append(cell)
                elif content:
                    content = 0 if content == "0" else self._amount((i, j))
                if content is not None:
                    self.draft.cells[cell] = content
                if self.lines[0][i].role is Role.TOTAL and self.habit("bold") < 0.6:
                    self.draft.bold.add(cell)
        self.draft.copied += copied.values()

    def _label(self) -> None:
        for side, lines in enumerate(self.lines):
            style, year = self.random.random(), self.random.randint(1990, 2030)
            is_series, before = sum(x.role is Role.AMOUNT for x in lines) > len(lines) / 2, None
            counted = Copied(Line(Role.RUNNING), side)
            self.draft.copied.append(counted)
            for number, line in enumerate(lines):
                cell = self._cell((-1, number) if side else (number, -1))
                label: Any = line.label
                if is_series and line.role is Role.AMOUNT and style < (0.45 if side else 0.15):
                    label = f"={cell_name(*before)}+1" if before and style < 0.08 else year + number
                    counted.cells += [cell] * isinstance(label, str)
                    before = cell
                if label:
                    self.draft.cells[cell] = label
                if side and self.habit("bold") < 0.8:
                    self.draft.bold.add(cell)

    def _cell(self, index: Cell) -> Cell:
        is_outer = self.is_staggered and min(index) >= 0 and self.lines[0][index[0]].role in _OUTER
        return self.corner[0] + index[0], self.corner[1] + index[1] + is_outer

    def _ruler(self, index: Cell) -> int | None:
        """Whether the row's rule or the column's fills a cell. Later roles prevail."""
        lines = [own[i] for own, i in zip(self.lines, index, strict=True)]
        roles = [line.role for line in lines]
        if any(x in (*_EMPTY, Role.CODE) for x in roles) or not any(line.rule for line in lines):
            return None
        if set(roles) <= {Role.LINEAR, Role.TOTAL}:
            return int(self.habit("corner", index[0] * (self.habit("mixed") < 0.4)) < 0.5)
        if set(roles) == {Role.STATISTIC, Role.RATIO}:
            return int(self.habit("mean ratio") < 0.5)
        return int(roles[1].value > roles[0].value)

    def _formula(self, index: Cell, side: int) -> str | None:
        """None for a blank, "typed" for an opening balance or a figure of the past, and "0" for a
        period before an item starts or after it ends.
        """
        line, others, at = self.lines[side][index[side]], self.lines[1 - side], index[1 - side]
        other, rule = others[at], line.rule
        if other.role is Role.RATE and line.role is Role.TOTAL:
            habit = self.habit("rate", side, at)
            if habit < 0.5:
                return None if habit < 0.42 else "typed"
            rule = rule.replace("SUM(", "AVERAGE(") if habit < 0.8 else rule
        if (
            other.role in (Role.RUNNING, Role.RATIO)
            and self.habit("cross", side, at) < 0.8
            and line.role is not Role.STATISTIC
        ):
            return None
        if ":}" in rule and other.role is not Role.AMOUNT:
            return None
        earlier = [i for i in range(at) if others[i].role in _BY_PERIOD]
        if line.role is Role.FORECAST and other.role is Role.AMOUNT and self.habit("terms") < 0.2:
            start = (1.5 * self.habit("start", side, index[side]) - 0.5) * len(others)
            if "<" not in rule and not start <= at <= start + 0.7 * len(others):
                return "0"
        if line.role is Role.FORECAST and len(earlier) < self.past:
            return "typed"
        if "<" in rule and (not earlier or other.role not in _BY_PERIOD):
            if other.role not in _BY_PERIOD or line.role is Role.RATIO:
                return None
            if self.habit("first", index) < 0.55:
                return "typed"
            rule = re.sub(r"\{\d+<\}\+", "", rule) if "}+{" in rule else "={P}"
        habit = self.habit("varies", side, index[side])
        if habit < 0.08 and other.section % 2:  # a variance of costs has the other sign
            rule = re.sub(r"^=(\{\d+\})-(\{\d+\})$", r"=\2-\1", rule)
        if habit > 0.9 and self.random.random() < 0.4:
            rule = re.sub(r"^=(\{\d+\})([+*])(\{\d+\})$", r"=\3\2\1", rule)
        return _SLOT.sub(lambda slot: self._slot(slot, index, side, earlier), rule)

    def _slot(self, slot: re.Match[str], index: Cell, side: int, earlier: list[int]) -> str:
        name, mark = slot.groups()
        others, at = self.lines[1 - side], index[1 - side]
        # An assumption may change part of the way along, or from one cell to the next.
        habit, key = self.habit("changes", side, index[side]), (side, index[side], slot.start())
        phase = (
            self.random.randrange(5)
            if habit < 0.12 and name == "K"
            else int(habit > 0.85 and at > len(others) / 2)
        )
        if name == "K":
            return str(round(1 + 3 * self.habit(*key, phase) ** 3, 2))
        if name == "P":
            cells = self.assumptions or [(n, 0) for n in range(9)]
            row, column = cells[int(self.habit(*key, phase) * len(cells))]
            return (
                f"{'' if self.assumptions else DATA_SHEET + '!'}${column_letters(column)}${row + 1}"
            )
        if name == "D":
            return f"{DATA_SHEET}!{cell_name(index[0] + 10, index[1] + 1)}"
        if mark == ":":
            like = [i for i, x in enumerate(others) if x.role is Role.AMOUNT]
            like = [i for i in like if others[i].section == others[at].section]
            ends = ((i, int(name)) if side else (int(name), i) for i in (like[0], like[-1]))
            return ":".join(f"${column_letters(x)}${y + 1}" for y, x in map(self._cell, ends))
        if mark == "$":
            totals = [i for i, x in enumerate(others) if x.role is Role.TOTAL]
            own = [i for i in totals if i >= at and self.habit("own total") < 0.4]
            at = own[0] if own else totals[-1] if totals else others.figures()[0]
        elif mark:
            at = earlier[-1] if mark == "<" else (earlier or [at])[0]
        row, column = self._cell((at, int(name)) if side else (int(name), at))
        fixed = "$" * (mark in ("$", "^"))
        return f"{fixed * (not side)}{column_letters(column)}{fixed * side}{row + 1}"

    def _typed(self, index: Cell) -> Any:
        random, roles = self.random, [own[i].role for own, i in zip(self.lines, index, strict=True)]
        if any(role in _EMPTY for role in roles):
            return None
        if Role.CODE in roles:
            side = roles.index(Role.CODE)
            habit, at = self.habit("code", side, index[side]), index[1 - side]
            if roles[1 - side] not in _BY_PERIOD and random.random() < 0.85:
                return None
            return [
                "Words",
                at + 1,
                3000 + 10 * at + random.randrange(9),
                random.randint(1995, 2005),
            ][int(4 * habit)]
        if random.random() < self.lacking:
            return random.choice(self.lack)
        if (
            any(self.habit("linked", side, index[side]) < 0.04 for side in (0, 1))
            and random.random() < 0.8
        ):
            if self.habit("multiples") < 0.3:
                return f"={self._amount(index)}*{random.randint(2, 12)}"
            return f"={DATA_SHEET}!{cell_name(index[0] + 10 + random.randrange(20), index[1] + 1)}"
        if random.random() < self.odd:
            before = self._cell((index[0], index[1] - 1))
            near = (
                cell_name(*before)
                if isinstance(self.draft.cells.get(before), int | float)
                else "40"
            )
            return random.choice(
                [
                    f"={self._amount(index)}+{random.randint(1, 900)}",
                    f"={near}",
                    f"={near}*2",
                    f"={DATA_SHEET}!C{random.randint(11, 60)}",
                ]
            )
        return self._amount(index)

    def _amount(self, index: Cell) -> float:
        roles = [own[i].role for own, i in zip(self.lines, index, strict=True)]
        spread = 0 if self.habit("flat", index[0]) < 0.12 else self.habit("spread") ** 2
        noise = self.random.lognormvariate(0, spread)
        if Role.RATE in roles:
            side = roles.index(Role.RATE)
            return round(10 ** (3 * self.habit("level", side, index[side]) - 1.5) * noise, 2)
        level = self.habit("level", 0, index[0]) + 0.7 * self.habit("level", 1, index[1]) - 1
        sign = -1 if self.habit("sign", index[0]) < 0.07 else 1
        return float(
            sign
            * round(
                self.size * 10**level * noise,
                self.decimals if self.size > 2000 else max(0, self.decimals),
            )
        )
