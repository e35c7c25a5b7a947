"""Small workbooks, and ways to alter their parts."""

import datetime
import io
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
    options |= {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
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
