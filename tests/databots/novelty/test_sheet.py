import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

from databots.novelty import Detector
from rspn.cli import main
from tests.cells.programs import close_to, columns_of, edited, recalculated, rows_of
from tests.databots.novelty.support import orders, spoiled

COLUMNS = ["order", "ordered", "part", "units", "price", "freight", "quarter", "gauge"]
ROWS, DOWN, RIGHT = 5, 3, 2


def dated(rows, seed=0):
    table = orders(rows, seed)
    table["gauge"] = np.resize([2.5, 0.75, 4.0], rows)  # a category, whose text follows the locale
    return table.assign(quarter="Q" + table.ordered.dt.quarter.astype(str))[COLUMNS]


def wanted(detector, table):
    """Python's answers, as the sheet's columns."""
    found = detector.examine(table)
    answers = {
        "score": found.score.tolist(),
        "verdict": ["odd" if flagged else "ordinary" for flagged in found.flagged],
        "oddest_column": [found.odd_cells(row)[0].column for row in range(ROWS)],
    }
    for name in found.names:
        answers[f"expected_{name}"] = [found.expected(row, name) for row in range(ROWS)]
    return {name: close_to(values, 1e-7) for name, values in answers.items()}


def plain(cells):
    """A copied date has lost its format, so all are compared as dates."""
    if all(isinstance(cell, datetime.datetime) for cell in cells):
        return [cell.date() for cell in cells]
    return list(cells)


def test_the_bot_answers_as_python_does_and_works_beside_other_data(tmp_path):
    detector = Detector().fit(dated(60))
    assert detector.columns_[0].cycles == ["month"] and "2.5" in detector.columns_[-1].labels
    detector.save(tmp_path / "run")
    first = spoiled(dated(ROWS, 1), price=(1, 5e3), part=(2, "=new"), units=(3, np.nan))
    other = spoiled(dated(ROWS, 2), units=(0, 900), part=(1, " GEAR"), freight=(2, np.nan))
    first.to_csv(tmp_path / "rows.csv", index=False)
    book = tmp_path / "bot.xlsx"
    with pytest.raises(SystemExit, match="0"):
        arguments = [tmp_path / "run", book, "--data", tmp_path / "rows.csv", "--rows", ROWS]
        main(["export", *map(str, arguments)])

    def copy_beside(workbook):
        bot, mine = workbook["Predict"], workbook.create_sheet("Mine")
        for row, values in enumerate(other.itertuples(index=False), DOWN + 2):
            for column, value in enumerate(values, RIGHT + 1):
                mine.cell(row, column, None if pd.isna(value) else value)
            for cell in bot[2][len(COLUMNS) :]:
                pasted = mine.cell(row, cell.column + RIGHT)
                formula = Translator(cell.value, cell.coordinate)
                pasted.value = formula.translate_formula(pasted.coordinate)
                pasted.number_format = cell.number_format
        mine["A1"] = "My own sheet"

    copies = [
        copy["bot"] for copy in recalculated({"bot": edited(book, "moved", copy_beside)}).values()
    ]
    answers = wanted(detector, first)
    assert answers["verdict"][:3] == ["ordinary", "odd", "odd"]
    for each in [book, *copies]:
        shown = columns_of(each)
        assert {name: plain(shown[name]) for name in answers} == answers
    assert list(columns_of(book)["order"]) == [""] * ROWS
    for each in copies:
        beside = zip(
            *(row[RIGHT + len(COLUMNS) :] for row in rows_of(each, "Mine")[DOWN + 1 :]), strict=True
        )
        assert dict(zip(answers, map(plain, beside), strict=False)) == wanted(detector, other)
