"""The formulas in an xlsx sheet's XML, and the names and tables that they refer to."""

import html
import re
from collections.abc import Iterable
from functools import cache
from xml.etree.ElementTree import Element

from rspn.tables.cell_names import Area, cell_place
from rspn.tables.formats.formulas.formula import Formula, Formulas, Names, Reference, computed_cells
from rspn.tables.formats.xlsx_cells import attributes

_FORMULA = re.compile(rb'<c r="([A-Z]{1,3}\d{1,7})"[^<>]*(?<!/)>\s*<f([^<>]*)(?:(?<=/)>|>([^<]*))')
_STRUCTURED = re.compile(r"([^\[\]]*)(?:\[(.*)\])?", re.DOTALL)
_SPECIFIER = re.compile(r"(?:'.|[^\[\]'])+(?=\])", re.DOTALL)
_FIXED = (True, True, True, True)


def formulas_in(xml: bytes, names: Names, pivots: Iterable[Element]) -> Formulas:
    """`xml` must give each cell's place. A shared formula's text is only in its first cell."""
    formulas: Formulas = {}
    shared: dict[str, Formula] = {}
    distinct: dict[Formula, Formula] = {}
    for pivot in pivots:
        for location in pivot.iterfind("{*}location"):
            formulas |= computed_cells(_area(location.attrib["ref"]))
    tags = cache(attributes)
    for name, tag, text in _FORMULA.findall(xml):
        cell, given = cell_place(name.decode()), tags(tag)
        kind = given.get("t")
        if kind == "shared" and not text:
            formulas[cell] = shared.get(given.get("si", ""), Formula(("",), is_plain=False))
            continue
        formula = Formula.parse(f"={html.unescape(text.decode())}", *cell, names)
        if kind in ("array", "dataTable") or not text:
            formulas |= computed_cells(_area(given.get("ref", name.decode())))
            formula = formula._replace(is_plain=False)
        formulas[cell] = distinct.setdefault(formula, formula)
        if kind == "shared":
            shared[given.get("si", "")] = formulas[cell]
    return formulas


def names_of(book: Element, sheet: str, tables: list[tuple[str, Element]]) -> Names:
    """As formulas on `sheet` see them. `tables` has each defined table, after its sheet's name."""
    sheets = [entry.get("name") for entry in book.iterfind("{*}sheets/{*}sheet")]
    own = str(sheets.index(sheet))
    entries = book.findall("{*}definedNames/{*}definedName")
    defined = {
        entry.get("name", "").casefold(): entry.text or ""
        for scope in (None, own)  # a sheet's own name hides the workbook's
        for entry in entries
        if entry.get("localSheetId") == scope
    }
    by_name = {table.get("displayName", "").casefold(): (home, table) for home, table in tables}

    @cache
    def resolved(text: str) -> Reference | None:
        if text.casefold() in defined:
            return Reference.parse(defined[text.casefold()], 0, 0)
        match = _STRUCTURED.fullmatch(text)
        if match and not match[1]:  # a table's own formulas may leave out its name
            found = {_table_cells(x, match[2], "") for home, x in tables if home == sheet} - {None}
            return found.pop() if len(found) == 1 else None
        if not match or match[1].casefold() not in by_name:
            return None
        home, table = by_name[match[1].casefold()]
        prefix = "" if home == sheet else "'{}'!".format(home.replace("'", "''"))
        return _table_cells(table, match[2] or "", prefix)

    return resolved


def _table_cells(table: Element, specifier: str, prefix: str) -> Reference | None:
    """What Sales[Price] or Sales[[#This Row],[Q1]:[Q4]] refers to."""
    specifier = re.sub(r"\],\s*(?=\w)", "],[", specifier)  # XlsxWriter leaves a plain name bare
    parts = _SPECIFIER.findall(f"{specifier.lstrip('@').removesuffix(']')}]")
    items = {part.lower() for part in parts if part.startswith("#")}
    wanted = [re.sub("'(.)", r"\1", part).casefold() for part in parts if not part.startswith("#")]
    columns = [x.get("name", "").casefold() for x in table.iterfind("{*}tableColumns/*")]
    if not set(wanted) <= set(columns):
        return None
    top, left, bottom, right = _area(table.attrib["ref"])
    if wanted:
        left, right = left + columns.index(wanted[0]), left + columns.index(wanted[-1]) + 1
    if "#this row" in items or specifier.startswith("@"):
        return Reference(0, left, 0, right - 1, (False, True, False, True), prefix)
    first = top + int(table.get("headerRowCount", 1))
    end = bottom - int(table.get("totalsRowCount", 0))
    spans = {"#all": (top, bottom), "#headers": (top, first), "#totals": (end, bottom)}
    rows = [row for item in items or ["#data"] for row in spans.get(item, (first, end))]
    return Reference(min(rows), left, max(rows) - 1, right - 1, _FIXED, prefix)


def _area(cells: str) -> Area:
    return Area.parse(cells if ":" in cells else f"{cells}:{cells}")
