"""The files that an invention writes."""

import io
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from databots.inventing.inventor import Inventor
from databots.inventing.saving import save_machine
from databots.inventing.study import Study
from rspn.files import PathLike, atomic_file
from rspn.tables.writer import write_csv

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
    from rspn.cells import Sheet, write_workbook

    table, about, drawing = Sheet("Ideas"), Sheet("About"), Sheet("Picture")
    for place, (name, column) in enumerate(ideas.items()):
        table.put(0, place, name, "heading")
        for row, cell in enumerate(column.tolist(), 1):
            cell = cell if isinstance(cell, str | int | float) else str(cell)
            table.put(row, place, cell, "typed" if place < choices else "answer")
        table.fit(place, [str(name), *map(str, column)])
    table.touches.append(lambda _, page: page.freeze_panes(1, 0))
    about.line("New rows worth trying, best first", style="title")
    for line in notes:
        about.line(line, style="plain" if line.startswith(" ") else "subtitle")

    def show(_: Any, page: Any) -> None:
        page.insert_image(0, 0, "ideas.png", {"image_data": image})
        page.fit_to_pages(1, 1)

    drawing.touches.append(show)
    write_workbook(path, [table, drawing, about], {})
