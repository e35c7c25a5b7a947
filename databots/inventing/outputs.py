"""The files that an invention writes."""

import io
from pathlib import Path

import pandas as pd
from torch import Tensor

from databots.inventing.inventor import Inventor
from databots.inventing.saving import save_machine
from databots.inventing.study import Study
from rspn.files import PathLike, atomic_file
from rspn.tables import new_workbook, write_csv

Place = PathLike | None


def write(
    study: Study,
    inventor: Inventor,
    designs: Tensor,
    ideas: pd.DataFrame,
    notes: list[str],
    out: Place,
    picture: Place,
    save: Place,
    overwrite: bool,
) -> None:
    as_book = out is not None and Path(out).suffix.lower() == ".xlsx"
    image = io.BytesIO()
    if as_book or picture is not None:
        from databots.inventing.picture import drawing

        with drawing(study, inventor, designs) as figure:
            if as_book:
                figure.savefig(image, format="png")
            if picture is not None:
                with atomic_file(picture) as draft:
                    figure.savefig(draft)
    if out is not None:
        with atomic_file(out) as draft:
            if as_book:
                _write_book(draft, ideas, len(study.choices), notes, image)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    write_csv(file, None, ideas)
    if save is not None:
        save_machine(study, inventor, designs[-1], save, overwrite)


def _write_book(
    path: Path, ideas: pd.DataFrame, choices: int, notes: list[str], image: io.BytesIO
) -> None:
    with new_workbook(path, 3) as book:
        table, drawing, about = map(book.add_sheet, ["Ideas", "Picture", "About"])
        rows = ideas.to_numpy(object).tolist()
        table.write_names(list(ideas.columns), rows)
        table.page.freeze_panes(1, 0)
        for row, cells in enumerate(rows, 1):
            table.write_row(row, cells[:choices], "typed")
            table.write_row(row, cells[choices:], "answer", first=choices)
        drawing.page.insert_image(0, 0, "ideas.png", {"image_data": image})
        drawing.page.fit_to_pages(1, 1)
        about.write(0, 0, "New rows worth trying, best first", "title")
        for row, line in enumerate(notes, 1):
            about.write(row, 0, line, "plain" if line.startswith(" ") else "subtitle")
        for sheet in (table, drawing, about):
            sheet.page.hide_gridlines(2)
