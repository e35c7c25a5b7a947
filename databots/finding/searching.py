"""`databots.find`: what resembles some examples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from databots.finding.blocks import Block, like_blocks
from databots.finding.cutoff import match_count
from databots.finding.examples import example_rows, means_rows, parse_like
from databots.finding.gathering import (
    gather_blocks,
    gather_rows,
    similarity,
    write_matches,
)
from databots.finding.rows import row_distances
from databots.perception import FoundTable, survey
from databots.scanning.sources import frame_table
from databots.world import Area, open_book
from rspn.errors import InputError
from rspn.files import PathLike, atomic_file
from rspn.tables import (
    MAX_COLUMNS,
    NO_END,
    ReadOptions,
    Table,
    check_choice,
    check_outputs,
    is_database,
)
from rspn.tables.columns import settle, unique_names

MAX_EXAMPLES = 5000
_MOST_MATCHES = 1_048_575

Examples = list[tuple[FoundTable, np.ndarray]]
"""Tables, each with a mask of its rows that are examples."""


def find(
    source: pd.DataFrame | PathLike,
    like: Any,
    *,
    out: PathLike | None = None,
    match: str | None = None,
    count: int | None = None,
    hidden: bool = False,
    overwrite: bool = False,
    **reading: Any,
) -> pd.DataFrame:
    """Gather the rows or blocks that resemble some examples.

    Args:
        source: A DataFrame, or the path of a workbook or CSV file.
        like: The examples. In a file, a range such as `"A5:F6"` or a list of them. In a DataFrame,
            whatever `.loc` takes, or a DataFrame of examples.
        out: An .xlsx file to write the matches to.
        match: `rows` or `blocks`, instead of the automatic choice.
        count: Take this many of the nearest, instead of stopping where they thin out.
        hidden: Search hidden sheets and columns too.
        overwrite: Replace `out` if it exists.
        **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

    Returns:
        The matches with their `similarity`, nearest first and without the examples.
    """
    if match not in (None, "rows", "blocks"):
        raise InputError(f"--match must be rows or blocks, got {match!r}.")
    if count is not None and count < 1:
        raise InputError(f"--count must be at least 1, got {count}.")
    options = ReadOptions(**reading)
    check_choice(source, options)
    is_frame = isinstance(source, pd.DataFrame)
    if not is_frame and is_database(source):
        raise InputError("find reads workbooks and CSV files, and not databases.")
    check_outputs((out, [".xlsx"]), sources=[source], overwrite=overwrite)
    if is_frame:
        result, gathered = _in_frame(source, like, count, options)
    else:
        match, gathered = _in_file(source, like, match, count, hidden, options)
        result = gathered
    if out is not None:
        with atomic_file(out) as draft:
            write_matches(gathered, match == "blocks" and not is_frame, draft)
    return result


def _in_file(
    path: PathLike,
    like: str | Sequence[str],
    match: str | None,
    count: int | None,
    hidden: bool,
    options: ReadOptions,
) -> tuple[str, pd.DataFrame]:
    book, sheet, range = open_book(path, hidden), options.sheet, options.range
    ranges = [like] if isinstance(like, str) else list(like)
    if not ranges or not book.pages:
        raise InputError("Give at least one range of filled cells with --like.")
    blocks = [parse_like(text, book, sheet) for text in ranges]
    if match != "blocks":
        searched = survey(book, **options.keywords).tables
        anywhere = replace(options, sheet=None, range=None).keywords
        tables = searched + (survey(book, **anywhere).tables if sheet or range else [])
        if match == "rows" or all(means_rows(block, tables) for block in blocks):
            examples = [example_rows(block, tables) for block in blocks]
            if None in examples:
                raise InputError(f"{ranges[examples.index(None)]} is not among any table's rows.")
            own = list(filter(None, examples))
            nearest = _nearest_rows(own, _compared(own, blocks), searched, count)
            return "rows", gather_rows(searched, *nearest)
    bounds = Area.parse(range) if range else Area(0, 0, NO_END, MAX_COLUMNS)
    pages = [book.page(sheet)] if sheet else book.pages
    ranked = like_blocks(blocks, [Block(page, bounds) for page in pages])
    count = count or match_count(np.array([distance for _, distance in ranked]))
    return "blocks", gather_blocks(ranked[:count])


def _compared(examples: Examples, blocks: list[Block]) -> list[Table]:
    """The example rows, with only the columns that their ranges take in."""
    shown = []
    for (found, rows), (_, area) in zip(examples, blocks, strict=True):
        outside = (found.columns < area.left) | (found.columns >= area.right)
        shown.append(found.table.take(rows).without(np.array(found.table.names)[outside]))
    return shown


def _nearest_rows(
    examples: Examples, shown: list[Table], tables: Sequence[FoundTable], count: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each match's table, its row there and its distance."""
    if not 0 < sum(map(len, shown)) <= MAX_EXAMPLES:
        raise InputError(f"Give 1 to {MAX_EXAMPLES:,} example rows, not {sum(map(len, shown)):,}.")
    for table in [*shown, *(found.table for found in tables)]:
        settle(table)
    # The longest table with all their columns shows best how much each one varies.
    alike = [found for found in tables if all(map(found.table.find, shown[0].names))]
    home = max([examples[0][0], *alike], key=lambda found: len(found.table))
    measured = row_distances(shown, home.table.take(~home.totals), [t.table for t in tables])
    parts = [np.zeros((3, 0))]
    for number, (found, distances) in enumerate(zip(tables, measured, strict=True)):
        is_open = ~found.totals
        for own, rows in examples:
            if own.sheet == found.sheet and np.isin(own.columns, found.columns).any():
                is_open &= ~np.isin(found.rows, own.rows[rows])
        if distances is not None:
            rows = np.flatnonzero(is_open)
            parts.append(np.stack([np.full(len(rows), number), rows, distances[rows]]))
    everything = np.hstack(parts)
    owners, rows, distances = everything[:, np.argsort(everything[2], kind="stable")]
    kept = slice(min(count or match_count(distances), _MOST_MATCHES))
    return owners[kept].astype(np.intp), rows[kept].astype(np.intp), distances[kept]


def _in_frame(
    frame: pd.DataFrame, like: Any, count: int | None, options: ReadOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frame's own matching rows, and the same as a workbook shows them."""
    found = frame_table(frame, options)
    own = np.zeros(len(frame), bool)
    if isinstance(like, pd.DataFrame):
        given = options.applied(Table.from_frame(like, options.spelling), strict=False)
        shown = given.without(name for name in given.names if not found.table.find(name))
        if not shown.names:
            raise InputError("The examples have none of the DataFrame's columns.")
    else:
        try:
            own[pd.Series(np.arange(len(frame)), frame.index).loc[like]] = True
        except (LookupError, TypeError, pd.errors.IndexingError) as error:
            raise InputError(f"The DataFrame has no such rows: {error}.") from None
        shown = found.table.take(own)
    owners, rows, distances = _nearest_rows([(found, own)], [shown], [found], count)
    name = unique_names([*map(str, frame.columns), "similarity"])[-1]
    result = frame.iloc[rows].assign(**{name: similarity(distances)})
    return result, gather_rows([found], owners, rows, distances)
