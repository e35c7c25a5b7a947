"""What a scan found, in one source or in several."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from databots.bot import Walk
from databots.scanning.findings import Placed, TableScan
from databots.scanning.ranking import Group, ranked_groups
from rspn.tables import cell_place
from rspn.tables.columns import plain

_COLUMNS = ["file", "sheet", "cell", "row", "key", "column", "kind", "why", "value", "expected"]
_COLUMNS += ["score", "group", "probability", "repair"]


class LooseRange(NamedTuple):
    """Filled cells outside any table. `role` is title, header, data, total or note."""

    file: str
    sheet: str
    range: str
    role: str


@dataclass
class Scan:
    """What a scan found. Start with `findings` and `rows`.

    Attributes:
        tables: Each table's `range`, `values`, `notes` and `detector`.
        loose: The filled ranges outside any table.
        hidden_sheets: How many were left out.
        hidden_columns: How many were left out.
        notes: What was skipped or chosen on the way.
        take_walk: Gives `walk` when that is first asked for.
        index: The labels of a DataFrame's rows.
        cell_findings: Findings made from a whole sheet, so each may lie in a table or outside them
            all.
        accepted: Findings that a person has marked as fine, which count nowhere else.
    """

    tables: list[TableScan]
    loose: list[LooseRange] = field(default_factory=list)
    hidden_sheets: int = 0
    hidden_columns: int = 0
    notes: list[str] = field(default_factory=list)
    take_walk: Callable[[], Walk] | None = None
    index: pd.Index | None = None
    cell_findings: list[Placed] = field(default_factory=list)
    accepted: list[Placed] = field(default_factory=list)

    @classmethod
    def merged(cls, scans: Mapping[str, "Scan"]) -> Self:
        """Join several scans.

        Args:
            scans: The scans, each under the name to show as its file.

        Returns:
            One scan, ranked afresh.
        """
        return cls(
            [replace(table, file=file) for file, scan in scans.items() for table in scan.tables],
            [loose._replace(file=file) for file, scan in scans.items() for loose in scan.loose],
            sum(scan.hidden_sheets for scan in scans.values()),
            sum(scan.hidden_columns for scan in scans.values()),
            [f"{file}: {note}" for file, scan in scans.items() for note in scan.notes],
            partial(_joined_walk, scans),
            cell_findings=[
                x._replace(file=file) for file, scan in scans.items() for x in scan.cell_findings
            ],
        )

    def accepting(self, fine: list[Placed]) -> Self:
        """Set some findings aside as fine.

        Args:
            fine: Some of this scan's `placed`.

        Returns:
            The same scan without them. A row that is left with no finding loses its flag.
        """
        gone = set(map(id, fine))
        is_left = (id(placed) not in gone for placed in self.placed)
        tables = []
        for table in self.tables:
            left = [finding for finding in table.findings if next(is_left)]
            cleared = list({f.row for f in table.findings} - {f.row for f in left})
            verdicts = [
                part._replace(flagged=part.flagged & ~np.isin(part.rows, cleared))
                for part in table.verdicts
            ]
            tables.append(replace(table, findings=left, verdicts=verdicts))
        cell_findings = [placed for placed in self.cell_findings if next(is_left)]
        return replace(self, tables=tables, cell_findings=cell_findings, accepted=fine)

    @cached_property
    def walk(self) -> Walk | None:
        """The bots' looks and routes. They change no finding, so they are made when first read."""
        return self.take_walk() if self.take_walk else None

    def __repr__(self) -> str:
        return f"<Scan of {len(self.tables)} tables, with {len(self.ranked)} findings>"

    def _repr_html_(self) -> str:
        from databots.scanning.reporting.notebook import scan_as_html

        return scan_as_html(self)

    @cached_property
    def files(self) -> list[str]:
        """The names of the files that were scanned."""
        parts: list[TableScan | LooseRange | Placed] = [*self.tables, *self.loose]
        return list(dict.fromkeys(x.file for x in parts + list(self.cell_findings)))

    @cached_property
    def placed(self) -> list[Placed]:
        """Every finding: each table's own in turn, and then the `cell_findings`."""
        own = [
            Placed(table.file, table.sheet, table.cell(finding.row, finding.column), finding, table)
            for table in self.tables
            for finding in table.findings
        ]
        tables = defaultdict(list)
        for table in self.tables:
            tables[table.file, table.sheet].append(table)
        return own + [_in_table(x, tables[x.file, x.sheet]) for x in self.cell_findings]

    @cached_property
    def groups(self) -> list[Group]:
        """The findings of each cause. The likeliest to be real and to matter come first."""
        return ranked_groups(self.placed)

    @cached_property
    def ranked(self) -> list[Placed]:
        """Every finding, the most important first."""
        return [placed for group in self.groups for placed in group]

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows of `findings`."""
        for rank, group in enumerate(self.groups, 1):
            for placed in group:
                finding, key = placed.finding, self.key(placed.table, placed.finding.row)
                own = {"key": key, "kind": str(finding.kind), "group": rank}
                fields = placed._asdict() | finding._asdict() | own
                yield {name: fields[name] for name in _COLUMNS}

    @cached_property
    def findings(self) -> pd.DataFrame:
        """One row a cell, ranked. Cells of one cause share a `group`, which counts from 1.

        `key` is a DataFrame's own label, or a primary key.
        """
        frame = pd.DataFrame(list(self.records()), columns=_COLUMNS, dtype=object)
        return frame.astype({"row": int, "score": float, "group": int, "probability": float})

    @cached_property
    def rows(self) -> pd.DataFrame:
        """`score` and `flagged` for every data row. A DataFrame's rows keep their index."""
        if self.index is not None:
            rows = self.tables[0].rows
            return rows.set_axis(self.index[rows.index - 2])
        parts = [t.rows.reset_index().assign(file=t.file, sheet=t.sheet) for t in self.tables]
        names = ["file", "sheet", "row", "score", "flagged"]
        return pd.concat(parts, ignore_index=True)[names] if parts else pd.DataFrame(columns=names)

    def key(self, table: TableScan | None, row: int) -> Any:
        """Name a row as its owner would.

        Args:
            table: One of `tables`, or None for a row outside them.
            row: The row's number, as a spreadsheet shows it.

        Returns:
            A DataFrame's own label, a database row's primary key as text, or else None.
        """
        if self.index is not None:
            return self.index[row - 2]
        if table is None or not table.keys or row not in table.values.index:
            return None
        return ", ".join(f"{name} = {plain(table.values.at[row, name])}" for name in table.keys)


def _in_table(placed: Placed, tables: list[TableScan]) -> Placed:
    for table in tables:
        if name := table.name_at(placed.finding.row, cell_place(placed.cell)[1]):
            return placed._replace(table=table, finding=placed.finding._replace(column=name))
    return placed


def _joined_walk(scans: Mapping[str, Scan]) -> Walk:
    return Walk.joined({file: scan.walk for file, scan in scans.items() if scan.walk})
