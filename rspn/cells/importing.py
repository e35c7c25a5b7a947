"""From a workbook's weights, edited or trained there, back to a run."""

import contextlib
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import torch
from openpyxl.utils import range_boundaries
from openpyxl.utils.exceptions import InvalidFileException

from rspn.cells.operations import HUGE, is_number
from rspn.cells.record import FORMAT, parse_record
from rspn.cells.xlsx import HIDDEN
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.runs import Run, save, snapshot
from rspn.runs.folder import check_folder
from rspn.tables.cell_names import cell_name

_DAMAGED = (zipfile.BadZipFile, zlib.error, SyntaxError)
"""What a broken archive and broken XML raise."""
_LINK = re.compile(r"='?(\w+)'?!\$?([A-Z]+)\$?(\d+)")
Place = tuple[str, int, int]
"""A sheet's name, and a row and a column counted from 1."""


def import_workbook(book: PathLike, out: PathLike, *, overwrite: bool = False) -> Run:
    """Save the network in an exported workbook, with the weights that it holds now, as a run.

    Args:
        book: What `rspn.export` wrote, perhaps edited or trained since.
        out: The run folder to write.
        overwrite: Replace a run that is there.

    Returns:
        The run. It has no metrics, since the old ones describe other weights.
    """
    check_folder(out, overwrite=overwrite, inputs=[book])
    with contextlib.closing(_Reader(Path(book))) as reader:
        try:
            record = parse_record([row[0] for row in reader.rows(HIDDEN) if row])
            if record["format"] > FORMAT:
                raise InputError(f"{book} was written by a later rspn. Upgrade rspn.")
            tensors = {name: reader.tensor(**entry) for name, entry in record["tensors"].items()}
            net = snapshot.restore(record["network"], tensors, "auto")
            kept = {part: record[part] for part in ("config", "encodings")}
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(f"{book} is damaged: {error}.") from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The hidden sheet {HIDDEN} of {book} was changed.") from error
    return save(net, out, overwrite=overwrite, **kept)


class _Reader:
    """Reads only the sheets that it needs, each once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.books = [openpyxl.load_workbook(path, True, data_only=x) for x in (False, True)]
        except (InvalidFileException, KeyError, *_DAMAGED) as error:
            raise InputError(f"{path} is not an xlsx workbook. Save it as .xlsx.") from error
        self._rows: dict[tuple[str, bool], list[Any]] = {}

    def close(self) -> None:
        for book in self.books:
            book.close()

    def rows(self, sheet: str, stored: bool = True) -> list[Any]:
        if sheet not in self.books[stored]:
            raise InputError(f"{self.path} has no sheet {sheet}, as rspn export writes one.")
        if (sheet, stored) not in self._rows:
            page = self.books[stored][sheet]
            page.reset_dimensions()  # some programs state them wrongly
            self._rows[sheet, stored] = list(page.iter_rows(values_only=True))
        return self._rows[sheet, stored]

    def content(self, place: Place, stored: bool) -> Any:
        sheet, row, column = place
        rows = self.rows(sheet, stored)
        return (
            rows[row - 1][column - 1] if row <= len(rows) and column <= len(rows[row - 1]) else None
        )

    def number(self, place: Place) -> float:
        """An empty cell is 0, as in the formulas. A link, as to a neuron's block, is followed."""
        content = self.content(place, stored=False)
        if isinstance(content, str) and (link := _LINK.fullmatch(content)):
            column, row, *_ = range_boundaries(link[2] + link[3])
            place = link[1], row, column
            content = self.content(place, stored=False)
        if content is None:
            return 0.0
        value = content if is_number(content) else self.content(place, stored=True)
        if is_number(value):
            return float(np.sign(value) * np.inf if abs(value) >= HUGE else value)
        cell = f"{place[0]}!{cell_name(place[1] - 1, place[2] - 1)}"
        if value is None:
            raise InputError(
                f"{cell} is a formula with no stored value. Open {self.path} in a spreadsheet "
                "program, recalculate it and save it."
            )
        raise InputError(f"{cell} is {value!r}, and a weight must be a number.")

    def tensor(
        self, shape: list[int], dtype: str, name: str = "", order: list[int] | None = None
    ) -> torch.Tensor:
        kind = getattr(torch, dtype)
        if order is None:
            return torch.empty(shape, dtype=kind)
        defined = self.books[0].defined_names.get(name)
        if defined is None or "#REF!" in defined.value:
            raise InputError(f"The named range {name} is no longer in {self.path}.")
        sheet, area = next(defined.destinations)
        left, top, right, bottom = range_boundaries(area)
        count, wanted = (bottom - top + 1) * (right - left + 1), int(np.prod(shape))
        if count != wanted:
            raise InputError(f"The named range {name} should have {wanted} cells, and has {count}.")
        places = [(sheet, r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)]
        numbers = torch.tensor([self.number(place) for place in places], dtype=torch.float64)
        held = numbers.to(kind).double()
        lost = held.isinf() != numbers.isinf() if kind.is_floating_point else held != numbers
        if lost.any():
            raise InputError(f"{name} holds {dtype} numbers, and {numbers[lost][0]:g} is not one.")
        laid_out = numbers.to(kind).reshape([shape[axis] for axis in order])
        return laid_out.permute(np.argsort(order).tolist()).contiguous()
