"""The one parser of CSV text, whether the file is whole or is still being written."""

import codecs
import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np

from rspn.errors import InputError
from rspn.tables.cell_names import MAX_COLUMNS
from rspn.tables.columns.cells import TEXT
from rspn.tables.formats.grid import MAX_CELLS, Cells, Patch, Sheet

_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 200
_LONGEST_LINE = 1 << 24
_CHUNK_BYTES = 1 << 18


class BrokenLine(NamedTuple):
    """A line that cannot be split into cells. The first line of a file is number 1."""

    number: int
    text: str
    cause: str


Record = list[str] | BrokenLine


class Parser:
    """Takes bytes that are cut anywhere, and gives each record once it is complete.

    A quotation that stays open for over `most_lines` lines is a stray mark. `rest` is the text
    that waits for more, and `decoder` holds any half of a letter.
    """

    def __init__(self, encoding: str, separator: str, most_lines: float = math.inf) -> None:
        letters = codecs.getincrementaldecoder(encoding)("replace")
        self.decoder = io.IncrementalNewlineDecoder(letters, translate=False)
        self.rest = ""
        self.ends_line = True
        """Whether the text so far ends with a line break."""
        self._separator, self._most_lines, self._lines_done = separator, most_lines, 0

    def push(self, data: bytes, final: bool = False) -> list[Record]:
        """The records that `data` completes, or if it is `final`, all that are left."""
        text = self.rest + _cleaned(self.decoder.decode(data, final))
        lines = io.StringIO(text, newline="").readlines()
        self.ends_line = text[-1:] in "\r\n"
        unfinished = "" if final or self.ends_line else lines.pop()
        records, done = self._split(lines, final)
        self._lines_done += done
        self.rest = "".join(lines[done:]) + unfinished
        if len(self.rest) > _LONGEST_LINE:
            records.append(BrokenLine(self._lines_done + 1, self.rest, "it is too long"))
            self.rest = ""
        return records

    def _split(self, lines: list[str], final: bool) -> tuple[list[Record], int]:
        """The records, and how many of the lines they take up."""
        with suppress(csv.Error):
            records: list[Record] = list(self._reader(iter(lines)))
            if len(lines) - len(records) < self._most_lines:
                return records, len(lines)
        records, done = [], 0
        while done < len(lines):
            start, reader = done, self._reader(map(lines.__getitem__, range(done, len(lines))))
            try:
                for cells in reader:
                    if start + reader.line_num - done > self._most_lines:
                        raise csv.Error("a quotation is not closed")
                    records.append(cells)
                    done = start + reader.line_num
            except csv.Error as error:
                may_close = not final and len(lines) - done <= self._most_lines
                if may_close and "end of data" in str(error):
                    break
                line = lines[done].rstrip("\r\n")
                records.append(BrokenLine(self._lines_done + done + 1, line, str(error)))
                done += 1
        return records, done

    def _reader(self, lines: Iterator[str]) -> Any:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)


def text_sheet(data: bytes, path: Path) -> Sheet:
    """A whole file. A line that cannot be split is an error."""
    encoding = find_encoding(data, path)
    separator, data = find_separator(data, encoding)
    parser, chunks, width, count = Parser(encoding, separator), [], 1, 0
    for start in range(0, len(data), _CHUNK_BYTES):
        end = start + _CHUNK_BYTES
        records = parser.push(data[start:end], final=end >= len(data))
        rows = [record for record in records if isinstance(record, list)]
        if len(rows) < len(records):
            line = next(record for record in records if isinstance(record, BrokenLine))
            raise InputError(
                f"Line {line.number} of {path} cannot be read ({line.cause}). "
                "Look for a stray quotation mark there."
            )
        width, count = max(width, max(map(len, rows), default=0)), count + len(rows)
        if width > MAX_COLUMNS or width * count > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")
        padded = [row if len(row) == width else row + [""] * (width - len(row)) for row in rows]
        chunks.append(np.array(padded, TEXT).reshape(-1, width))
    text = np.empty((width, count), TEXT).T  # each column lies together
    while chunks:
        chunk = chunks.pop()
        text[count - len(chunk) : count, : chunk.shape[1]] = chunk
        count -= len(chunk)
    patch = Patch(np.arange(len(text)), np.arange(width), Cells.of_text(text))
    return Sheet("", [patch], separator=separator)


def find_encoding(data: bytes, source: object) -> str:
    decoded = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise InputError(
            f"{source} is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252."
        )
    return decoded.encoding


def find_separator(data: bytes, encoding: str) -> tuple[str, bytes]:
    """The separator, and `data` without NumPy's mark before a header, which is no field."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding, "replace", newline="")
    lines = [*map(_cleaned, itertools.islice(text, _SAMPLE_LINES))]
    if data.startswith(b"# ") and _best_separator([lines[0][2:], *lines[1:]]) == " ":
        return " ", data[2:]
    return _best_separator(lines), data


def _cleaned(text: str) -> str:
    """Joined files keep their byte order marks, and a truncated one's writer leaves zeros."""
    return text.replace("\0", "").replace("\ufeff", "")


def _best_separator(lines: list[str]) -> str:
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
