"""Small workbooks, and ways to alter their parts."""

import datetime
import io
import struct
import zipfile

import xlsxwriter

SHEET = "xl/worksheets/sheet1.xml"
ROWS = [
    ["shop", "day", "secret", "sales"],
    *([f"Café <{n % 3}>", datetime.date(2024, 1, 10 + n), n * n, 12.5 * n] for n in range(6)),
]
_ODS = (
    "<office:document-content><office:body><office:spreadsheet>"
    '<table:table table:name="Data">{}</table:table>'
    "</office:spreadsheet></office:body></office:document-content>"
)


def xlsx(change=lambda book, sheet: None, rows=ROWS, **options):
    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"} | options
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet("Data")
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
        change(book, sheet)
    return file.getvalue()


def ods(*rows):
    return zipped({"content.xml": _ODS.format("".join(rows)).encode()})


def ods_row(*values, rows=1, columns=1):
    cells = (
        f'<table:table-cell table:number-columns-repeated="{columns}"'
        + (f' office:value-type="float" office:value="{value}">' if isinstance(value, int) else ">")
        + f"<text:p>{value}</text:p></table:table-cell>"
        for value in values
    )
    return (
        f'<table:table-row table:number-rows-repeated="{rows}">{"".join(cells)}</table:table-row>'
    )


def xlsb(rows, hidden_column=9, last=(9, 9)):
    """One sheet of texts and numbers. No library writes this format."""

    def record(kind, body=b""):
        assert len(body) < 128
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def link(kind, target):
        schemas = "http://schemas.openxmlformats.org"
        return (
            f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{schemas}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
            "</Relationships>"
        )

    sheet = record(129) + record(148, struct.pack("<4I", 0, last[0], 0, last[1]))
    sheet += record(60, struct.pack("<4IH", hidden_column, hidden_column, 0, 0, 1)) + record(145)
    for row, values in enumerate(rows):
        sheet += record(0, struct.pack("<I13x", row))
        for column, x in enumerate(values):
            kind, value = (6, text(x)) if isinstance(x, str) else (5, struct.pack("<d", x))
            sheet += record(kind, struct.pack("<II", column, 0) + value)
    listed = record(156, struct.pack("<II", 0, 1) + text("r1") + text("Data"))
    return zipped(
        {
            "_rels/.rels": link("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": link("worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": record(131)
            + record(143)
            + listed
            + record(144)
            + record(157, bytes(26))
            + record(132),
            "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
        }
    )


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def altered(data, name, change):
    parts = parts_of(data)
    return zipped(parts | {name: change(parts[name])})
