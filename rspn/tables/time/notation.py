"""Times that are written as periods, or spread over columns: read as dates, and written back."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import first_year_of, to_stamps
from rspn.tables.columns.names import is_called, mentions
from rspn.tables.columns.table import Table
from rspn.tables.time.days import DAY, MONDAY, as_dates, first_of_month, months_of, whole_days
from rspn.tables.time.periods import Cells, fields
from rspn.tables.time.tidying import replaced

IN_A_YEAR = {"year": 1, "half": 2, "quarter": 4, "month": 12, "period": 13, "week": 53}
_WEEK_SHIFTS = (0, 1, -1, 2, -2, 3, -3)
_FROM_1_JANUARY, _FROM_FIRST_MONDAY = -3, 3


@dataclass
class Notation:
    """How a table writes its times.

    Attributes:
        name: the column that becomes the one column of times.
        period: a key of IN_A_YEAR, or "moment" for a date and a time of day in two columns.
        templates: for each of the user's columns, its text with the fields of `periods.fields`.
        shift: for weeks, how many days later than in ISO 8601 a year's first week may start. For
            months, how many of them a financial year starts after January.
        first_year: the start of the hundred years that two digits stand for.
        months: their twelve names, if the user writes names.
    """

    name: str
    period: str
    templates: dict[str, str]
    shift: int = 0
    first_year: int = 1940
    months: list[str] = field(default_factory=list)

    @property
    def has_years(self) -> bool:
        """False if the periods only count, as in Week 1 to Week 80."""
        return any("{y" in template for template in self.templates.values())

    @property
    def is_dated(self) -> bool:
        """Whether its times become dates. The others become numbers that count the periods."""
        return self.period == "moment" or (self.has_years and self.period != "period")

    @property
    def is_financial(self) -> bool:
        """Whether its years need not be the calendar's, so that its dates only keep order."""
        text = " ".join(self.templates.values()).lower()
        is_shifted = self.period == "month" and self.shift
        return bool(is_shifted or any(sign in text for sign in ("fy", "{next", "p{number")))

    @property
    def names_each(self) -> list[str]:
        """The choices of --every that this can name."""
        return ["hour" if self.period == "moment" else self.period]

    def joined(self, table: Table) -> Table:
        """`table` with one column of times in place of those that spell them."""
        others = [name for name in self.templates if name != self.name]
        is_joined = table[self.name].kind == ("date" if self.is_dated else "number")
        if others and not any(map(table.find, others)) and is_joined:
            return table
        column = table[self.name]
        times = self._moments(table) if self.period == "moment" else self._starts(table)
        counted = Column(column.name, column.where, column.spelling, stored=times)
        return replaced(
            table.without(others), as_dates(column, times) if self.is_dated else counted
        )

    def written(self, times: Array) -> dict[str, NDArray[Any]]:
        """The inverse of `joined`. A column of plain whole numbers comes back as such."""
        if self.period == "moment":
            days = whole_days(times)
            hours, minutes = np.divmod(np.round((times - days) * 1440).astype(int), 60)
            clock = np.array(
                [f"{h:02}:{m:02}" for h, m in zip(hours, minutes, strict=True)], object
            )
            parts = {"{date}": to_stamps(days), "{hour}": hours + self.shift, "{time}": clock}
            return {name: parts[template] for name, template in self.templates.items()}
        distinct, indices = np.unique(times, return_inverse=True)
        pairs = zip(*self._numbers(distinct), strict=True)
        each = [fields(int(year), int(number), self.months) for year, number in pairs]
        columns = {}
        for name, template in self.templates.items():
            texts = np.array([template.format_map(own) for own in each], object)
            is_number = template in ("{year}", "{number}", "{year}{number}", "{year}{number:02}")
            columns[name] = (texts.astype(np.int64) if is_number else texts)[indices]
        return columns

    def start_of(self, years: Array, numbers: Array) -> Array:
        """The first day of each period, or its count."""
        if not self.is_dated:
            return IN_A_YEAR[self.period] * years + numbers - 1 if self.has_years else numbers
        if self.period == "week":
            latest = first_of_month(12 * years) + 3 + self.shift  # in ISO 8601, 4 January
            return latest - (latest - MONDAY) % 7 + 7 * (numbers - 1)
        months = (numbers - 1) * (12 // IN_A_YEAR[self.period])
        return first_of_month(12 * (years + (months < self.shift)) + months)

    def _numbers(self, times: Array) -> tuple[Array, Array]:
        """The inverse of `start_of`."""
        if not self.is_dated:
            years, before = np.divmod(times, IN_A_YEAR[self.period])
            return (years, before + 1) if self.has_years else (years, times)
        if self.period == "week":
            middle = whole_days(times) - (whole_days(times) - MONDAY) % 7 + 3 - self.shift
            years = months_of(middle) // 12
            return years, (middle - first_of_month(12 * years)) // 7 + 1
        months = months_of(times)
        return (months - self.shift) // 12, months % 12 // (12 // IN_A_YEAR[self.period]) + 1

    def _starts(self, table: Table) -> Array:
        column = table[self.name]
        years, numbers = _years_and_numbers([table[name] for name in self.templates])
        years = np.where(years < 100, self.first_year + (years - self.first_year) % 100, years)
        numbers = np.ones(len(years)) if self.period == "year" else numbers
        spare = int(self.period == "week")  # a part of a week may be week 0, or 54
        fits = (numbers >= 1 - spare) & (
            numbers <= IN_A_YEAR[self.period] + spare * bool(self.shift)
        )
        times = self.start_of(years, np.where(fits | (not self.has_years), numbers, np.nan))
        if len(self.templates) == 1 and self.is_dated and np.isnan(times).any():
            times = np.where(np.isnan(times), column.dates.days, times)  # whole dates will do
        if (wrong := np.isnan(times) & ~column.lacking).any():
            row = int(wrong.argmax())
            has_no_year = len(self.templates) > 1 and np.isnan(years[row])
            if has_no_year:
                column = table[next(name for name in self.templates if name != self.name)]
            raise InputError(
                f"{column.where(row)} is {column.text[row][:60]!r}, which is no "
                f"{'year' if has_no_year else self.period}. Correct it."
            )
        return times

    def _moments(self, table: Table) -> Array:
        name, template = next(pair for pair in self.templates.items() if pair[0] != self.name)
        days = pd.Series(table.days(self.name)).ffill().to_numpy()
        hours = table.days(name) * 24 if template == "{time}" else table.numbers(name) - self.shift
        times = np.full(len(table[name].lacking), np.nan)
        times[table.rows] = days + np.round(hours * 3600) / DAY
        return times


def learn_notation(table: Table, names: list[str]) -> Notation | None:
    """How these columns spell a time. None for one column of whole dates or plain numbers."""
    columns = [table[name] for name in names]
    if len(columns) == 2 and (moment := _moment_notation(columns)):
        return moment
    cells = [Cells.of(column) for column in columns]
    if len(columns) == 1:
        if not _are_periods(table, columns[0], cells[0]):
            return None
        finer = 0
    else:
        are_years = [_are_years(c, own) for c, own in zip(columns, cells, strict=True)]
        if sum(are_years) != 1 or not cells[are_years.index(False)].shows("number"):
            raise InputError(
                f"{columns[0].name!r} and {columns[1].name!r} do not make one time. Give --time "
                "twice for a year with its month, quarter or week, or for a date with its hour."
            )
        finer = are_years.index(False)
    years, numbers = _years_and_numbers(columns)
    period = _period(columns[finer].name, cells[finer], years, numbers)
    templates = {c.name: own.template() for c, own in zip(columns, cells, strict=True)}
    if len(columns) == 2 and not cells[1 - finer].shows("year"):
        templates[columns[1 - finer].name] = "{yy}"
    first_year = first_year_of(set(map(int, np.unique(years[~np.isnan(years)]))), None) or 1940
    notation = Notation(
        columns[finer].name, period, templates, 0, first_year, cells[finer].months()
    )
    if not notation.is_dated:
        return notation
    if period == "week":
        full = np.where(years < 100, first_year + (years - first_year) % 100, years)
        notation.shift = _week_shift(notation, full, numbers)
    elif period == "month":
        notation.shift = _months_before_new_year(years, numbers)
    return notation


def _are_periods(table: Table, column: Column, cells: Cells) -> bool:
    found = [period for period in cells.periods if period]
    # Such as Jan 21, Jan 22: days of one month, and not Januaries.
    same_month = [a.number == b.number and b.kind in (None, "month") for a, b in pairwise(found)]
    are_days = bool(found) and "{yy}" in cells.template() and np.mean(same_month or 0) > 0.5
    if not cells.shows("year") or (are_days and cells.shows("number")):
        if column.kind == "number" or not (cells.shows("kind") or are_days):
            return False
        has_years = any(is_called(name, "year") for name in table.names)
        if are_days or has_years or cells.months():
            raise InputError(
                f"{column.name!r} has no year. Put it in, or if another column has it, give "
                "--time for both."
            )
    if column.kind != "number":
        return True
    # Numbers that merely count pass through 202154 or 20215. Those of periods jump there.
    digits = max(len(period.digits) for period in cells.periods if period)
    numbers, years = cells.each("number"), cells.each("year")
    fit = ((numbers >= 2 - digits) & (numbers <= (53 if digits == 2 else 4)))[
        ~column.lacking
    ].mean()
    return bool(fit >= 0.95 if np.nanmax(years) > np.nanmin(years) else fit == 1 and digits == 2)


def _are_years(column: Column, cells: Cells) -> bool:
    is_short = mentions(column.name, "year") and cells.shows("number") and not cells.shows("kind")
    return cells.shows("year") != cells.shows("number") and (cells.shows("year") or is_short)


def _years_and_numbers(columns: list[Column]) -> tuple[Array, Array]:
    """Of each row. A blank in a column of years repeats the year above it."""
    cells = [Cells.of(column) for column in columns]
    if len(columns) == 1:
        return cells[0].each("year"), cells[0].each("number")
    at = int(not _are_years(columns[0], cells[0]))
    years = cells[at].each("year" if cells[at].shows("year") else "number")
    rows = np.arange(len(years))
    above = np.maximum.accumulate(np.where(columns[at].lacking, 0, rows))
    numbers = cells[1 - at].each("number")
    return _years_of_weeks(years[above], numbers), numbers


def _years_of_weeks(years: Array, weeks: Array) -> Array:
    """A week at New Year is often given the calendar year of one of its days, and not its own."""
    rises, steps = np.diff(years, prepend=np.nan), np.diff(weeks, prepend=np.nan)
    is_late = (weeks >= 52) & (rises == 1) & (steps == 1)
    is_early = (weeks == 1) & (rises == 0) & (steps <= -51) & ~np.roll(is_late, 1)
    return years - is_late + (is_early & (np.append(rises[1:], 1) == 1))


def _period(name: str, cells: Cells, years: Array, numbers: Array) -> str:
    """As the cells say, or else the column's name, or else the range of the numbers."""
    if not cells.shows("number"):
        return "year"
    kinds = Counter(period.kind for period in cells.periods if period and period.kind)
    kind = kinds.most_common(1)[0][0] if kinds else None
    if not (years > 0).any() or kind not in (None, "period"):
        return kind or "period"
    several_years = np.nanmax(years) > np.nanmin(years)
    numbers = numbers[~np.isnan(numbers)]
    thirteens, twelves = (np.count_nonzero(numbers == number) for number in (13, 12))
    if numbers.max() == 13 and 2 * thirteens >= twelves and (several_years or kind):
        return "period"
    if kind:
        return "month"
    for period in ("week", "month", "quarter"):
        if mentions(name, period) and np.quantile(numbers, 0.9) <= IN_A_YEAR[period]:
            return period
    if np.mean(numbers > 12) > 0.1 * several_years:
        return "week"
    if not several_years or numbers.max() > 4:
        return "month"
    return "quarter" if numbers.max() > 2 else "half"


def _week_shift(notation: Notation, years: Array, weeks: Array) -> int:
    """The calendar nearest to ISO 8601 in which each year that has a week 53 is so long."""
    if (weeks == 0).any():
        return _FROM_FIRST_MONDAY
    long = np.unique(years[(weeks == 53) & ~np.isnan(years)])
    for shift in _WEEK_SHIFTS:
        starts = [replace(notation, shift=shift).start_of(long + x, np.ones(1)) for x in (0, 1)]
        if (starts[1] - starts[0] == 53 * 7).all():
            return shift
    return _FROM_1_JANUARY  # as WEEKNUM counts, which splits the week of New Year in two


def _months_before_new_year(years: Array, months: Array) -> int:
    """3 if the year always changes between March and April, as a financial year may."""
    changes = (np.diff(years) != 0) & (np.diff(months) % 12 == 1)
    falls = (np.diff(years) != 0) & (np.diff(months) % 12 == 11)
    changes, falls = changes & (np.diff(years) == 1), falls & (np.diff(years) == -1)
    last_months = np.unique([*months[:-1][changes], *months[1:][falls]])
    within = (np.diff(years) == 0) & (np.abs(np.diff(months)) == 11)
    return int(last_months[0]) % 12 if len(last_months) == 1 and within.any() else 0


def _moment_notation(columns: list[Column]) -> Notation | None:
    for date, time in (columns, columns[::-1]):
        if date.kind != "date" or not np.nanmin(date.days) > 1 or time.amounts is None:
            continue
        low, high = np.nanmin(time.amounts), np.nanmax(time.amounts)
        if low >= 0 and high <= (1 if time.kind == "date" else 24):
            own = {date.name: "{date}", time.name: "{time}" if time.kind == "date" else "{hour}"}
            templates = {column.name: own[column.name] for column in columns}
            return Notation(date.name, "moment", templates, int(high == 24))  # hours 1 to 24
    return None
