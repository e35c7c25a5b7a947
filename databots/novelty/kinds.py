"""Which of a table's columns are learned, and whether as quantities or as labels."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from databots.novelty.columns import Label, Quantity, values_of
from databots.novelty.cycles import CYCLES, place_in
from rspn.tables import Table
from rspn.tables.columns.column import UNCOMPUTED, Array, Column, fold
from rspn.tables.columns.learning import AN_ID, why_unusable

MAX_PLACES = 256
"""Labels in all the columns together. Past that, the rarest count as one "other" label."""
_MOST_CODES, _MOST_LONG_CODES = 12, 64


def learn_columns(table: Table) -> tuple[list[Quantity | Label], dict[str, str]]:
    """The columns to learn, and why each of the others is left out."""
    columns: list[Quantity | Label] = []
    left_out = {}
    share = MAX_PLACES // max(1, sum(c.kind == "text" for c in table.columns.values()))
    for name, column in table.columns.items():
        if why := _why_left_out(table, column):
            left_out[name] = why
        elif column.kind not in ("number", "date"):
            columns.append(_learn_label(table, name, column.kind, max(share, 4)))
        elif column.kind == "number" and (count := _count_codes(table, column)):
            columns.append(_learn_label(table, name, "number", count))
        else:
            columns.append(_learn_quantity(table, column))
    sample = table.take(slice(None, None, 1 + len(table) // 50_000))
    labels = [column.read(sample) for column in columns if isinstance(column, Label)]
    return [_beside(labels, column, sample) for column in columns], left_out


def _beside(
    labels: list[NDArray[np.intp]], column: Quantity | Label, table: Table
) -> Quantity | Label:
    """Read a date's parts, or a code such as a postcode, as categories if others follow them."""
    if isinstance(column, Label) or not labels:
        return column
    values = column.values(table)
    filled = ~np.isnan(values)

    def decides(causes: Array) -> bool:
        return any(_decides(causes, effects[filled]) for effects in labels)

    if column.holds == "date":
        days = values[filled]
        column.cycles = [part for part in CYCLES if decides(place_in(part, days, np.floor))]
    elif column.step == 1 and _are_long_codes(values[filled]) and decides(values[filled]):
        return _learn_label(table, column.name, "number", _MOST_LONG_CODES)
    return column


def _are_long_codes(values: Array) -> bool:
    """Values that mostly repeat, all with the same count of digits, which is 4 or more."""
    codes, counts = np.unique_counts(values)
    digits = np.log10(codes[counts > 1].clip(1)).astype(int) + 1
    is_few = 0.6 * len(codes) < len(digits) <= _MOST_LONG_CODES
    return bool(is_few and 4 <= digits.min() == digits.max())


def _decides(causes: Array, effects: NDArray[np.intp]) -> bool:
    """Whether knowing the cause spares most of the mistakes in guessing the effect."""
    kinds, places = np.unique_inverse(causes)
    counts = np.zeros((len(kinds), effects.max(initial=0) + 1))
    np.add.at(counts, (places, effects), 1)
    blind = len(effects) - counts.sum(0).max()
    return bool(len(effects) - counts.max(1).sum() + len(kinds) < 0.5 * blind)


def _why_left_out(table: Table, column: Column) -> str | None:
    if column.kind in ("number", "date"):
        values = values_of(column, column.kind)[table.rows]
        readable = ~np.isnan(values)
        if column.kind == "number" and _is_counter(values[readable]):
            return AN_ID
    else:
        readable = column.labels[table.rows] != UNCOMPUTED
    why = why_unusable(table.take(readable), column.name)
    return None if why == "it never changes" else why


def _is_counter(values: Array) -> bool:
    """Whole numbers that hardly repeat or skip, in whatever order the rows are."""
    distinct = np.unique(values)
    if len(distinct) < max(8, 0.9 * len(values)) or (distinct % 1).any():
        return False
    return bool(np.mean(np.diff(distinct) == 1) >= 0.9)


def _count_codes(table: Table, column: Column) -> int:
    """How many values it takes, a few slips aside, if they are really categories. Otherwise 0.

    Codes are two values, or a few that are all common. Counts trail off into rare values.
    """
    numbers = column.numbers[table.rows]
    values, counts = np.unique_counts(numbers[~np.isnan(numbers)])
    common = counts >= max(5, counts.sum() / 30)
    if len(values) == 1 or (len(values) == 2 and counts.min() > 1):
        common[:] = True
    if not 0 < common.sum() <= min(_MOST_CODES, MAX_PLACES // len(table.columns) - 1):
        return 0
    low, high, rare = values[common][0], values[common][-1], values[~common]
    trails_off = ((rare >= low - 1) & (rare <= high + 1) & (rare % 1 == 0)).any()
    is_coded = not trails_off and 4 * counts[~common].sum() <= counts[common].min()
    return int(common.sum()) if is_coded and (common.sum() > 1 or not len(rare)) else 0


def _learn_label(table: Table, name: str, holds: str, most: int) -> Label:
    cells, texts = Label(name, holds, []).texts(table)
    spellings: dict[str, Counter[str]] = {}
    for text, count in sorted(zip(texts, np.bincount(cells), strict=True)):
        spellings.setdefault(fold(text), Counter())[text] += count
    ranked = sorted(sorted(spellings), key=lambda key: -spellings[key].total())
    kept = [key for key in ranked[:most] if spellings[key].total() > 1] or ranked[:1]
    return Label(name, holds, [spellings[key].most_common(1)[0][0] for key in kept])


def _learn_quantity(table: Table, column: Column) -> Quantity:
    values = values_of(column, column.kind)[table.rows]
    filled = np.sort(values[~np.isnan(values)]).clip(-1e300, 1e300)
    center = float(np.median(filled))
    away = np.abs(filled - center)
    # Unlike the median distance, this is not 0 where most cells hold one value.
    scale = float(np.minimum(away, np.quantile(away, 0.9, method="lower")).mean() * 1.3)
    scale = scale or float(away.mean()) or abs(center) or 1.0
    step = _step(filled, scale)
    return Quantity(column.name, column.kind, center, scale, step, len(filled) < len(values))


def _step(values: Array, scale: float) -> float:
    """The largest power of ten, up to 1, of which nearly all the values are multiples."""
    finest = max(int(np.floor(np.log10(scale))) - 5, -300)
    sample = values[:: 1 + len(values) // 500].clip(-1e8 * scale, 1e8 * scale)
    for power in range(0, finest, -1):
        units = sample[sample != 0] / 10.0**power
        if (
            np.sum(np.abs(units - units.round()) > 1e-4 * np.minimum(abs(units), 1))
            <= len(units) / 20
        ):
            return 10.0**power
    return 10.0**finest
