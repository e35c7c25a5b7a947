"""Pictures for the tutorials. Those of workbooks need LibreOffice and Poppler."""

import subprocess
import tempfile
from pathlib import Path

import openpyxl
from openpyxl.worksheet.properties import PageSetupProperties
from PIL import Image, ImageChops, ImageOps

WIDEST = 1400
SHEET_TO_A_PAGE = 'pdf:calc_pdf_Export:{"SinglePageSheets":{"type":"boolean","value":"true"}}'


def photograph(workbook: Path, sheet: str, cells: str | None) -> Path:
    """Print a whole sheet, or some `cells` with their headings but no charts, to a PNG file."""
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    book = openpyxl.load_workbook(workbook)
    kind, page = SHEET_TO_A_PAGE, book.sheetnames.index(sheet) + 1
    if cells:
        kind, page, workbook = "pdf", 1, folder / workbook.name
        _print_only(book, sheet, cells)
        book.save(workbook)
    soffice = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless"]
    convert = [*soffice, "--convert-to", kind, str(workbook.resolve())]
    draw = ["pdftoppm", "-png", "-singlefile", "-hide-annotations", "-r", "130", "-f", str(page)]
    for command in (convert, [*draw, f"{workbook.stem}.pdf", "sheet"]):
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return folder / "sheet.png"


def shrink(source: Path, target: Path) -> None:
    """Copy a picture without its margins, and in few enough colours to keep in the repository."""
    image = Image.open(source).convert("RGB")
    image = ImageOps.expand(image.crop(ImageChops.invert(image).getbbox()), 12, "white")
    image.thumbnail((WIDEST, 2 * WIDEST), Image.Resampling.LANCZOS)
    image.quantize(256, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def _print_only(book: openpyxl.Workbook, name: str, cells: str) -> None:
    for other in book:
        other.sheet_state = "visible" if other.title == name else "hidden"
    book.active = sheet = book[name]
    sheet.print_area = cells
    sheet.print_options.headings = True
    sheet.print_options.gridLines = sheet.sheet_view.showGridLines is not False
    sheet.page_setup.orientation = "landscape"
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
