"""Named columns, read as numbers, dates or labels. A cell that does not fit is named."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import TEXT, UNCOMPUTED, Array, Mask, fold, tidy
from rspn.tables.columns.column import Column, Spelling
from rspn.tables.columns.numerals import number_text
from rspn.tables.columns.profile import Profile, profile_of

_LISTED_NAMES = 30


class Table:
    """Some rows of some columns, as `read_table` gives them.

    Args:
        columns: The whole columns, which tables may share.
        rows: The indices of this table's rows in them.
        notes: What the reader skipped or chose on the way.
    """

    def __init__(
        self, columns: list[Column], rows: NDArray[np.intp], notes: Iterable[str] = ()
    ) -> None:
        self.columns = {column.name: column for column in columns}
        self.rows = rows
        self.notes = list(notes)
        self._profiles: dict[str, Profile] = {}

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, spelling: Spelling | None = None) -> Self:
        """Read a DataFrame's cells as a file's are read.

        Args:
            frame: The DataFrame.
            spelling: The decimal mark and the order of dates, where its text leaves them open.

        Returns:
            A table of all its rows.
        """
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Expected a pandas DataFrame, got {type(frame).__name__}.")
        names = unique_names([tidy(str(name)) for name in frame.columns])
        columns = [
            _frame_column(name, frame.iloc[:, index], spelling or Spelling())
            for index, name in enumerate(names)
        ]
        return cls(columns, np.arange(len(frame)))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return list(self.columns)

    def take(self, rows: Any) -> "Table":
        """Pick rows. No cell is parsed again.

        Args:
            rows: Indices, a slice or a mask.

        Returns:
            A table of those rows.
        """
        return Table(list(self.columns.values()), self.rows[rows], self.notes)

    def without(self, names: Iterable[str]) -> "Table":
        """Drop columns.

        Args:
            names: The columns' names.

        Returns:
            A table of the others.
        """
        dropped = {self[name].name for name in names}
        kept = [column for name, column in self.columns.items() if name not in dropped]
        return Table(kept, self.rows, self.notes)

    def profile(self, name: str) -> Profile:
        """What a column holds, as every command understands it.

        Args:
            name: The column's name.

        Returns:
            Its kind, unit and precision, and whether it identifies rows.
        """
        if name not in self._profiles:
            self._profiles[name] = profile_of(self[name], self.rows, self.columns.values())
        return self._profiles[name]

    def read_as(self, profiles: Mapping[str, Profile]) -> "Table":
        """Read some columns as an earlier table or a user had them.

        Args:
            profiles: A profile for each, by name. Those that the table lacks are passed over.

        Returns:
            A table of the same cells.
        """
        columns = dict(self.columns)
        for name, profile in profiles.items():
            if (column := self.find(name)) and column.known != profile:
                columns[column.name] = column.read_as(profile)
        return Table(list(columns.values()), self.rows, self.notes)

    def check_units(self) -> None:
        """Refuse a number in another unit than that of the profile which its column is read by."""
        for column in self.columns.values():
            if column.known and column.kind == "number":
                wrong = np.isnan(column.numbers) & ~np.isnan(column.numerals.values)
                self._refuse(column, wrong[self.rows], "a number")

    def find(self, name: str) -> Column | None:
        """Look for a column.

        Args:
            name: Its name, or one that differs only in letter case or spacing.

        Returns:
            The column, or None unless just one fits.
        """
        if name in self.columns:
            return self.columns[name]
        forms: list[Callable[[str], str]] = [tidy, lambda x: fold(tidy(x)), _letters]
        for form in forms:
            alike = [column for own, column in self.columns.items() if form(own) == form(name)]
            if len(alike) == 1:
                return alike[0]
        return None

    def __getitem__(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            raise InputError(self.lacks(name))
        return column

    def lacks(self, name: str) -> str:
        """Word the error for a column that is not there.

        Args:
            name: The name that was asked for.

        Returns:
            A message that lists the table's own.
        """
        listed = ", ".join(map(repr, self.names[:_LISTED_NAMES]))
        more = " and more" if len(self.columns) > _LISTED_NAMES else ""
        return f"The table has no column {name!r}. It has {listed}{more}."

    def numbers(self, name: str) -> Array:
        """A column as numbers. Any other cell is an error.

        Args:
            name: The column's name.

        Returns:
            [rows], with NaN for a blank.
        """
        return self._checked(self[name], self[name].numbers, "a number")

    def days(self, name: str) -> Array:
        """A column as dates. Any other cell is an error.

        Args:
            name: The column's name.

        Returns:
            [rows] days since 1899-12-30, with NaN for a blank.
        """
        return self._checked(self[name], self[name].days, "a date")

    def labels(self, name: str) -> NDArray[np.object_]:
        """A column as text.

        Args:
            name: The column's name.

        Returns:
            [rows] strings, which are empty for a blank.
        """
        labels = self[name].labels[self.rows]
        self._refuse(self[name], labels == UNCOMPUTED, "a label")
        return labels

    def values(self, name: str) -> NDArray[Any]:
        """A column as whatever it holds.

        Args:
            name: The column's name.

        Returns:
            [rows], as from `numbers`, `days` or `labels`.
        """
        return {"number": self.numbers, "date": self.days}.get(self[name].kind, self.labels)(name)

    def blanks(self, name: str) -> Mask:
        """Where a column has no value.

        Args:
            name: The column's name.

        Returns:
            A [rows] mask.
        """
        if self[name].kind in ("number", "date"):
            return self[name].lacking[self.rows]
        return self.labels(name) == ""

    def indices(self, name: str, labels: list[str]) -> NDArray[np.intp]:
        """A column as categories. An exact match comes before a loose one.

        Args:
            name: The column's name.
            labels: The categories.

        Returns:
            [rows] indices among `labels`, with -1 for any other cell.
        """
        column = self[name]
        if UNCOMPUTED in column.distinct_labels[1]:
            self.labels(name)
        return column.indices_among(labels)[self.rows]

    def written(self) -> pd.DataFrame:
        """Every cell as the text that it was."""
        cells = {name: c.text[self.rows].astype(object) for name, c in self.columns.items()}
        return pd.DataFrame(cells, dtype=object)

    def _checked(self, column: Column, values: Array, wanted: str) -> Array:
        values = values[self.rows]
        self._refuse(column, np.isnan(values) & ~column.lacking[self.rows], wanted)
        return values

    def _refuse(self, column: Column, wrong: Mask, wanted: str) -> None:
        if not wrong.any():
            return
        more = f" That column has {wrong.sum():,} such cells." * bool(wrong.sum() > 1)
        raise InputError(column.complaint(int(self.rows[wrong.argmax()]), wanted) + more)


def unique_names(names: list[str]) -> list[str]:
    """A repeated name gets a count: price, price (2)."""
    taken: dict[str, None] = {}
    for name in names:
        count, unique = 1, name
        while unique in taken or (count > 1 and unique in names):
            count += 1
            unique = f"{name} ({count})"
        taken[unique] = None
    return list(taken)


def typed_cells(values: Iterable[Any]) -> tuple[NDArray[Any], Array]:
    """Python values as a Column's `text` and `stored`."""
    texts, stored = [], []
    for value in values:
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        stored.append(value if is_number else np.nan)
        texts.append(number_text(value) if isinstance(value, float) else _text(value))
    return np.array(texts, TEXT), np.array(stored, np.float64)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _letters(name: str) -> str:
    return re.sub(r"[\s_\-.]", "", fold(name))


def _frame_column(name: str, cells: pd.Series, spelling: Spelling) -> Column:
    def where(row: int) -> str:
        return f"Row {cells.index[row]} of {name!r}"

    if cells.dtype.kind in "iuf":
        stored = cells.to_numpy(np.float64, na_value=np.nan)
        if cells.dtype.kind == "f" or not (np.abs(stored) > 2**53).any():
            return Column(name, where, spelling, stored=stored)
    if cells.dtype.kind == "M":  # many series share their dates, and writing one out is slow
        indices, distinct = pd.factorize(cells, use_na_sentinel=False)
        text, stored = typed_cells(distinct)
        return Column(name, where, spelling, text[indices], stored[indices])
    values = cells.astype(object).tolist()
    if set(map(type, values)) == {str}:
        return Column(name, where, spelling, np.array(values, TEXT), np.full(len(values), np.nan))
    return Column(name, where, spelling, *typed_cells(values))
