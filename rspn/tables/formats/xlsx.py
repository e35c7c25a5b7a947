"""An xlsx workbook's sheets, styles and defined tables."""

import re
from functools import cache, cached_property, partial
from xml.etree import ElementTree

import numpy as np

from rspn.tables.cell_names import MAX_COLUMNS, Area
from rspn.tables.formats.archive import Archive
from rspn.tables.formats.formulas import Formulas
from rspn.tables.formats.formulas.xlsx import formulas_in, names_of
from rspn.tables.formats.grid import Format, Sheet, Tab, patches_of
from rspn.tables.formats.xlsx_cells import (
    Shared,
    Style,
    attributes,
    cells_in,
    has_results,
    plain_xml,
    texts_in,
    with_references,
)

_TRUE = ("1", "true")
_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59), *range(71, 82)}
_BUILT_IN_DURATIONS = {46, 79}
_NO_NUMBER_FORMAT = {-1, 0, 49}
"""Not built in, General, and text."""
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hmsชนท]+\])[^\]]*\]|general')
_LOCAL_DATE = re.compile(r"[^#0?@]*(?:[วดปชนท]|bb|aaa|ge)[^#0?@]*(?:\.0+)?")
"""Thai letters, a Buddhist year, a Japanese weekday or era, and no digit but a second's."""


class Xlsx:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.main = next(self.archive.linked("", "officeDocument"), "xl/workbook.xml")
        self.book = archive.tree(self.main)
        self._parts: dict[str, str] = {}

    def tabs(self) -> list[Tab]:
        parts, tabs = self.archive.links(self.main, "worksheet"), []
        for entry in self.book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in entry.items() if key.endswith("}id")), "")
            if link in parts:  # a chart sheet is not
                name, visible = entry.attrib["name"], entry.get("state", "visible") == "visible"
                self._parts[name] = parts[link]
                tabs.append(Tab(name, visible, partial(self._sheet, name, parts[link])))
        return tabs

    def _sheet(self, name: str, part: str) -> Sheet:
        xml = plain_xml(self.archive.read(part))
        start, end = xml.find(b"<sheetData"), xml.rfind(b"sheetData")
        if start < 0 or b"</worksheet" not in xml[end:]:
            raise ValueError(f"the sheet {name!r} is cut off")
        sheet = Sheet(name, patches_of(*cells_in(xml, self._shared)))
        merges = (attributes(tag)["ref"] for tag in re.findall(rb"<mergeCell\s[^<>]*", xml[end:]))
        sheet.merged = [Area.parse(cells) for cells in merges if ":" in cells]
        tables = (
            self.archive.tree(table).attrib["ref"] for table in self.archive.linked(part, "table")
        )
        sheet.tables = [Area.parse(cells) for cells in tables if ":" in cells]
        hidden = np.zeros(MAX_COLUMNS, bool)
        for column in map(attributes, re.findall(rb"<col\s[^<>]*", xml[:start])):
            if column.get("hidden") in _TRUE or column.get("width") == "0":
                hidden[int(column["min"]) - 1 : int(column["max"])] = True
        sheet.hidden_columns = np.flatnonzero(hidden)
        if xml.find(b"<f", start, end) >= 0 or any(self.archive.linked(part, "pivotTable")):
            sheet.read_formulas = partial(self._formulas, name, part)
        return sheet

    def _formulas(self, name: str, part: str) -> Formulas:
        xml = with_references(plain_xml(self.archive.read(part)))
        pivots = map(self.archive.tree, self.archive.linked(part, "pivotTable"))
        return formulas_in(xml, names_of(self.book, name, self._tables), pivots)

    @cached_property
    def _tables(self) -> list[tuple[str, ElementTree.Element]]:
        return [
            (name, self.archive.tree(table))
            for name, part in self._parts.items()
            for table in self.archive.linked(part, "table")
        ]

    def _is_set(self, element: str, attribute: str) -> bool:
        return any(x.get(attribute) in _TRUE for x in self.book.iterfind(f"{{*}}{element}"))

    def _lacks_results(self) -> bool:
        """Some writers store 0 for every formula, and ask for a recalculation on opening."""
        parts = map(self.archive.read, self.archive.linked(self.main, "worksheet"))
        sheets = map(plain_xml, parts)
        return self._is_set("calcPr", "fullCalcOnLoad") and not any(map(has_results, sheets))

    @cached_property
    def _shared(self) -> Shared:
        strings = map(self.archive.read, self.archive.linked(self.main, "sharedStrings"))
        styles = map(self.archive.tree, self.archive.linked(self.main, "styles"))
        return Shared(
            texts_in(plain_xml(next(strings, b"<sst/>"))),
            _styles(next(styles, ElementTree.Element("none"))),
            from_1904=self._is_set("workbookPr", "date1904"),
            lacks_results=cache(self._lacks_results),
            check_size=self.archive.check_size,
        )


def _styles(sheet: ElementTree.Element) -> list[Style]:
    """In the order that a cell's `s` attribute counts them."""

    def flags(group: str, attribute: str, off: str, **paths: str) -> dict[str, int]:
        def has(entry: ElementTree.Element, path: str) -> bool:
            # <b/> means bold, but <top/> means no line.
            said = (x.get(attribute, "1" if off == "0" else off) for x in entry.iterfind(path))
            return any(value not in (off, "false") for value in said)

        return {
            str(place): sum(Format[flag] for flag, path in paths.items() if has(entry, path))
            for place, entry in enumerate(sheet.iterfind(f"{{*}}{group}/*"))
        }

    looks = {
        "fontId": flags("fonts", "val", "0", BOLD="{*}b", ITALIC="{*}i"),
        "fillId": flags("fills", "patternType", "none", SHADED="{*}patternFill"),
        "borderId": flags("borders", "style", "none", LINE_ABOVE="{*}top", LINE_BELOW="{*}bottom"),
    }
    codes = {x.get("numFmtId"): x.get("formatCode") for x in sheet.iterfind("{*}numFmts/*")}
    styles = []
    for entry in sheet.iterfind("{*}cellXfs/{*}xf"):
        number = entry.get("numFmtId", "0")
        code = _LITERAL.sub("", (codes.get(number) or "").lower()).partition(";")[0]
        built_in = -1 if number in codes else int(number)
        duration = "[" in code or built_in in _BUILT_IN_DURATIONS
        lettered = re.search("[dmyhs]", code) or _LOCAL_DATE.fullmatch(code)
        dated = lettered or built_in in _BUILT_IN_DATES
        look = sum(known.get(entry.get(key, "0"), 0) for key, known in looks.items())
        numbered = re.search("[0#?]", code) or built_in not in _NO_NUMBER_FORMAT
        look |= Format.NUMBER.value if numbered and not (dated or duration) else 0
        styles.append(Style(look, "duration" if duration else "date" if dated else "n"))
    return styles
