"""From the bytes of a CSV stream, as they come, to tables of rows."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from rspn.errors import InputError
from rspn.tables.columns.cells import TEXT
from rspn.tables.columns.column import Column, Spelling
from rspn.tables.columns.table import Table
from rspn.tables.formats.sheets import WORKBOOK_MARKS
from rspn.tables.formats.text import BrokenLine, Parser, Record, find_encoding, find_separator
from rspn.tables.layout.form import MOST_LINES, Form, find_form, form_like

HEAD_LINES = 40
"""The encoding, the separator and the header are found from this many filled lines."""
_LONGEST_HEAD = 1 << 22
_LINE = re.compile(rb"[^\r\n\0][^\r\n]*[\r\n]")


class Rows(NamedTuple):
    """`numbers` has each row's number as a spreadsheet shows it."""

    table: Table
    numbers: list[int] | None


class BadRow(NamedTuple):
    row: int
    reason: str
    text: str


Piece = Rows | BadRow


@dataclass
class CsvStream:
    """One file after another, pushed in pieces of any size."""

    spelling: Spelling
    form: Form | None = None
    """Kept from one file to the next, which is likely to be written alike."""
    head: bytes | None = b""
    """The file's first bytes, until its form is known."""
    row: int = 0
    was_cut_short: bool = False
    """Whether the last file to end had an unfinished last line, which was skipped."""
    _parser: Parser = field(default_factory=lambda: Parser("utf_8", ","))

    def push(self, data: bytes, final: bool = False) -> list[Piece]:
        """The rows that `data` completes. After `final`, the next bytes start a new file."""
        if self.head is not None:
            self.head += data
            started = self._start(self.head, final)
            if started is None:
                self.head = b"" if final else self.head
                return []
            data, self.head, self.row = started, None, 0
        assert self.form
        records = self._parser.push(data, final)
        if final:
            is_open = bool(records) and not self._parser.ends_line
            self.head, self.was_cut_short = b"", is_open and _is_cut_short(records[-1], self.form)
            del records[len(records) - self.was_cut_short :]
        return list(self._pieces(records, self.form))

    def abandon(self) -> list[Piece]:
        """End a file that has been replaced. A line that was being written stays unread."""
        rest = self._parser.rest
        self._parser.rest = rest[: max(map(rest.rfind, "\r\n")) + 1]
        return self.push(b"", final=True)

    @property
    def is_waiting(self) -> bool:
        return bool(self.head or self._parser.rest)

    def snapshot(self) -> dict[str, Any]:
        """JSON data, from which `restored` goes on."""
        held, flags = self._parser.decoder.getstate() if self.head is None else (self.head, None)
        return {
            "form": self.form and asdict(self.form),
            "held": held.hex(),
            "flags": flags,
            "rest": self._parser.rest,
            "row": self.row,
        }

    @classmethod
    def restored(cls, spelling: Spelling, saved: dict[str, Any]) -> Self:
        form, held = saved["form"] and Form(**saved["form"]), bytes.fromhex(saved["held"])
        if saved["flags"] is None:
            return cls(spelling, form, held, saved["row"])
        parser = Parser(form.encoding, form.separator, MOST_LINES)
        parser.rest = saved["rest"]
        parser.decoder.setstate((held, saved["flags"]))
        return cls(spelling, form, None, saved["row"], _parser=parser)

    def _start(self, data: bytes, final: bool) -> bytes | None:
        """Find the form of a file that begins so, and return what to parse. None to wait."""
        if data.startswith(WORKBOOK_MARKS):
            raise InputError("watch reads CSV text, and this is a workbook. Use databots scan.")
        ends = [line.end() for line in itertools.islice(_LINE.finditer(data), HEAD_LINES)]
        is_enough = final or len(ends) == HEAD_LINES or len(data) > _LONGEST_HEAD
        if not is_enough and not (self.form and ends):
            return None
        head = data[: ends[-1]] if ends and not (final and len(ends) < HEAD_LINES) else data
        if head.count(0) > len(head) / 4 and len(head) % 2:  # half of a UTF-16 line end
            head += b"\0"
        encoding = find_encoding(head, "The stream")
        encoding = "utf_8" if encoding == "ascii" else encoding
        separator, bare = find_separator(head, encoding)
        form = self.form and form_like(self.form, bare, encoding)
        if not form and is_enough:
            form = find_form(bare, encoding, separator)
        if not form and is_enough and len(ends) > 2:
            if not self.form:
                text = head.decode(encoding, "replace").strip()[:60]
                raise InputError(f"watch reads CSV text, and this is not: {text!r}.")
            form = replace(self.form, first_row=1)  # so that its lines alert as bad rows
        if not form:
            return None
        self.form, self._parser = form, Parser(encoding, form.separator, MOST_LINES)
        return data[len(head) - len(bare) :]

    def _pieces(self, records: list[Record], form: Form) -> Iterator[Piece]:
        width = len(form.names)
        rows: list[list[str]] = []
        numbers: list[int] = []
        for self.row, record in enumerate(records, self.row + 1):  # noqa: B020
            text = "".join(record) if isinstance(record, list) else record.text
            if self.row < form.first_row or record == form.header or not text.strip():
                continue
            if isinstance(record, list):
                if form.is_total(record):
                    continue
                if len(record) == width or _fits(record, form):
                    rows.append(
                        record if len(record) == width else [*record, *[""] * width][:width]
                    )
                    numbers.append(self.row)
                    continue
            if not text.startswith(("#", "```")):
                if rows:
                    yield self._table(rows, numbers, form)
                    rows, numbers = [], []
                yield _bad_row(self.row, record, form)
        if rows:
            yield self._table(rows, numbers, form)

    def _table(self, rows: list[list[str]], numbers: list[int], form: Form) -> Rows:
        usual = None if form.separator == ";" else "."
        spelling = Spelling(self.spelling.decimal, self.spelling.dates, usual)
        columns = [
            Column(name, str, spelling, np.array(cells, TEXT))
            for name, cells in zip(form.names, zip(*rows, strict=True), strict=True)
        ]
        return Rows(Table(columns, np.arange(len(rows))), numbers)


def _fits(cells: list[str], form: Form) -> bool:
    return len(cells) >= form.fewest and not "".join(cells[len(form.names) :]).strip()


def _is_cut_short(record: Record, form: Form) -> bool:
    return isinstance(record, BrokenLine) or len(record) < form.fewest or record[-1:] == [""]


def _bad_row(row: int, record: Record, form: Form) -> BadRow:
    if isinstance(record, BrokenLine):
        return BadRow(row, "the row has a stray quotation mark, or is too long", record.text[:200])
    reason = f"the row should have {len(form.names)} cells, but has {len(record)}"
    return BadRow(row, reason, form.separator.join(record)[:200])
