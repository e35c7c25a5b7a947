"""A file's cells, sheet by sheet, before anything is known about tables."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import python_calamine
from numpy.typing import NDArray

from rspn.errors import InputError
from rspn.tables.column import TEXT, Array
from rspn.tables.ods import Merge, merged_down
from rspn.tables.table import typed_cells
from rspn.tables.xlsx import MAX_CELLS, hidden_faults

MAX_COLUMNS = 16_384
WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;|, "
_CHUNK_CELLS = 500_000


@dataclass
class Sheet:
    """[rows, columns] of cells from A1 on, in the two forms that a Column keeps."""

    name: str
    """Empty for a text file."""
    text: NDArray[Any]
    stored: Array | None = None
    merged: list[Merge] = field(default_factory=list)
    separator: str | None = None


def read_sheets(path: Path, name: str | None = None) -> Iterator[Sheet]:
    """The sheet called `name`, or every visible one. The content decides the format."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if data.startswith(WORKBOOK_MARKS):
        yield from _workbook_sheets(path, data, name)
    elif name is not None:
        raise InputError(f"{path} is a text file, so it has no sheet {name!r}.")
    else:
        sheet = _text_sheet(path, data)
        del data
        yield sheet


def _workbook_sheets(path: Path, data: bytes, wanted: str | None) -> Iterator[Sheet]:
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = python_calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if wanted is not None:
            names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
            if not names:
                raise InputError(f"{path} has no sheet {wanted!r}. It has {book.sheet_names}.")
        is_ods = b"opendocument" in data[:200]
        for name in names:
            faults = hidden_faults(data, name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            rows = sheet.to_python(skip_empty_area=False)
            shape = (len(rows), len(rows[0]) if rows else 0)
            text, stored = (a.reshape(shape) for a in typed_cells(itertools.chain(*rows)))
            for (row, column), fault in faults.items():
                if row < shape[0] and column < shape[1]:
                    text[row, column], stored[row, column] = fault, np.nan
            merged = merged_down(data, name) if is_ods else sheet.merged_cell_ranges
            yield Sheet(name, text, stored, merged or [])
    except python_calamine.CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from error


def find_encoding(data: bytes, source: object) -> str:
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise InputError(
            f"{source} is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252."
        )
    return decoded.encoding


def _text_sheet(path: Path, data: bytes) -> Sheet:
    lines = io.TextIOWrapper(io.BytesIO(data), find_encoding(data, path), newline="")
    head = [line.removeprefix("\ufeff") for line in itertools.islice(lines, 200)]
    separator = find_separator(head)
    reader = csv.reader(
        itertools.chain(head, lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    chunks, width, count = [], 1, 0
    try:
        while rows := list(itertools.islice(reader, _CHUNK_CELLS // max(width, 50))):
            width, count = max(width, *map(len, rows)), count + len(rows)
            if width > MAX_COLUMNS or width * count > MAX_CELLS:
                raise InputError(f"{path} has over {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")
            chunks.append(np.array([row + [""] * (width - len(row)) for row in rows], TEXT))
    except csv.Error as error:
        raise InputError(
            f"Line {reader.line_num} of {path} cannot be read ({error}). "
            "Look for a stray quotation mark there or above."
        ) from error
    text = np.empty((width, count), TEXT).T  # each column lies together
    while chunks:
        chunk = chunks.pop()
        text[count - len(chunk) : count, : chunk.shape[1]] = chunk
        count -= len(chunk)
    return Sheet("", text, separator=separator)


def find_separator(lines: list[str]) -> str:
    """The one that splits the most lines into the same number of fields."""
    lines = [line[:100_000] for line in lines if line.strip()]

    def agreement(separator: str) -> int:
        try:
            widths = [len(r) for r in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        except csv.Error:
            return 0
        if separator == " " and len(set(widths)) > 1:
            return 0
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    if best == " " and agreement(","):
        return ","
    return best if agreement(best) else ","
