"""A file's cells, sheet by sheet, before anything is known about tables."""

import csv
import io
import itertools
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree
from xml.parsers import expat

import charset_normalizer
import numpy as np
import python_calamine

from rspn.errors import InputError
from rspn.tables.cell_names import MAX_COLUMNS
from rspn.tables.columns.column import TEXT
from rspn.tables.formats.archive import Archive
from rspn.tables.formats.grid import MAX_CELLS, Cells, Patch, Sheet, Tab
from rspn.tables.formats.ods import ods_tabs
from rspn.tables.formats.xls import xls_tabs
from rspn.tables.formats.xlsb import BOOK, xlsb_tabs
from rspn.tables.formats.xlsx import Xlsx

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
WORKBOOK_MARKS = (b"PK\x03\x04", _COMPOUND_FILE)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ElementTree.ParseError),
    *(expat.ExpatError, python_calamine.CalamineError, struct.error),
    *(ValueError, LookupError, OverflowError, OSError),
)
_SEPARATORS = "\t;|, "
_CHUNK_CELLS = 500_000

Read = TypeVar("Read")


def tabs_of(path: Path) -> list[Tab]:
    """A workbook's sheets, or one without a name for a text file. The content decides which."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not data.startswith(WORKBOOK_MARKS):
        sheet = _text_sheet(path, data)
        return [Tab("", True, lambda: sheet)]
    tabs = _checked(path, partial(_workbook_tabs, path, data))
    return [tab._replace(read=partial(_checked, path, tab.read)) for tab in tabs]


def chosen(path: Path, tabs: list[Tab], name: str | None) -> list[Tab]:
    """The sheet called `name`, or every visible one."""
    if name is None:
        return [tab for tab in tabs if tab.visible]
    names = [tab.name for tab in tabs]
    if names == [""]:
        raise InputError(f"{path} is a text file, so it has no sheet {name!r}.")
    if not (named := [tab for tab in tabs if tab.name.casefold() == name.casefold()]):
        raise InputError(f"{path} has no sheet {name!r}. It has {names}.")
    return named


def _workbook_tabs(path: Path, data: bytes) -> list[Tab]:
    if data.startswith(_COMPOUND_FILE):
        return xls_tabs(data)
    archive = Archive(data, str(path))
    if BOOK in archive:
        return xlsb_tabs(data, archive)
    return ods_tabs(archive) if "content.xml" in archive else Xlsx(archive).tabs()


def _checked(path: Path, read: Callable[[], Read]) -> Read:
    try:
        return read()
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"something is missing ({error})" if isinstance(error, LookupError) else error
        raise InputError(f"Cannot read {path} as a workbook: {cause}.") from error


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
    if head and find_separator(bare := [head[0].removeprefix("# "), *head[1:]]) == " ":
        head = bare  # NumPy writes a header so, and the mark would count as a field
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
    patch = Patch(np.arange(len(text)), np.arange(width), Cells.of_text(text))
    return Sheet("", [patch], separator=separator)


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
    if best == "," and agreement(";") > agreement(",") / 2 and _has_decimal_commas(lines):
        return ";"
    if best == " " and agreement(","):
        return ","
    return best if agreement(best) else ","


def _has_decimal_commas(lines: list[str]) -> bool:
    """Whether the lines with semicolons have commas only within numbers, and some have none."""
    split = [line for line in lines if ";" in line]
    parting = any(re.search(r"(?<!\d),|,(?!\d)", line) for line in split)
    return not parting and any("," not in line for line in split)
