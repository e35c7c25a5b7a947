"""An ods workbook's sheets. Repeated rows and cells are counted before they are written out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from rspn.tables.cell_names import MAX_COLUMNS, Area
from rspn.tables.columns.cells import TEXT
from rspn.tables.formats.archive import Archive
from rspn.tables.formats.formulas.ods import formulas_in
from rspn.tables.formats.grid import Cells, Format, Sheet, Tab, patches_of
from rspn.tables.formats.iso_times import iso_cell_text

_MAX_ROWS = 2**24
_BYTES_A_CELL = 50
"""What a repeated cell counts as towards the workbook's size, besides its text."""
_GENERAL = "N0"
"""What LibreOffice calls the number format General."""
_BREAKS = {"tab": "\t", "line-break": "\n"}
_LOOKS = {
    "fo:font-weight": Format.BOLD,
    "fo:font-style": Format.ITALIC,
    "fo:background-color": Format.SHADED,
    "fo:border-top": Format.LINE_ABOVE,
    "fo:border-bottom": Format.LINE_BELOW,
    "fo:border": Format.LINE_ABOVE | Format.LINE_BELOW,
}

Tag = dict[str, str]


@dataclass
class _Draft:
    sheet: Sheet
    visible: bool
    blocks: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    """The row, column, height, width and flags of each filled cell, with its repeats."""
    written: list[str] = field(default_factory=list)
    stored: list[float] = field(default_factory=list)
    hidden: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(MAX_COLUMNS, bool))
    column_styles: NDArray[np.object_] = field(default_factory=lambda: np.full(MAX_COLUMNS, None))
    """The style of each column's cells that name none."""
    formulas: list[tuple[Area, str]] = field(default_factory=list)
    computed: list[Area] = field(default_factory=list)
    """What array formulas and pivot tables fill."""

    def finished(self) -> Sheet:
        rows, columns, heights, widths, flags = np.array(self.blocks, np.intp).reshape(-1, 5).T
        if (rows + heights > _MAX_ROWS).any() or (columns + widths > MAX_COLUMNS).any():
            raise ValueError(f"the sheet {self.sheet.name!r} has cells beyond a sheet's edge")
        counts = heights * widths
        block = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(len(block)) - (np.cumsum(counts) - counts)[block]
        down, across = np.divmod(within, widths[block])
        cells = Cells(np.array(self.written, TEXT), np.array(self.stored), flags.astype(np.uint8))
        self.sheet.patches = patches_of(rows[block] + down, columns[block] + across, cells[block])
        self.sheet.hidden_columns = np.flatnonzero(self.hidden)
        return self.sheet


def ods_tabs(archive: Archive) -> list[Tab]:
    content, parser = _Content(archive), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = content.start, content.end
    parser.CharacterDataHandler, parser.buffer_text = content.add_text, True
    parser.Parse(archive.read("content.xml"), True)
    for draft in content.drafts:
        draft.sheet.read_formulas = partial(
            formulas_in, draft.formulas, draft.computed, content.names
        )
    return [Tab(d.sheet.name, d.visible, d.finished) for d in content.drafts]


class _Content:
    """Follows content.xml, tag by tag. It goes by the prefixes that the standard uses."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.size = archive, 0
        self.drafts: list[_Draft] = []
        self.styles: dict[str | None, Tag] = {}
        self.style: Tag = {}
        self.names: dict[str, str] = {}
        self.row = self.height = self.column = 0
        self.cell: Tag | None = None
        self.text: list[str] = []
        self.in_paragraph = False
        self.skipping = 0
        """How deep this is within a comment or a drawing, whose text is not the cell's."""

    def start(self, name: str, tag: Tag) -> None:
        if self.skipping or name.startswith(
            ("draw:", "office:annotation", "table:dde-links", "table:tracked")
        ):
            self.skipping += 1
        elif name in ("table:table-cell", "table:covered-table-cell"):
            self.cell, self.text = tag, []
        elif name == "text:p":
            self.text += ["\n"] * bool(self.text)
            self.in_paragraph = True
        elif name == "text:s":
            self.text.append(" " * min(100, int(tag.get("text:c", 1))))
        elif name.startswith("text:"):
            self.text.append(_BREAKS.get(name[5:], ""))
        elif name == "table:table-row":
            self.row, self.column = self.row + self.height, 0
            self.height = _count(tag, "rows-repeated")
        elif name == "table:table-column":
            first, self.column = self.column, self.column + _count(tag, "columns-repeated")
            shown = tag.get("table:visibility", "visible") == "visible"
            self.drafts[-1].hidden[first : self.column] = not shown
            style = tag.get("table:default-cell-style-name")
            self.drafts[-1].column_styles[first : self.column] = style
        elif name == "table:table":
            shown = self.styles.get(tag.get("table:style-name"), {}).get("table:display") != "false"
            self.drafts.append(_Draft(Sheet(tag["table:name"], []), shown))
            self.row = self.height = self.column = 0
        elif name == "table:database-range" and "Anonymous" not in tag.get(
            "table:name", "Anonymous"
        ):
            for draft, area in self._located(tag["table:target-range-address"]):
                draft.sheet.tables.append(area)
        elif name == "table:data-pilot-table":
            for draft, area in self._located(tag.get("table:target-range-address", "")):
                draft.computed.append(area)
        elif name == "table:named-range":
            self.names[tag["table:name"].casefold()] = tag["table:cell-range-address"]
        elif name == "style:style":
            self.style = self.styles[tag["style:name"]] = dict(tag)
        elif name.endswith("-properties"):
            self.style |= tag

    def add_text(self, piece: str) -> None:
        if self.in_paragraph and not self.skipping:
            self.text.append(piece)

    def end(self, name: str) -> None:
        if self.skipping:
            self.skipping -= 1
        elif name == "text:p":
            self.in_paragraph = False
        elif self.cell is not None and name.endswith("table-cell"):
            self._add_cell(self.cell, self.drafts[-1])
            self.cell = None

    def _add_cell(self, tag: Tag, draft: _Draft) -> None:
        row, column, width = self.row, self.column, _count(tag, "columns-repeated")
        self.column += width
        if "table:number-rows-spanned" in tag or "table:number-columns-spanned" in tag:
            spans = _count(tag, "rows-spanned"), _count(tag, "columns-spanned")
            if spans != (1, 1):
                draft.sheet.merged.append(Area(row, column, row + spans[0], column + spans[1]))
        if "table:formula" in tag:
            self._add_formula(tag, draft, Area(row, column, row + self.height, column + width))
        value = _value(tag, "".join(self.text))
        if value == "":
            return
        text, number = (value, np.nan) if isinstance(value, str) else ("", value)
        self.size += (self.height * width - 1) * (_BYTES_A_CELL + len(text))
        self.archive.check_size(self.size)
        flags = Format.FORMULA.value * ("table:formula" in tag)
        usual = draft.column_styles[min(column, MAX_COLUMNS - 1)]
        style = self.styles.get(tag.get("table:style-name", usual), {})
        if not text and style.get("style:data-style-name", _GENERAL) != _GENERAL:
            flags |= Format.NUMBER.value
        for key, setting in style.items():
            if key in _LOOKS and setting not in ("none", "normal", "transparent"):
                flags |= _LOOKS[key].value
        draft.blocks.append((row, column, self.height, width, flags))
        draft.written.append(text)
        draft.stored.append(number)

    def _add_formula(self, tag: Tag, draft: _Draft, area: Area) -> None:
        draft.formulas.append((area, tag["table:formula"]))
        if "table:number-matrix-rows-spanned" in tag:
            bottom = area.top + _count(tag, "matrix-rows-spanned")
            right = area.left + _count(tag, "matrix-columns-spanned")
            area = area._replace(bottom=bottom, right=right)
            draft.computed.append(area)
        self.size += ((area.bottom - area.top) * (area.right - area.left) - 1) * _BYTES_A_CELL
        self.archive.check_size(self.size)

    def _located(self, address: str) -> Iterator[tuple[_Draft, Area]]:
        if parts := re.fullmatch(r"\$?'?(.*?)'?\.([$\w]+):.*\.([$\w]+)", address):
            for draft in self.drafts:
                if draft.sheet.name == parts[1].replace("''", "'"):
                    yield draft, Area.parse(f"{parts[2]}:{parts[3]}")


def _count(tag: Tag, what: str) -> int:
    return max(1, int(tag.get(f"table:number-{what}", 1)))


def _value(tag: Tag, shown: str) -> str | float:
    kind = tag.get("office:value-type")
    if tag.get("calcext:value-type") == "error":
        return shown if shown.startswith("#") else "#VALUE!"
    if kind in ("float", "percentage", "currency"):
        return float(tag["office:value"])
    if kind == "date":
        return iso_cell_text(tag["office:date-value"])
    if kind == "boolean":
        return tag["office:boolean-value"].upper()
    if kind == "time":
        return iso_cell_text(tag["office:time-value"])
    return tag.get("office:string-value") or shown
