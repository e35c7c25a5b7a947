"""Like tables in several files, compared: their columns, their units and their rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from databots.scanning import Fault, Finding, Placed, TableScan
from rspn.tables import cell_name
from rspn.tables.columns import Array, fold

Family = list[TableScan]
"""Tables with mostly the same columns, in the order of their files."""

_FEWEST_ROWS = 3
_COPIED = 0.9
_CONVERSIONS = [10.0**power for power in range(1, 10)] + [2.2046, 2.54, 3.281, 1.609, 3.785, 60]
"""Powers of ten; pounds, inches, feet, miles and gallons; minutes."""
_ANY_FACTOR = 8
_SPREADS = 6


def compare_tables(tables: list[TableScan]) -> Iterator[Placed]:
    for family in _families(tables):
        yield from _other_columns(family)
        yield from _other_units(family)
        yield from _copies(family)


def sheet_roles(sheets: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """For each file and sheet, the name by which its like is found in other files.

    That is empty for a file's only sheet, and for a name that no other file has, such as a month's.
    """
    files, names = Counter(file for file, _ in sheets), Counter(fold(x) for _, x in sheets)
    return {(f, x): fold(x) if files[f] > 1 and names[fold(x)] > 1 else "" for f, x in sheets}


def _families(tables: list[TableScan]) -> list[Family]:
    """Each table joins the commonest header that has over half of its columns, or the reverse."""
    roles = sheet_roles({(table.file, table.sheet) for table in tables})
    headers = [(roles[t.file, t.sheet], frozenset(map(fold, t.columns))) for t in tables]
    heads: dict[tuple[str, frozenset[str]], tuple[str, frozenset[str]]] = {}
    by_name: dict[tuple[str, str], list[frozenset[str]]] = defaultdict(list)
    for (role, own), _ in Counter(headers).most_common():
        known = Counter(head for name in sorted(own) for head in by_name[role, name])
        alike = (x for x, shared in known.most_common() if 2 * shared >= max(len(own), len(x), 3))
        heads[role, own] = role, next(alike, own)
        for name in own if heads[role, own][1] == own else ():
            by_name[role, name].append(own)
    families = defaultdict(list)
    earlier: Counter[tuple] = Counter()
    for table, header in zip(tables, headers, strict=True):
        # A sheet's second table of a kind is compared with the second of each other sheet.
        earlier[table.file, table.sheet, heads[header]] += 1
        families[heads[header], earlier[table.file, table.sheet, heads[header]]].append(table)
    return [family for family in families.values() if len({x.file for x in family}) > 1]


def _placed(table: TableScan, column: str | None, finding: Finding) -> Placed:
    """At a column's heading, or at the table's first cell."""
    cell = cell_name(table.area.top, table.columns.get(column or "", table.area.left))
    finding = finding._replace(row=table.area.top + 1, column=column)
    return Placed(table.file, table.sheet, cell, finding, table)


def _other_columns(family: Family) -> Iterator[Placed]:
    """Against the names that most of the tables have. Of two tables, the first counts."""
    counts = Counter(name for table in family for name in table.columns)
    usual = [name for name, count in counts.items() if 2 * count > len(family)]
    usual = usual if len(family) > 2 else list(family[0].columns)
    model = max(family, key=lambda table: sum(name in table.columns for name in usual))
    for table in family:
        new = [name for name in table.columns if name not in usual]
        lacking = [name for name in usual if name not in table.columns]
        for name in lacking:
            others = f"{counts[name]:,} of the {len(family):,} like tables"
            same = [x for x in new if fold(x) == fold(name)]
            same += [x for x in new if _position(table, x) == _position(model, name)]
            if same := same or new * (len(new) == len(lacking) == 1):
                new.remove(same[0])
                why = f"It is called “{name}” in {others}."
                finding = Finding(0, None, Fault.RENAMED_COLUMN, why, probability=0.85, impact=0.6)
                yield _placed(table, same[0], finding._replace(value=same[0], expected=name))
            else:
                why = f"There is no column “{name}”, as there is in {others}."
                finding = Finding(0, None, Fault.MISSING_COLUMN, why, probability=0.9, impact=0.8)
                yield _placed(table, None, finding)


def _position(table: TableScan, name: str) -> int | None:
    return table.columns[name] - table.area.left if name in table.columns else None


def _amounts(table: TableScan) -> dict[str, Array]:
    """Its columns of numbers that are no IDs, without the totals. Other cells are NaN."""
    if not table.is_whole or table.row_count < _FEWEST_ROWS:
        return {}
    rows = table.values.drop(index=table.totals)
    names = [name for name, own in table.detector.profiles_.items() if own.kind == "number"]
    return {name: pd.to_numeric(rows[name], errors="coerce").to_numpy(float) for name in names}


def _other_units(family: Family) -> Iterator[Placed]:
    """A column whose typical size is far from the others', by more than theirs differ."""
    sizes: dict[str, dict[int, Array]] = defaultdict(dict)
    for index, table in enumerate(family):
        for name, values in _amounts(table).items():
            if len(filled := np.abs(values[np.abs(values) > 0])) >= _FEWEST_ROWS:
                low, middle, high = np.log(np.quantile(filled, [0.25, 0.5, 0.75]))
                sizes[name][index] = np.array([middle, (high - low) / math.sqrt(len(filled))])
    for name, by_table in sizes.items():
        if len(by_table) < 3:  # of two, either may be the odd one
            continue
        middles, errors = np.transpose(list(by_table.values()))
        gaps = middles - np.median(middles)
        spread = max(1.48 * float(np.median(np.abs(gaps))), float(np.median(errors)))
        for index, gap in zip(by_table, gaps.tolist(), strict=True):
            if abs(gap) > max(_SPREADS * spread, 0.4) and (factor := _factor(abs(gap), spread)):
                size = f"{factor:,g} times" if gap > 0 else f"1/{factor:,g} of"
                why = f"Its numbers are about {size} those in the like tables. Another unit?"
                finding = Finding(0, None, Fault.OTHER_UNITS, why, probability=0.8, impact=0.95)
                yield _placed(family[index], name, finding._replace(cause=why))


def _factor(gap: float, spread: float) -> float | None:
    """The conversion that a gap in logarithms fits. A small gap that fits none is a busy month."""
    nearest = min(_CONVERSIONS, key=lambda factor: abs(math.log(factor) - gap))
    if abs(math.log(nearest) - gap) < 3 * spread + 0.03:
        return nearest
    return float(f"{math.exp(gap):.2g}") if gap > math.log(_ANY_FACTOR) else None


def _copies(family: Family) -> Iterator[Placed]:
    """A table with the numbers of an earlier one, whatever its dates, labels and order of rows.

    Where most tables are near copies, as a price list is, that is their way.
    """
    hashes = [_row_hashes(table) for table in family]
    latest: dict[int, int] = {}
    found = {}
    for index, own in enumerate(hashes):
        owners = Counter(latest[row] for row in own if row in latest)
        for other, _ in owners.most_common(1):
            share = len(own & hashes[other]) / max(len(own), len(hashes[other]))
            found[index] = other, share
        latest.update(dict.fromkeys(own, index))
    for least in _COPIED, 1:
        copies = {index: pair for index, pair in found.items() if pair[1] >= least}
        if 2 * len(copies) <= len(family):
            break
    else:
        return
    for index, (other, share) in copies.items():
        rows = "All its rows" if share == 1 else f"{share:.0%} of its rows"
        original = f"[{family[other].file}]{family[other].sheet}!{family[other].range}"
        why = f"{rows} have the same numbers as {original}. Is one a copy of the other?"
        probability = 0.9 if len(family) > 2 else 0.5
        finding = Finding(0, None, Fault.COPIED_TABLE, why, probability=probability, impact=1.0)
        yield _placed(family[index], None, finding)


def _row_hashes(table: TableScan) -> set[int]:
    """Of its amounts, without those that are the same in every row, as a year or a month is."""
    amounts = {name: x for name, x in sorted(_amounts(table).items()) if len(pd.unique(x)) > 1}
    if not amounts:
        return set()
    rows = pd.util.hash_pandas_object(pd.DataFrame(amounts), index=False)
    return set((rows + rows.groupby(rows).cumcount().astype(np.uint64)).tolist())
