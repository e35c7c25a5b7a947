"""Changing a workbook as a user would, and having other programs recalculate it."""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import ironcalc
import openpyxl
import pandas as pd
import pytest

PROGRAMS = ["ironcalc", *(["libreoffice"] if shutil.which("soffice") else [])]

# Without the first setting, LibreOffice shows the stored values, and no check could fail.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item>
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale" oor:op="fuse"><value>{locale}</value></prop></item>
</oor:items>"""
_profile = tempfile.TemporaryDirectory(prefix="rspn-libreoffice-")


def libreoffice(books, folder, kind="xlsx", locale="en-US"):
    """Recalculate the books in one launch, and save them in `folder`."""
    settings = Path(_profile.name, "user", "registrymodifications.xcu")
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(_SETTINGS.format(locale=locale))
    profile = f"-env:UserInstallation={Path(_profile.name).as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, *books]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return [Path(folder, Path(book).with_suffix(f".{kind}").name) for book in books]


def recalculated(books, locale="de-DE"):
    """By program and by the books' keys, a copy that the program has recalculated and saved.

    IronCalc works in English and LibreOffice in German, so each book meets both decimal marks.
    """
    folder = Path(tempfile.mkdtemp(dir=next(iter(books.values())).parent))
    copies = {"ironcalc": {key: folder / f"iron-{book.name}" for key, book in books.items()}}
    for key, book in books.items():
        model = ironcalc.load_from_xlsx(str(book), "en", "UTC")
        model.evaluate()
        model.save_to_xlsx(str(copies["ironcalc"][key]))
    if "libreoffice" in PROGRAMS:
        saved = libreoffice(books.values(), folder, locale=locale)
        copies["libreoffice"] = dict(zip(books, saved, strict=True))
    return copies


def rows_of(book, sheet):
    """The stored values, with "" for an empty cell."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # within pandas
        frame = pd.read_excel(
            book, sheet, header=None, engine="calamine", dtype=object, na_filter=False
        )
    return frame.to_numpy().tolist()


def columns_of(book, sheet="Predict"):
    """The stored values by heading. Of two columns with one heading, the first."""
    return {name: values for name, *values in reversed([*zip(*rows_of(book, sheet), strict=True)])}


def close_to(values, tolerance=1e-9):
    """Numbers within the tolerance, text exactly, and an empty cell for None."""
    return [
        pytest.approx(v, rel=tolerance, abs=tolerance)
        if isinstance(v, float)
        else ""
        if v is None
        else v
        for v in values
    ]


def edited(book, name, change):
    """A copy of the book after `change(workbook)`. Saving drops every stored value."""
    workbook = openpyxl.load_workbook(book)
    change(workbook)
    for sheet in workbook:  # IronCalc reads an empty cell, as openpyxl writes it, as 0
        sheet._cells = {at: cell for at, cell in sheet._cells.items() if cell.value is not None}
    workbook.save(book.with_name(f"{name}.xlsx"))
    return book.with_name(f"{name}.xlsx")


def type_in(sheet, columns, first_row=2):
    """Type each list of values under its heading."""
    places = {cell.value: cell.column for cell in reversed(sheet[1])}
    for heading, values in columns.items():
        for row, value in enumerate(values, first_row):
            cell = sheet.cell(row, places[heading])
            cell.value = value
            if isinstance(value, str):
                cell.data_type = "s"


def fill_down(sheet, rows, columns=None):
    """Copy the last row down, or only its first `columns` cells, as dragging it does."""
    for cell in sheet[sheet.max_row][:columns]:
        if cell.data_type == "f":
            formula = openpyxl.formula.translate.Translator(cell.value, cell.coordinate)
            for down in range(1, rows + 1):
                cell.offset(down).value = formula.translate_formula(row_delta=down)
