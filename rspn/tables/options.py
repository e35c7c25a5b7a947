"""How to read a table: the options that every command shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from rspn.errors import InputError
from rspn.tables.columns.column import Spelling
from rspn.tables.columns.profile import Profile
from rspn.tables.columns.table import Table

Names = str | Iterable[str]
_COLUMN_OPTIONS = ("ignore", "category", "number")


@dataclass(frozen=True)
class ReadOptions:
    """Each field is an option of the commands, and a keyword of the calls that read a table.

    Attributes:
        sheet: The sheet of a workbook.
        range: The cells of the table, such as `A3:G204`.
        table: The table or view of a database.
        ignore: Columns to leave out.
        category: Columns to read as categories, whatever their cells suggest.
        number: Columns to read as numbers, likewise.
        decimal: `.` or `,`, where the cells leave the decimal mark open.
        dates: `dmy` or `mdy`, where they leave the order of day and month open.
    """

    sheet: str | None = None
    range: str | None = None
    table: str | None = None
    ignore: Names = ()
    category: Names = ()
    number: Names = ()
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        for option in _COLUMN_OPTIONS:
            object.__setattr__(self, option, tuple(listed(getattr(self, option))))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', got {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"--dates must be dmy or mdy, got {self.dates!r}.")

    @classmethod
    def among(cls, keywords: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Pick the options out of a call's keywords.

        Args:
            keywords: Any keywords.

        Returns:
            The options, and the other keywords.
        """
        own = {field.name for field in fields(cls)}
        others = {name: value for name, value in keywords.items() if name not in own}
        return cls(**{name: keywords[name] for name in own & keywords.keys()}), others

    @property
    def keywords(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    @property
    def spelling(self) -> Spelling:
        """`decimal` and `dates` as one value."""
        return Spelling(self.decimal, self.dates)

    @property
    def columns(self) -> list[str]:
        """Every column that the options name."""
        return [*self.ignore, *self.category, *self.number]

    def only(self, columns: Sequence[str]) -> Self:
        """Narrow the options to a source that lacks some of the columns that they name.

        Args:
            columns: Those that it has.

        Returns:
            The same options, without the others.
        """
        named: Any = {o: [n for n in getattr(self, o) if n in columns] for o in _COLUMN_OPTIONS}
        return replace(self, **named)

    def applied(self, table: Table, strict: bool = True) -> Table:
        """Apply `ignore`, `category` and `number`.

        Args:
            table: A table as it was read.
            strict: Refuse a table that lacks a column that is named.

        Returns:
            The table as the options have it.
        """
        if strict:
            self.check_names([table])
        categories, numbers = (
            {column.name for column in map(table.find, names) if column}
            for names in (self.category, self.number)
        )
        if both := categories & numbers:
            raise InputError(f"{min(both)!r} has both --category and --number. Give one of them.")
        kinds = dict.fromkeys(categories, "text") | dict.fromkeys(numbers, "number")
        profiles = {name: Profile(kind, overruled=True) for name, kind in kinds.items()}
        return table.read_as(profiles).without(filter(table.find, self.ignore))

    def check_names(self, tables: Sequence[Table]) -> None:
        """Refuse a column that none of a source's tables has.

        Args:
            tables: All the source's tables.
        """
        for name in self.columns:
            if tables and not any(table.find(name) for table in tables):
                raise InputError(max(tables, key=len).lacks(name))


def listed(names: Any) -> list[str]:
    """One name, several or none, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in (names if several else [names])]
