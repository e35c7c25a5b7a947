"""Table ranges on real and generated sheets, and the time that reading and surveying take."""

import json
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import openpyxl
import python_calamine
import xlsxwriter

from benchmarks.timing import print_table
from databots.perception import Role, survey
from databots.pretraining.sheets.ordinary import generate
from databots.world import Area, Book, Page, open_book

TEST_SEEDS = range(2_000_000, 2_000_400)
"""Neither trained nor validated on."""


def bounding_box(page: Page) -> list[str]:
    rows, columns = page.filled()
    return [str(Area(rows.min(), columns.min(), *page.shape))] if len(rows) else []


def nets(page: Page) -> list[str]:
    return [table.range for table in survey(Book([page])).tables]


def print_scores(name: str, sheets: list[tuple[Page, list[str]]]) -> None:
    rows = []
    for finder in (nets, bounding_box):
        pairs = [(set(finder(page)), set(true)) for page, true in sheets]
        right, found, true = np.sum([[len(a & b), len(a), len(b)] for a, b in pairs], 0).tolist()
        rows.append([finder.__name__, true, found, right, 2 * right / (found + true)])
    print_table([f"{len(sheets)} {name} sheets", "tables", "found", "exact", "F1"], rows)


def labelled_sheets(folder: Path) -> Iterable[tuple[Page, list[str]]]:
    for file, sheets in json.loads((folder / "ranges.json").read_text("utf-8")).items():
        book = open_book(folder / file)
        yield from ((book.page(sheet), ranges) for sheet, ranges in sheets.items())


def print_rows(seeds: range) -> None:
    """What becomes of the rows of the generated tables whose range is found exactly."""
    counts = {Role.DATA: np.zeros(3, int), Role.TOTAL: np.zeros(3, int)}
    for page, areas, roles in map(generate, seeds):
        for found in survey(Book([page])).tables:
            if found.area in areas:
                taken = np.zeros(found.area.bottom - found.area.top, int)
                taken[found.rows - 1 - found.area.top] = 1 + found.totals
                for role, count in counts.items():
                    count += np.bincount(taken[roles[found.area.slices].max(1) == role], None, 3)
    rows = [[role.name.lower(), *count] for role, count in counts.items()]
    print_table(["true role", "left out", "taken as data", "taken as a total"], rows)


def large_book(path: Path, rows: int, stray: bool) -> Path:
    rng = np.random.default_rng(0)
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [f"name {place}" for place in range(20)])
        for row, numbers in enumerate(rng.lognormal(3, 1, (rows, 18)).round(2).tolist(), 1):
            sheet.write_row(row, 0, [row, f"shop {row % 7}", *numbers])
        if stray:
            sheet.write("XFD1048576", "stray")
    return path


def print_times() -> None:
    def calamine(path: Path) -> None:
        python_calamine.load_workbook(path).get_sheet_by_index(
            0, load_merged_cells=False
        ).to_python()

    def with_openpyxl(path: Path) -> None:
        book = openpyxl.load_workbook(path, read_only=True)
        list(book.active.values)
        book.close()

    table = []
    with tempfile.TemporaryDirectory() as folder:
        for rows, stray in ((10_000, False), (100_000, False), (100_000, True)):
            path = large_book(Path(folder, "large.xlsx"), rows, stray)
            table.append([f"{rows:,} × 20" + ", and XFD1048576" * stray])
            for work in (
                (open_book, survey) if stray else (open_book, survey, calamine, with_openpyxl)
            ):
                start = time.perf_counter()
                work(path)
                table[-1].append(time.perf_counter() - start)
    print_table(["seconds", "open_book", "survey", "calamine, values only", "openpyxl"], table)


def main(data: Path | None) -> None:
    if data:
        print_scores("real", list(labelled_sheets(data / "sheets")))
    made = map(generate, TEST_SEEDS)
    print_scores("generated", [(page, [*map(str, tables)]) for page, tables, _ in made])
    print_rows(TEST_SEEDS)
    print_times()
