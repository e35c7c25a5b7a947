"""The saved description of a table model: what its network reads and what it answers."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rspn.errors import InputError
from rspn.tables.columns.cells import Array
from rspn.tables.columns.encodings import (
    Amount,
    Date,
    Input,
    Target,
    encoding_from_json,
    encoding_to_json,
)
from rspn.tables.columns.profile import FORMAT_1_DATES, Profile
from rspn.tables.columns.table import Table
from rspn.tables.options import ReadOptions
from rspn.tables.reader import read_table
from rspn.tables.time import Clock
from rspn.tables.time.across import period_headers, unpivoted
from rspn.tables.time.days import as_dates
from rspn.tables.time.tidying import dates_among, replaced, tidied

INPUT, OUTPUT = "x", "y"
"""The names of the network's one input vector and one output vector."""


@dataclass
class Schema:
    """A run keeps this as its `encodings`.

    At each row, the network's input is the encodings of `inputs`, joined in order. Its output is
    one block for each of `targets`, in order. `job` says how rows relate:


    - "rows": each row is a case of its own, and the network has no state.
    - "sequences": rows with the same value in the column `key` are one sequence. The network starts
      afresh at its first row, and the output at its last row is the answer for all its rows.
    - "forecast": each row is one step of `clock`, as `rspn.tables.time` lays a history out.
      With a `key`, each of its values is a series, and the network starts afresh there. `inputs`
      includes the targets' own columns. After them, the input has the encodings of `known` at the
      next row, then at the row after it, and so on for `horizon` rows. The output has the targets'
      blocks for one step ahead, then for two, up to `horizon`. The forecast is the output at the
      last row where a target is filled.

    Attributes:
        job: `rows`, `sequences` or `forecast`.
        inputs: The encoding of each column that is read.
        targets: The encoding of each column that is predicted.
        key: The column that names a sequence or a series.
        clock: A forecast's steps of time.
        horizon: How many steps it looks ahead.
        known: The encodings of the drivers whose future is known.
        order: The column that a sequence's rows are sorted by. Without it, they are read as they
            stand.
        spelling: How the training file wrote decimals, which settles files that do not show it.
        file_order: `columns` as the training file had them. `inputs` is in no order that a user
            knows.
        order_is_date: Whether `order` holds dates.
        intervals: False once the weights were trained in a workbook, which calibrates no interval.
        profiles: What each column held in training, by which a later table's is read.
    """

    job: str
    inputs: list[Input]
    targets: list[Target]
    key: str | None = None
    clock: Clock | None = None
    horizon: int = 1
    known: list[Input] = field(default_factory=list)
    order: str | None = None
    spelling: dict[str, str] = field(default_factory=dict)
    file_order: list[str] = field(default_factory=list)
    order_is_date: bool = False
    intervals: bool = True
    profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The columns that a table to predict needs, each once."""
        leading = [self.key, self.order, self.clock and self.clock.name]
        names = [
            *self.file_order,
            *leading,
            *(column.name for column in [*self.inputs, *self.known]),
        ]
        computed = self.clock and self.clock.holiday
        return list(dict.fromkeys(name for name in names if name and name != computed))

    @property
    def width(self) -> int:
        """The size of the network's input."""
        return sum(c.width for c in self.inputs) + self.horizon * sum(c.width for c in self.known)

    def decode(self, outputs: Array) -> dict[str, Any]:
        """Turn the network's outputs into answers.

        Args:
            outputs: [rows, blocks], with one block for each target.

        Returns:
            The answer columns by name: all the predictions, then the rest.
        """
        columns: dict[str, Any] = dict.fromkeys(target.columns[0] for target in self.targets)
        edges = np.cumsum([target.width for target in self.targets])[:-1]
        for target, block in zip(self.targets, np.split(outputs, edges, 1), strict=True):
            columns |= target.decode(block)
        return {name: values for name, values in columns.items() if self.gives(name)}

    def gives(self, answer: str) -> bool:
        """Check for an answer column.

        Args:
            answer: One of the targets' `columns`.

        Returns:
            Whether `decode` gives it.
        """
        ends = (t.columns[1:] for t in self.targets if isinstance(t, Amount))
        return self.intervals or not any(answer in pair for pair in ends)

    def read(self, source: Any, **reading: Any) -> Table:
        """Read a table to run the model on.

        Args:
            source: A DataFrame, a path or a database's URL.
            **reading: The fields of `rspn.tables.ReadOptions`, such as `sheet` and `ignore`.

        Returns:
            The table, typed as in training. A history comes in long form.
        """
        options = ReadOptions(**reading)
        keywords: dict[str, Any] = self.spelling | options.keywords
        table = read_table(source, wanted=self.columns, **keywords)
        for name, profile in self.profiles.items():
            known = (column := table.find(name)) and column.known
            if known and known.kind != profile.kind:
                learned = "category" if profile.kind == "text" else profile.kind
                raise InputError(
                    f"The run learned {name!r} as a {learned}. "
                    "To read it in another way, fit again with that option."
                )
        return self._in_long_form(table).read_as(self.profiles)

    def _in_long_form(self, table: Table) -> Table:
        """A history with a row for each value and one column of times, as at fitting."""
        if self.clock is None:
            return table
        time, target, notation = self.clock.name, self.targets[0].name, self.clock.notation
        if not table.find(target) and (headers := period_headers(table, target)):
            labels = [self.key, *(notation.templates if notation else ())]
            kept = [table[name].name for name in labels if name and name != time]
            table = unpivoted(table, headers, kept, time, target)
        targets = [target.name for target in self.targets]
        if not all(map(table.find, filter(None, [time, self.key, *targets]))):
            return table
        if notation:
            table = notation.joined(table)
        elif self.clock.unit != "number" and (days := dates_among(table[time], True)) is not None:
            table = replaced(table, as_dates(table[time], days))
        table = table.read_as(self.profiles)
        return tidied(table, time, self.key, targets, self.clock.combine)

    def to_json(self) -> dict[str, Any]:
        """The schema as plain data, which a run keeps as its `encodings`."""
        listed = {
            part: list(map(encoding_to_json, getattr(self, part)))
            for part in ("inputs", "targets", "known")
        }
        return asdict(self) | listed

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Restore a schema.

        Args:
            saved: A run's `encodings`.

        Returns:
            The schema that it was saved from.
        """
        try:
            parts = dict(saved)
            parts["clock"] = saved["clock"] and Clock.from_json(saved["clock"])
            for part in ("inputs", "targets", "known"):
                parts[part] = list(map(encoding_from_json, saved[part]))
            if "profiles" not in saved:
                return cls(**parts)._with_format_1_dates()
            parts["profiles"] = {name: Profile(**own) for name, own in saved["profiles"].items()}
            return cls(**parts)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The run's column encodings are damaged: {error!r}.") from error

    def _with_format_1_dates(self) -> Self:
        dated = [column.name for column in self.inputs if isinstance(column, Date)]
        dated += [self.order] if self.order and self.order_is_date else []
        dated += [self.clock.name] if self.clock and self.clock.unit != "number" else []
        return replace(self, profiles=dict.fromkeys(dated, FORMAT_1_DATES))


def encode(columns: list[Input], table: Table, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Turn a table into a network's input.

    Args:
        columns: Encodings, such as a schema's `inputs`.
        table: What `Schema.read` gives.
        dtype: The type of the numbers.

    Returns:
        [rows, their total width], side by side.
    """
    joined = np.empty((len(table), sum(column.width for column in columns)), dtype)
    start = 0
    for column in columns:
        joined[:, start : start + column.width] = column.encode(table)
        start += column.width
    return joined
