"""A copy of an xlsx workbook with some cells coloured and annotated.

Only the styles, the marked sheets and their comments are edited. Every other part keeps its bytes,
so formulas, stored values, charts, pivot tables and macros stay as they were.
"""

import bisect
import copy
import functools
import itertools
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from lxml import etree

from rspn.errors import InputError
from rspn.tables.cell_names import cell_name, cell_place
from rspn.tables.formats.archive import Archive

Notes = Mapping[tuple[int, int], str]
"""By row and column from 0. A cell whose note is empty is only coloured."""
Element = Any

_COLOUR = "FFFFC1C0"
_TYPES = "[Content_Types].xml"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_NO_LINKS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
_NO_COMMENTS = f'<comments xmlns="{_MAIN}"><authors/><commentList/></comments>'
_NO_STYLES = f"""<styleSheet xmlns="{_MAIN}"><fonts><font/></fonts>
<fills><fill><patternFill/></fill></fills>
<borders><border/></borders><cellXfs><xf/></cellXfs></styleSheet>"""
_AFTER_DRAWINGS = (
    "legacyDrawingHF drawingHF picture oleObjects controls AlternateContent webPublishItems "
    "tableParts extLst"
)
_VML_NAMES = """xmlns:v="urn:schemas-microsoft-com:vml"
 xmlns:o="urn:schemas-microsoft-com:office:office" xmlns:x="urn:schemas-microsoft-com:office:excel"
"""
_BOX_TYPE = f"""<v:shapetype {_VML_NAMES} id="_x0000_t202" coordsize="21600,21600" o:spt="202"
 path="m,l,21600r21600,l21600,xe"><v:stroke joinstyle="miter"/>
<v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>"""
_BOX = """<v:shape {names} id="_x0000_s{id}" type="#_x0000_t202" fillcolor="#ffffe1"
 style="position:absolute;width:240pt;height:105pt;visibility:hidden" o:insetmode="auto">
<v:textbox/><x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/>
<x:Anchor>{column}, 60, {row}, 2, {right}, 60, {bottom}, 2</x:Anchor><x:AutoFill>False</x:AutoFill>
<x:Row>{row}</x:Row><x:Column>{column}</x:Column></x:ClientData></v:shape>"""
_SHAPES_A_BLOCK = 1024
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)


def xlsx_ending(path: Path) -> str | None:
    """.xlsx or .xlsm by the file's content, and None for any other kind of file."""
    try:
        data = path.read_bytes()
        types = Archive(data, str(path)).read(_TYPES) if data.startswith(b"PK") else b""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, KeyError):
        return None
    if b"sheet.macroEnabled.main+xml" in types:
        return ".xlsm"
    return ".xlsx" if b"sheet.main+xml" in types else None


def mark_cells(source: Path, target: Path, notes: Mapping[str, Notes], author: str) -> None:
    """Write `source` to `target` with the cells of `notes`, by sheet name, marked.

    A comment that a cell already has is kept, and the note follows it.
    """
    package = _Package(source)
    main = next(package.archive.linked("", "officeDocument"), "xl/workbook.xml")
    parts = package.archive.links(main, "worksheet")
    coloured = _colouring(package, main) if notes else str
    for entry in package.archive.tree(main).iterfind("{*}sheets/{*}sheet"):
        if own := notes.get(entry.attrib["name"]):
            part = parts[next(value for key, value in entry.items() if key.endswith("}id"))]
            _colour_cells(package.tree(part), own, coloured)
            if written := {place: note for place, note in own.items() if note}:
                _add_boxes(package, part, _add_comments(package, part, written, author))
    package.write(target)


class _Package:
    """A workbook's parts. Those that were opened as trees, or given new bytes, are rewritten."""

    def __init__(self, path: Path) -> None:
        self.path, self.archive = path, Archive(path.read_bytes(), str(path))
        with zipfile.ZipFile(path) as packed:
            self.names = {name.replace("\\", "/").lower(): name for name in packed.namelist()}
        self.edited: dict[str, Element | bytes] = {}
        drawings = b"".join(self.archive.read(x) for x in self.names if x.endswith(".vml"))
        highest = max(map(int, re.findall(rb"_x0000_s(\d+)", drawings)), default=0)
        self.next_block = highest // _SHAPES_A_BLOCK + 1
        """Shapes are numbered in blocks, which no two sheets may share."""

    def tree(self, name: str, empty: str = "") -> Element:
        if (key := name.lower()) not in self.edited:
            xml = self.archive.read(name) if name in self.archive else empty
            self.edited[key] = etree.fromstring(xml, _PARSER)
            self.names.setdefault(key, name)
        return self.edited[key]

    def add(self, owner: str, kind: str, content_type: str, ending: str) -> tuple[str, str]:
        """Name a new part, and link `owner` to it. Returns its name and the link's id."""
        names = (f"xl/{kind}{number}.{ending}" for number in itertools.count(1))
        name = next(name for name in names if name.lower() not in self.names)
        self.names[name.lower()] = name
        kinds = {"PartName": f"/{name}", "ContentType": f"{_OFFICE}.{content_type}"}
        _append(self.tree(_TYPES), "Override", **kinds)
        folder, file = posixpath.split(owner)
        links = self.tree(posixpath.join(folder, "_rels", f"{file}.rels"), _NO_LINKS)
        taken = {link.get("Id") for link in links}
        link = next(f"rId{n}" for n in itertools.count(1) if f"rId{n}" not in taken)
        target = posixpath.relpath(name, folder)
        _append(links, "Relationship", Id=link, Type=f"{_LINKS}/{kind}", Target=target)
        return name, link

    def write(self, target: Path) -> None:
        with (
            zipfile.ZipFile(self.path) as source,
            zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as copied,
        ):
            for key, name in self.names.items():
                part = self.edited[key] if key in self.edited else source.read(name)
                if not isinstance(part, bytes):
                    part = etree.tostring(part, encoding="UTF-8", standalone=True)
                copied.writestr(name, part)


def _append(parent: Element, tag: str, **attributes: str) -> Element:
    """A new last child, in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def _colouring(package: _Package, main: str) -> Callable[[str], str]:
    """From the index of a cell's style to that of a coloured copy."""
    part = next(package.archive.linked(main, "styles"), None)
    part = part or package.add(main, "styles", "spreadsheetml.styles+xml", "xml")[0]
    styles = package.tree(part, _NO_STYLES)
    if styles.find("{*}fills/{*}fill") is None or styles.find("{*}cellXfs/{*}xf") is None:
        styles[:] = etree.fromstring(_NO_STYLES)[:]
    fills, formats = styles.find("{*}fills"), styles.find("{*}cellXfs")
    while len(fills) < 2:  # Excel keeps the first two for itself
        _append(_append(fills, "fill"), "patternFill")
    pattern = _append(_append(fills, "fill"), "patternFill", patternType="solid")
    _append(pattern, "fgColor", rgb=_COLOUR)
    fills.set("count", str(len(fills)))
    own = list(formats)

    @functools.cache
    def coloured(style: str) -> str:
        formats.append(copy.deepcopy(own[int(style) if int(style) < len(own) else 0]))
        formats[-1].attrib.update({"fillId": str(len(fills) - 1), "applyFill": "1"})
        formats.set("count", str(len(formats)))
        return str(len(formats) - 1)

    return coloured


def _colour_cells(sheet: Element, notes: Notes, coloured: Callable[[str], str]) -> None:
    wanted = defaultdict(list)
    for row, column in notes:
        wanted[row].append(column)
    spans = sheet.findall("{*}cols/{*}col")
    rows = _children(sheet.find("{*}sheetData"), "row", list(wanted), lambda r: int(r) - 1)
    for row, line in rows:
        line.set("r", str(row + 1))
        line.attrib.pop("spans", None)
        for column, cell in _children(line, "c", wanted[row], lambda r: cell_place(r)[1]):
            if not len(cell) and not cell.attrib:  # it showed the style of its row or column
                own = (x for x in spans if int(x.get("min")) <= column + 1 <= int(x.get("max")))
                cell.set("s", line.get("s") or next((x.get("style", "0") for x in own), "0"))
            cell.set("r", cell_name(row, column))
            cell.set("s", coloured(cell.get("s", "0")))


def _children(
    parent: Element, tag: str, wanted: list[int], index_of: Callable[[str], int]
) -> Iterator[tuple[int, Element]]:
    """The rows or cells at these indices, made where they are lacking.

    One without an `r` attribute follows the one before it.
    """
    children, indices = parent.findall(f"{{*}}{tag}"), [-1]
    for child in children:
        indices.append(index_of(child.get("r")) if child.get("r") else indices[-1] + 1)
    del indices[0]
    for index in sorted(wanted):
        at = bisect.bisect_left(indices, index)
        if at < len(children) and indices[at] == index:
            yield index, children[at]
            continue
        made = _append(parent, tag)
        if at < len(children):
            children[at].addprevious(made)
        yield index, made


def _add_comments(
    package: _Package, sheet: str, notes: Notes, author: str
) -> list[tuple[int, int]]:
    """Returns the cells that had no comment before."""
    part = next(package.archive.linked(sheet, "comments"), None)
    part = part or package.add(sheet, "comments", "spreadsheetml.comments+xml", "xml")[0]
    comments = package.tree(part, _NO_COMMENTS)
    authors, listing = comments.find("{*}authors"), comments.find("{*}commentList")
    _append(authors, "author").text = author
    earlier, new = {comment.get("ref"): comment.find("{*}text") for comment in listing}, []
    for place, note in sorted(notes.items()):
        text, start = earlier.get(name := cell_name(*place)), f"\n\n{author}: "
        if text is None:
            comment = _append(listing, "comment", ref=name, authorId=str(len(authors) - 1))
            text, start = _append(comment, "text"), ""
            new.append(place)
        elif (plain := text.find("{*}t")) is not None:  # plain text and runs do not mix
            _append(text, "r").append(plain)
        run = _append(_append(text, "r"), "t")
        run.text = start + _NOT_XML.sub(" ", note)
        run.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return new


def _add_boxes(package: _Package, sheet: str, places: list[tuple[int, int]]) -> None:
    """Excel shows a comment only if it has a shape in the sheet's VML drawing."""
    if not places:
        return
    root, first = package.tree(sheet), package.next_block
    package.next_block += 1 + len(places) // _SHAPES_A_BLOCK
    blocks = ",".join(map(str, range(first, package.next_block)))
    if (drawing := root.find("{*}legacyDrawing")) is not None:
        link = next(value for key, value in drawing.items() if key.endswith("}id"))
        part = package.archive.links(sheet, "vmlDrawing")[link]
        # Excel's VML is not always well-formed, so it is edited as text.
        vml = package.archive.read(part).decode("latin-1")
        vml = re.sub(r'(idmap\b[^>]*data="[^"]*)', rf"\1,{blocks}", vml, count=1)
    else:
        part, link = package.add(sheet, "vmlDrawing", "vmlDrawing", "vml")
        drawing = etree.Element(etree.QName(root.tag.partition("}")[0][1:], "legacyDrawing"))
        drawing.set(f"{{{_LINKS}}}id", link)
        later = itertools.takewhile(_follows_drawings, reversed(root))
        root.insert(len(root) - len(list(later)), drawing)
        layout = f'<o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data="{blocks}"/>'
        vml = f"<xml {_VML_NAMES}>{layout}</o:shapelayout></xml>"
    boxes = [_BOX_TYPE] * ('id="_x0000_t202"' not in vml) + [
        _BOX.format(
            names=_VML_NAMES, id=id, row=row, column=column, right=column + 5, bottom=row + 7
        )
        for id, (row, column) in enumerate(places, first * _SHAPES_A_BLOCK + 1)
    ]
    start, _, end = vml.rpartition("</")
    package.edited[part.lower()] = f"{start}{''.join(boxes)}</{end}".encode("latin-1")


def _follows_drawings(element: Element) -> bool:
    return str(element.tag).rpartition("}")[2] in _AFTER_DRAWINGS.split()
