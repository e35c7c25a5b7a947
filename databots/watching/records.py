"""Splitting CSV text into records while it is still being written."""

import csv
from collections.abc import Iterator

_MOST_LINES = 50
"""A quotation that stays open for longer is a stray mark."""
_LONGEST_LINE = 1 << 20

Record = list[str] | str
"""The cells of a record, or a line that cannot be split into cells."""


def split_records(text: str, separator: str, final: bool) -> tuple[list[Record], str]:
    """The finished records, and the text that must wait for more. Lines end in \\n."""
    *lines, rest = text.split("\n")
    if rest and (final or len(rest) > _LONGEST_LINE):
        lines, rest = [*lines, rest], ""
    records: list[Record] = []
    done = 0
    while done < len(lines):
        start = done
        reader = csv.reader(
            _from(lines, start), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                if start + reader.line_num - done > _MOST_LINES:
                    break
                records.append(cells)
                done = start + reader.line_num
            else:
                break
        except csv.Error as error:
            if "end of data" in str(error) and not final and len(lines) - done <= _MOST_LINES:
                break
        records.append(lines[done])
        done += 1
    return records, "\n".join([*lines[done:], rest])


def _from(lines: list[str], start: int) -> Iterator[str]:
    return (lines[place] + "\n" for place in range(start, len(lines)))
