"""From the bytes of a CSV stream, as they come, to tables of rows."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from databots.watching.form import Form, find_form, form_like
from databots.watching.records import Record, split_records
from rspn.errors import InputError
from rspn.tables import Table
from rspn.tables.columns.column import TEXT, Column, Spelling
from rspn.tables.formats.sheets import WORKBOOK_MARKS, find_encoding
from rspn.tables.layout.extras import TOTAL_LABEL

log = logging.getLogger("databots")

HEAD_LINES = 40
"""The encoding, the separator and the header are found from this many filled lines."""
_LONGEST_HEAD = 1 << 22
_LINE = re.compile(rb"[^\r\n\0][^\r\n]*[\r\n]")


class Rows(NamedTuple):
    table: Table
    numbers: list[int] | None


class BadRow(NamedTuple):
    row: int
    reason: str
    text: str


Piece = Rows | BadRow


@dataclass
class CsvText:
    spelling: Spelling
    form: Form | None = None
    """Kept from one file to the next, which is likely to be written alike."""
    head: bytes | None = b""
    """The file's first bytes, until its form is known."""
    rest: str = ""
    row: int = 0
    _decoder: io.IncrementalNewlineDecoder = field(init=False)

    def push(self, data: bytes, final: bool = False) -> list[Piece]:
        """The rows that `data` completes. After `final`, the next bytes start a new file."""
        if self.head is not None:
            self.head += data
            if not self._find_form(self.head, final):
                self.head = b"" if final else self.head
                return []
            data, self.head, self.row = self.head, None, 0
        assert self.form
        text = self.rest + _cleaned(self._decoder.decode(data, final))
        records, self.rest = split_records(text, self.form.separator, final)
        if final:
            self.head = b""
            if not text.endswith("\n") and records and _is_cut_short(records[-1], self.form):
                log.info("Skipped the last line, which is unfinished.")
                records.pop()
        return list(self._pieces(records, self.form))

    def abandon(self) -> list[Piece]:
        """End a file that has been replaced. A line that was being written stays unread."""
        self.rest = self.rest[: self.rest.rfind("\n") + 1]
        return self.push(b"", final=True)

    @property
    def is_waiting(self) -> bool:
        return bool(self.head or self.rest)

    def snapshot(self) -> dict[str, Any]:
        held, flags = self._decoder.getstate() if self.head is None else (self.head, None)
        form = self.form and asdict(self.form)
        return {
            "form": form,
            "held": held.hex(),
            "flags": flags,
            "rest": self.rest,
            "row": self.row,
        }

    @classmethod
    def restored(cls, spelling: Spelling, saved: dict[str, Any]) -> Self:
        form, held = saved["form"] and Form(**saved["form"]), bytes.fromhex(saved["held"])
        text = cls(spelling, form, held, saved["rest"], saved["row"])
        if saved["flags"] is not None:
            text.head, text._decoder = None, _decoder(form.encoding)
            text._decoder.setstate((held, saved["flags"]))
        return text

    def _find_form(self, head: bytes, final: bool) -> bool:
        if head.startswith(WORKBOOK_MARKS):
            raise InputError("watch reads CSV text, and this is a workbook. Use databots scan.")
        ends = [line.end() for line in itertools.islice(_LINE.finditer(head), HEAD_LINES)]
        is_enough = final or len(ends) == HEAD_LINES or len(head) > _LONGEST_HEAD
        if not is_enough and not (self.form and ends):
            return False
        if ends and not (final and len(ends) < HEAD_LINES):
            head = head[: ends[-1]]
        if head.count(0) > len(head) / 4 and len(head) % 2:  # half of a UTF-16 line end
            head += b"\0"
        encoding = find_encoding(head, "The stream")
        encoding = "utf_8" if encoding == "ascii" else encoding
        text = _cleaned(_decoder(encoding).decode(head, True))
        form = self.form and form_like(self.form, text, encoding)
        if not form and is_enough:
            form = find_form(text, encoding)
        if not form and is_enough and len(ends) > 2:
            if not self.form:
                raise InputError(f"watch reads CSV text, and this is not: {text.strip()[:60]!r}.")
            form = replace(self.form, first_row=1)  # so that its lines alert as bad rows
        if form:
            self.form, self._decoder = form, _decoder(encoding)
        return bool(form)

    def _pieces(self, records: list[Record], form: Form) -> Iterator[Piece]:
        width = len(form.names)
        rows: list[list[str]] = []
        numbers: list[int] = []
        for self.row, cells in enumerate(records, self.row + 1):  # noqa: B020
            if self.row < form.first_row or cells == form.header or not "".join(cells).strip():
                continue
            if cells[0][:1].isalpha() and _is_total(cells, form):
                continue
            fits = isinstance(cells, list) and len(cells) >= form.fewest
            if fits and (len(cells) == width or not "".join(cells[width:]).strip()):
                rows.append(cells if len(cells) == width else [*cells, *[""] * width][:width])  # type: ignore[arg-type]
                numbers.append(self.row)
            elif not "".join(cells).startswith(("#", "```")):
                if rows:
                    yield self._table(rows, numbers, form)
                    rows, numbers = [], []
                yield _bad_row(self.row, cells, form)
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


def _decoder(encoding: str) -> io.IncrementalNewlineDecoder:
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)


def _cleaned(text: str) -> str:
    """A writer that goes on after its file was truncated leaves zeros before its rows."""
    return text.replace("\0", "").replace("\ufeff", "")


def _is_cut_short(record: Record, form: Form) -> bool:
    return isinstance(record, str) or len(record) < form.fewest or record[-1:] == [""]


def _is_total(record: Record, form: Form) -> bool:
    """Among other labels, "Total" may be one of them, unless its row lacks cells."""
    return (form.typed[0] or "" in record) and bool(TOTAL_LABEL.fullmatch(record[0].strip()))


def _bad_row(row: int, record: Record, form: Form) -> BadRow:
    if isinstance(record, str):
        return BadRow(row, "the row has a stray quotation mark, or is too long", record[:200])
    reason = f"the row should have {len(form.names)} cells, but has {len(record)}"
    return BadRow(row, reason, form.separator.join(record)[:200])
