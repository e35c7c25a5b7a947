"""A table with its periods across the top, turned into one with a row for each value."""

import math
import re
from collections import Counter, defaultdict

import numpy as np

from rspn.errors import InputError
from rspn.tables.columns.cells import TEXT, Mask, fold
from rspn.tables.columns.column import Column
from rspn.tables.columns.dates import parse_days
from rspn.tables.columns.table import Table
from rspn.tables.layout.totals import has_total_word
from rspn.tables.time.periods import period_in
from rspn.tables.time.tidying import taken

_FEWEST, _LISTED = 3, 5
_REPEAT = re.compile(r" \(\d+\)$")


def period_headers(table: Table, target: str = "") -> dict[str, str]:
    """The columns that are periods, each with its period's text. Empty if there are hardly any.

    They are those of the commonest kind, so totals for quarters or years among months are not.
    Words may stand beside the period, as in "Sales 2021". If they vary, `target` picks some.
    """
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table.names:
        words, text = _split(name)
        if text:
            groups[fold(words)][name] = text
    groups = {words: own for words, own in groups.items() if len(own) >= _FEWEST}
    if len(groups) > 1 and fold(target) not in groups and "" not in groups:
        raise InputError(
            f"The periods come under {' and '.join(map(repr, groups))}. Choose with --target."
        )
    texts = groups.get(fold(target)) or groups.get("") or next(iter(groups.values()), {})
    kinds = {name: _kind(text) for name, text in texts.items()}
    usual, count = next(iter(Counter(kinds.values()).most_common(1)), ("", 0))
    if count < _FEWEST:
        return {}
    alike = (usual, "date") if usual == "month" else (usual,)  # a spreadsheet turns some to dates
    names = [name for name, kind in kinds.items() if kind in alike]
    if twice := [n for n in table.names if _REPEAT.search(n) and _REPEAT.sub("", n) in names]:
        raise InputError(
            f"Two columns are headed {_REPEAT.sub('', twice[0])!r}. Head each with its own period, "
            f"or pass --ignore {twice[0]!r}."
        )
    return dict(zip(names, _with_years([texts[name] for name in names]), strict=True))


def lack_years(headers: dict[str, str]) -> bool:
    """Whether the periods are as in Jan or Feb, so that a column must give each row's year."""
    period = period_in(next(iter(headers.values())))
    return period is not None and period.year is None and bool(period.name)


def unpivoted(
    table: Table, headers: dict[str, str], kept: list[str], time: str, target: str
) -> Table:
    """A row for each filled cell under `headers`, with its row's `kept` columns."""
    periods = [table[name] for name in headers]
    filled = np.array([~column.lacking[table.rows] for column in periods]).T
    is_empty, is_total = ~filled.any(1), _are_totals(table, periods)
    indices, across = np.nonzero(filled & ~is_total[:, None])
    rows = table.rows[indices]

    def where(row: int) -> str:
        return periods[across[row]].where(int(rows[row]))

    def where_headed(row: int) -> str:
        return "A header"

    blank, spelling = np.full(len(periods[0].lacking), np.nan), periods[0].spelling
    stored = np.array([blank if c.stored is None else c.stored for c in periods])[across, rows]
    has_text = any(column.has_text for column in periods)
    text = np.array([column.text for column in periods], TEXT)[across, rows] if has_text else None
    columns = [
        *(taken(table[name], rows) for name in kept),
        Column(time, where_headed, spelling, np.array([*headers.values()], TEXT)[across]),
        Column(target, where, spelling, text, stored),
    ]
    texts = list(headers.values())
    notes = [*table.notes, f"Read the columns {texts[0]!r} to {texts[-1]!r} as periods."]
    own = {column.name for column in columns}
    if others := [name for name in table.names if name not in headers and name not in own]:
        more = f" and {len(others) - _LISTED:,} more" * (len(others) > _LISTED)
        notes.append(f"Left out the other columns: {', '.join(map(repr, others[:_LISTED]))}{more}.")
    if is_empty.any():
        notes.append(f"Left out rows with no value under any period: {is_empty.sum():,}.")
    for row in table.rows[is_total]:
        notes.append(
            f"Left out a total of the other rows, which starts at {periods[0].where(row)}."
        )
    return Table(columns, np.arange(len(rows)), notes)


def _are_totals(table: Table, periods: list[Column]) -> Mask:
    """The rows that add the others up and are labelled so, or not at all, wherever they stand."""
    values = np.nan_to_num([column.numbers[table.rows] for column in periods]).T
    adds_up = np.isclose(2 * values, values.sum(0), rtol=1e-3).all(1) & values.any(1)
    texts = [column for column in table.columns.values() if column not in periods]
    for index in np.flatnonzero(adds_up):
        labels = [column.labels[table.rows[index]] for column in texts if column.kind == "text"]
        adds_up[index] = any(map(has_total_word, labels)) or set(labels) == {""}
    return adds_up


def _split(name: str) -> tuple[str, str]:
    """A header's own words, and the period before or after them, which has a year if they do."""
    if _kind(name):
        return "", name
    edges = [match.span() for match in re.finditer(r"[\W_]+", name)]
    splits = [(name[:start], name[end:]) for start, end in edges]
    splits += [(name[end:], name[:start]) for start, end in reversed(edges)]
    for words, text in sorted(splits, key=lambda split: -len(split[1])):
        period = period_in(text)
        is_dated = period.year is not None if period else _kind(text) == "date"
        if is_dated and not _REPEAT.search(name):
            return re.sub(r"\d|^\W+|\W+$", "", words), text
    return "", ""


def _kind(name: str) -> str | None:
    if period := period_in(name):
        return period.kind or ("year" if period.number is None else "number")
    if not math.isnan(parse_days([name], "dmy")[0]):
        return "date"
    return "number" if name.isdecimal() else None


def _with_years(names: list[str]) -> list[str]:
    """A row of years above the months completes only the names that repeat. This does the rest."""
    periods = [period_in(name) for name in names]
    dated = [at for at, period in enumerate(periods) if period and period.year is not None]
    if not dated or all(period is None or period.year is not None for period in periods):
        return names
    years = np.cumsum(np.diff([p.number or 0 if p else 0 for p in periods], prepend=0) < 0)
    first = periods[dated[0]]
    assert first is not None and first.year is not None
    years += first.year - years[dated[0]]
    return [name if at in dated else f"{years[at]} {name}" for at, name in enumerate(names)]
