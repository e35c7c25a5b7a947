"""The cells in an xlsx sheet's XML, as a list, so that a far one costs no more than a near one.

A regular expression cuts the XML into columns of fields, and NumPy does the rest.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.cell_names import cell_name, cell_place
from rspn.tables.columns.cells import TEXT, UNCOMPUTED, Array
from rspn.tables.columns.dates import duration_text, to_stamps
from rspn.tables.columns.table import typed_cells
from rspn.tables.formats.grid import Cells, Format, Places
from rspn.tables.formats.iso_times import iso_cell_text, iso_duration_text

# Possessive repeats would suit these, but Python 3.11.0 to 3.11.4 match them wrongly.
_CELL = re.compile(
    rb'<c r="([A-Z]{1,3})([1-9]\d{0,6})"([^<>]*)(?<!/)>\s*'
    rb"(?:<(f)[^<>]*(?:(?<=/)>|>[^<]*</f>)\s*)?"
    rb"(?:<(?:v|is)[^<>]*>([^<]*(?:<(?!/v>(?!\s*<is)|/is>|/?c[ >])[^<]*)*))?"
)
_RESULT = re.compile(rb'(?:</f>|<f\s[^<>]*/>)\s*<v>(?!0?</v>)|t="(?:b|e|s|str)"[^<>]*>\s*<f')
_UNPLACED_CELL = re.compile(rb'<c(?! r="[A-Z]+[1-9])[\s/>]')
_ROW_OR_CELL = re.compile(rb"<(row|c)((?:\s[^<>]*)?/?)>")
_ATTRIBUTE = re.compile(r"""\s([\w:]+)\s*=\s*["']([^"']*)""")
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_RUNS = re.compile(rb"\s*<\w")
_CHUNK_BYTES = 4_000_000
_LAST_DAY = 2_958_466


class Style(NamedTuple):
    flags: int = 0
    shows: str = "n"
    """What a number stands for: "n" for itself, "date" or "duration"."""


class Shared(NamedTuple):
    """What the sheets of a workbook have in common."""

    strings: list[str]
    styles: list[Style]
    from_1904: bool
    lacks_results: Callable[[], bool]
    """Whether the formulas' stored zeros only stand in for results."""
    check_size: Callable[[int], None]


def plain_xml(xml: bytes) -> bytes:
    """In UTF-8, without comments, and without a prefix on the names of its own elements."""
    if xml.startswith((b"\xff\xfe", b"\xfe\xff")):
        xml = xml.decode("utf-16").encode()
    if b"<!--" in xml:
        xml = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", xml)
    if prefix := re.search(rb"<([\w.-]+:)(?:worksheet|sst)\b", xml[:1000]):
        xml = xml.replace(b"<" + prefix[1], b"<").replace(b"</" + prefix[1], b"</")
    return xml


def attributes(tag: bytes) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(f" {tag.decode()}"))


def texts_in(xml: bytes) -> list[str]:
    """The text of each <si>: that of its <t> elements, but for phonetic guides."""
    texts: list[list[str]] = []
    path: list[str] = []

    def start(tag: str, _: Any) -> None:
        path.append(tag)
        if tag == "si":
            texts.append([])

    def text(piece: str) -> None:
        if path[-1] == "t" and "rPh" not in path:
            texts[-1].append(piece)

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: path.pop()
    parser.CharacterDataHandler = text
    parser.Parse(xml, True)
    return [_ESCAPES.sub(_unescaped, "".join(pieces)) for pieces in texts]


def has_results(xml: bytes) -> bool:
    """Whether any formula is stored with a value other than the number 0."""
    return bool(_RESULT.search(xml))


def cells_in(xml: bytes, shared: Shared) -> tuple[Places, Places, Cells]:
    """The row, the column and the content of each filled cell."""
    chunks = [_fields(chunk, shared.styles) for chunk in _chunks(with_references(xml))]
    rows, columns, kinds, flags, raw, stored = map(np.concatenate, zip(*chunks, strict=True))
    cells = Cells(np.empty(len(rows), TEXT), stored, flags)
    formulas = flags & Format.FORMULA.value > 0
    results = stored[formulas]
    placeholders = (results == 0).any() and not (abs(results) > 0).any() and shared.lacks_results()
    unknown = formulas & (placeholders | (np.isnan(stored) & (raw == b"") & (kinds != b"str")))
    for kind in set(kinds[kinds != b"n"].tolist()) | {b"n"}:
        places = np.flatnonzero((kinds == kind) & ~unknown)
        if kind in (b"s", b"b", b"date", b"duration"):
            readable = places[_is_readable(kind, stored[places])]
            cells.written[readable] = _stood_for(kind, stored[readable], shared)
            stored[readable] = np.nan
        places = places[raw[places] != b""]
        cells.written[places] = _spelled(kind, raw[places])
    cells.written[unknown], stored[unknown] = UNCOMPUTED, np.nan
    kept = slice(None) if cells.filled.all() else cells.filled
    return rows[kept], columns[kept], cells[kept]


def _unescaped(escapes: re.Match[str]) -> str:
    """Escapes such as _x000D_ are UTF-16 units. Half of a pair is no letter, so it stays."""
    units = bytes.fromhex(re.sub("[_x]", "", escapes[0]))
    text = units.decode("utf-16-be", "surrogatepass")
    return re.sub("[\ud800-\udfff]", lambda half: f"_x{ord(half[0]):04X}_", text)


def with_references(xml: bytes) -> bytes:
    """The format lets a row or a cell leave out its place, or give it after other attributes."""
    if not _UNPLACED_CELL.search(xml):
        return xml
    row = column = -1

    def rewritten(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        given = attributes(tag[2]).get("r")
        if tag[1] == b"row":
            row, column = int(given) - 1 if given else row + 1, -1
            return tag[0]
        row, column = cell_place(given.upper().replace("$", "")) if given else (row, column + 1)
        return b'<c r="%s"%s>' % (cell_name(row, column).encode(), tag[2])

    return _ROW_OR_CELL.sub(rewritten, xml)


def _chunks(xml: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(xml):
        end = xml.find(b"<c ", start + _CHUNK_BYTES)
        end = len(xml) if end < 0 else end
        yield xml[start:end]
        start = end


def _fields(xml: bytes, styles: list[Style]) -> tuple[NDArray[Any], ...]:
    """Each cell's row, column, kind and flags, and its value as bytes or else as a number."""
    pieces = np.array(_CELL.split(xml)[1:], object).reshape(-1, _CELL.groups + 1)
    letters, digits, tags, formulas, raw = pieces.T[:-1]
    rows = _each_once(digits, int, np.intp) - 1
    columns = _each_once(letters, lambda name: cell_place(f"{name.decode()}1")[1], np.intp)
    places, distinct = pd.factorize(tags)
    meanings = [_meaning(attributes(tag), styles) for tag in distinct]
    kinds = np.array([style.shows for style in meanings], "S10")[places]
    flags = np.array([style.flags for style in meanings], np.uint8)[places]
    flags[formulas.astype(bool)] |= Format.FORMULA.value
    given, stored = raw.astype(bool), np.full(len(raw), np.nan)
    numeric = given & ~np.isin(kinds, [b"str", b"inlineStr", b"e", b"d", b"d duration"])
    try:
        stored[numeric] = raw[numeric].astype(np.float64)
    except ValueError:
        stored[numeric] = pd.to_numeric([x.decode() for x in raw[numeric]], errors="coerce")
    return rows, columns, kinds, flags, np.where(given & np.isnan(stored), raw, b""), stored


def _each_once(fields: NDArray[Any], read: Callable[[bytes], int], dtype: type) -> NDArray[Any]:
    places, distinct = pd.factorize(fields)
    return np.array([*map(read, distinct)], dtype)[places]


def _meaning(tag: dict[str, str], styles: list[Style]) -> Style:
    place, kind = int(tag.get("s") or 0), tag.get("t", "n")
    style = styles[place] if 0 <= place < len(styles) else Style()
    if (kind, style.shows) == ("d", "duration"):
        kind = "d duration"
    return style if kind == "n" else style._replace(shows=kind)


def _is_readable(kind: bytes, numbers: Array) -> NDArray[np.bool_]:
    """A date that no calendar has stays a number."""
    numbers = np.abs(numbers) if kind == b"duration" else numbers
    return (numbers >= 0) & (numbers < (np.inf if kind == b"s" else _LAST_DAY))


def _stood_for(kind: bytes, numbers: Array, shared: Shared) -> NDArray[Any]:
    """The text that these numbers stand for."""
    places, distinct = pd.factorize(numbers)
    if kind == b"s":
        texts = [shared.strings[int(number)] for number in distinct]
        shared.check_size(int(np.array([*map(len, texts)], np.intp)[places].sum()))
    elif kind == b"b":
        texts = ["TRUE" if number else "FALSE" for number in distinct]
    elif kind == b"duration":
        texts = [*map(duration_text, distinct)]
    else:
        # Days before March 1900 are one off, since Excel takes that year for a leap year.
        days = distinct + (1462 if shared.from_1904 else distinct < 60)
        stamps = zip(to_stamps(days).tolist(), distinct < 1, strict=True)
        moments = (stamp.time() if no_day else stamp for stamp, no_day in stamps)
        texts = typed_cells(moments)[0].tolist()
    return np.array(texts, object)[places]


def _spelled(kind: bytes, raw: NDArray[Any]) -> NDArray[Any]:
    """The text of cells that hold it themselves."""
    places, distinct = pd.factorize(raw)
    texts = texts_in(b"<sst>%s</sst>" % b"".join(map(_string_item, distinct)))
    if kind == b"d":
        texts = [*map(iso_cell_text, texts)]
    elif kind == b"d duration":
        texts = [*map(iso_duration_text, texts)]
    elif kind == b"b":
        texts = [text.upper() for text in texts]
    return np.array(texts, object)[places]


def _string_item(value: bytes) -> bytes:
    """A cell's <is> holds runs of text, and its <v> bare text. Where it has both, <is> counts."""
    value = value.rpartition(b"<is>")[2]
    return (b"<si>%s</si>" if _RUNS.match(value) else b"<si><t>%s</t></si>") % value
