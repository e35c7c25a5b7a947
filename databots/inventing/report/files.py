"""The ideas as a CSV file or a workbook, and the picture as a file."""

import io
from pathlib import Path

from databots.inventing.report.batch import Batch
from databots.inventing.report.summary import comparison
from rspn.files import PathLike, atomic_file
from rspn.tables import new_workbook, write_csv

_KEEP_SHAPE = 3
"""XlsxWriter's code for a picture that is not sized with the cells."""


def picture_of(batch: Batch, kind: str = "png") -> bytes:
    from databots.inventing.report.picture import draw  # Matplotlib is slow to load

    return draw(batch, kind)


def write_picture(batch: Batch, path: PathLike) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(picture_of(batch, Path(path).suffix.lower().lstrip(".")))


def write_ideas(batch: Batch, notes: list[str], path: PathLike) -> None:
    with atomic_file(path) as draft:
        if Path(path).suffix.lower() == ".xlsx":
            _write_workbook(batch, notes, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_csv(file, None, batch.ideas)


def _write_workbook(batch: Batch, notes: list[str], path: Path) -> None:
    names, choices = (
        ["Ideas", "Beside the best", "Picture", "About"],
        len(batch.problem.space.variables),
    )
    with new_workbook(path, len(names)) as book:
        ideas, beside, drawing, about = sheets = [book.add_sheet(name) for name in names]
        rows = batch.ideas.to_numpy(object).tolist()
        ideas.write_names(list(batch.ideas), rows)
        for row, cells in enumerate(rows, 1):
            ideas.write_row(row, cells[:choices], "typed")
            ideas.write_row(row, cells[choices:], "answer", first=choices)
        rows = (compared := comparison(batch)).to_numpy(object).tolist()
        beside.write_names(list(compared), rows)
        for row, cells in enumerate(rows, 1):
            beside.write_row(row, cells, "odd row" if row <= len(batch.best) else "listed")
        ideas.page.freeze_panes(1, 0)
        beside.page.freeze_panes(1 + len(batch.best), 1)
        image = {"image_data": io.BytesIO(picture_of(batch)), "object_position": _KEEP_SHAPE}
        drawing.page.insert_image(0, 0, "ideas.png", image)
        drawing.page.fit_to_pages(1, 1)
        about.write(0, 0, "New rows worth trying", "title")
        for row, line in enumerate(notes, 1):
            about.write(row, 0, line, "subtitle" if line.endswith(":") else "plain")
        for sheet in sheets:
            sheet.page.hide_gridlines(2)
