"""Which of a table's columns the detector learns, and how it reads them."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables import Profile, Table
from rspn.tables.columns import (
    CONSTANT,
    CYCLES,
    FEW_VALUES,
    FORMAT_1_DATES,
    Array,
    Category,
    Date,
    Number,
    Quantity,
    encoding_from_json,
    encoding_to_json,
    index_in,
    learn_common_labels,
    learn_robust,
    why_unusable,
)

MAX_COLUMNS = 2000
MAX_LABELS = 256
"""In all the columns together. Past that, the rarest count as one "other" label."""
_SAMPLE = 50_000

Learned = Quantity | Category
Profiles = dict[str, Profile]


def as_table(rows: Any, names: list[str] | None = None) -> Table:
    """An array's columns take `names`, or are called x0, x1 and so on."""
    if isinstance(rows, Table):
        return rows
    if hasattr(rows, "toarray"):  # a sparse matrix, as from a one-hot encoder
        check_width(rows.shape[-1])
        rows = rows.toarray()
    if not isinstance(rows, pd.DataFrame):
        rows = np.asarray(rows) if hasattr(rows, "__array__") else rows
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "c":
            raise InputError("Complex data not supported. Give each part a column of its own.")
        try:
            rows = pd.DataFrame(rows if np.ndim(rows) == 2 else None).infer_objects()
        except ValueError:
            rows = pd.DataFrame()
        if not rows.shape[1]:
            raise InputError("Expected a DataFrame, or an array of [rows, columns].")
        if names and rows.shape[1] != len(names):
            raise InputError(f"Expected {len(names)} columns, got {rows.shape[1]}.")
        rows.columns = names or [f"x{index}" for index in range(rows.shape[1])]
    return Table.from_frame(rows)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns, and {MAX_COLUMNS:,} can be learned.")


def learn_columns(table: Table) -> tuple[list[Learned], dict[str, str]]:
    """The columns to learn, and why each of the others is left out."""
    columns: list[Learned] = []
    left_out = {}
    share = MAX_LABELS // max(1, sum(c.kind == "text" for c in table.columns.values()))
    for name, column in table.columns.items():
        if (why := why_unusable(table, name)) not in (None, CONSTANT):
            left_out[name] = str(why)
        elif column.amounts is None:
            columns.append(learn_common_labels(table, name, max(share, 4)))
        elif levels := _count_levels(table, name):
            columns.append(learn_common_labels(table, name, levels))
        else:
            columns.append(learn_robust(table, name))
    if dates := [column for column in columns if isinstance(column, Date)]:
        sample = table.take(slice(None, None, 1 + len(table) // _SAMPLE))
        labels = [column.read(sample) for column in columns if isinstance(column, Category)]
        for date in dates:
            date.cycles = _followed_cycles(date.values(sample), labels)
    return columns, left_out


def columns_to_json(columns: list[Learned], profiles: Profiles) -> dict[str, Any]:
    return {
        "columns": list(map(encoding_to_json, columns)),
        "profiles": {name: asdict(profile) for name, profile in profiles.items()},
    }


def columns_from_json(saved: dict[str, Any]) -> tuple[list[Learned], Profiles]:
    if "profiles" in saved:
        profiles = {name: Profile(**profile) for name, profile in saved["profiles"].items()}
        return list(map(encoding_from_json, saved["columns"])), profiles
    columns = [_of_format_1(**column) for column in saved["columns"]]
    return columns, {
        c.name: FORMAT_1_DATES if c.holds == "date" else Profile(c.holds) for c in columns
    }


def _of_format_1(holds: str, has_blanks: bool = False, **own: Any) -> Learned:
    if "labels" in own:
        return Category(holds=holds, **own)
    return (Date if holds == "date" else Number)(marks_blank=has_blanks, **own)


def _count_levels(table: Table, name: str) -> int:
    """How many values a number takes, a few slips aside, if they are too few for a density.

    Levels are two values, or a few that are all common. Counts trail off into rare values.
    """
    profile = table.profile(name)
    most = min(FEW_VALUES, MAX_LABELS // len(table.columns) - 1)
    if profile.kind != "number" or profile.overruled or most < 1:
        return 0
    numbers = table[name].numbers[table.rows]
    values, counts = np.unique_counts(numbers[~np.isnan(numbers)])
    common = counts >= max(5, counts.sum() / 30)
    if len(values) == 1 or (len(values) == 2 and counts.min() > 1):
        common[:] = True
    if not 0 < common.sum() <= most:
        return 0
    low, high, rare = values[common][0], values[common][-1], values[~common]
    trails_off = ((rare >= low - 1) & (rare <= high + 1) & (rare % 1 == 0)).any()
    is_coded = not trails_off and 4 * counts[~common].sum() <= counts[common].min()
    return int(common.sum()) if is_coded and (common.sum() > 1 or not len(rare)) else 0


def _followed_cycles(days: Array, labels: list[NDArray[np.intp]]) -> list[str]:
    """The parts of a date, such as its weekday, that decide some category."""
    filled = ~np.isnan(days)
    parts = {cycle: index_in(cycle, days[filled], np.floor) for cycle in CYCLES if labels}
    return [c for c, part in parts.items() if any(_decides(part, own[filled]) for own in labels)]


def _decides(causes: Array, effects: NDArray[np.intp]) -> bool:
    """Whether knowing the cause spares most of the mistakes in guessing the effect."""
    kinds, indices = np.unique_inverse(causes)
    counts = np.zeros((len(kinds), effects.max(initial=0) + 1))
    np.add.at(counts, (indices, effects), 1)
    blind = len(effects) - counts.sum(0).max()
    return bool(len(effects) - counts.max(1).sum() + len(kinds) < 0.5 * blind)
