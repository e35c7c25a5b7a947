import numpy as np
import pandas as pd
import pytest

import databots
from databots.perception import FoundTable
from databots.scanning import Fault, Finding
from databots.scanning.reasons import why_odd
from databots.scanning.repeats import cell_hashes, find_repeats
from databots.scanning.rules import cell_faults, usual_text
from databots.scanning.totals import check_totals
from databots.world import Area
from rspn.tables import Table


def laid_out(columns, totals=()):
    table = Table.from_frame(pd.DataFrame(columns, dtype=object))
    rows, shape = np.arange(len(table)) + 2, (len(table), len(columns))
    area = Area(0, 0, len(table) + 1, len(columns))
    places, plain = np.arange(len(columns)), np.zeros(shape, bool)
    return FoundTable("s", area, table, rows, places, np.isin(rows, totals), plain)


def found_in(frame):
    findings = databots.scan(frame).findings
    return set(zip(findings.cell, findings.kind, strict=True))


def test_every_rule_works_in_a_table_too_small_to_learn():
    frame = pd.DataFrame(
        {
            "name": ["a", "b", "c", "d", "a"],
            "n": [1, "two", 3, "4", 1],
            "m": [1.5, 2.5, "#REF!", 4.5, 1.5],
        }
    )
    assert found_in(frame) == {
        ("B3", "stray text"),
        ("B5", "number as text"),
        ("C4", "error"),
        ("A6:C6", "repeated row"),
    }


@pytest.mark.parametrize(
    ("cells", "rows"),
    [
        ([1, 2, "y"], [4]),
        ([1, 2, 3, "n/a"], [5]),
        ([1, 2, 3, "NA", None], []),  # as programs write a blank
        ([2, 3, 4, "5+"] * 10, []),  # a category
        ([1, 2, 3, "n/a"] * 10, []),  # the column's habit
        ([*range(20), "-", "?", "Avg."], []),
        ([*range(95), *["tbd"] * 5], [97, 98, 99, 100, 101]),
        (["2024-01-20", "2024-01-21", "2024-01-22", "soon", "later"], [5, 6]),
        (["01062", "20095", "80331", "SW1"], []),  # codes
        (["ann", "bob", "cy", 4], []),
        ([*range(20), "a", "b", "c"], [22, 23, 24]),
        ([f"2024-01-{day}" for day in range(10, 20)] + ["soon"], [12]),
    ],
)
def test_which_text_is_stray(cells, rows):
    found = laid_out({"x": cells})
    assert [finding.row for finding in cell_faults(found)] == rows


def test_text_that_is_not_listed_gets_a_note():
    columns = {"a": [1, 2, 3, "n/a"], "b": [2, 3, 4, "5+"], "c": [1, 2, None, "NA"], "d": [*"wxyz"]}
    first, second = usual_text(laid_out({name: x * 10 for name, x in columns.items()}).table)
    assert "25% of 'a'" in first and "'5+'" in second


def test_in_a_small_table_a_slip_is_odd_and_a_large_row_is_not():
    frame = pd.DataFrame({"a": [11.5, 14, 12, 1700, 19, 13, 16], "b": [5.5, 7, 6, 8, 9, 6.5, 8.5]})
    assert found_in(frame) == {("A5", "odd value")}
    frame.loc[3, "b"] *= 100
    assert found_in(frame) == set()


def repeats_in(frame):
    table = Table.from_frame(frame)
    return find_repeats(cell_hashes(table).sum(1), np.arange(len(frame)), table)


def test_repeats_that_chance_explains_are_listed_and_not_flagged():
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(rng.integers(1, [6, 11, 21, 60], (3000, 4)), columns=[*"abcd"])
    sales = sales.assign(price=sales.b * 2.5, total=sales.b * 2.5 * sales.c)
    repeats = repeats_in(sales)
    assert repeats.rows.tolist() == np.flatnonzero(sales.duplicated()).tolist()
    assert "Chance" in repeats.note and "not listed" in repeats_in(sales[["a", "b"]]).note


@pytest.mark.parametrize("count", [5, 40, 900])
def test_a_lone_copy_is_flagged_however_few_the_values(count):
    drawn = pd.DataFrame(np.random.default_rng(0).integers(10, size=(count, 3))).drop_duplicates()
    rows = databots.scan(pd.concat([drawn, drawn[1:2]], ignore_index=True)).rows
    assert rows.flagged.iloc[-1] and not rows.flagged[1]


def test_a_copy_among_measurements_is_flagged_unless_copies_are_usual():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)))
    rare = repeats_in(frame.iloc[[*range(500), 7]])
    assert (rare.rows.tolist(), rare.originals.tolist(), rare.note) == ([500], [7], None)
    twice = [*range(500), *range(200)]
    usual = repeats_in(frame.iloc[twice])
    assert len(usual.rows) == 200 and "unflagged" in usual.note
    assert repeats_in(frame.assign(id=range(500)).iloc[twice]).note is None


def test_long_ids_and_swapped_values_are_not_repeats():
    frame = pd.DataFrame({"id": [2**60, 2**60 + 1, 5, 5], "a": [0, 0, 1, 2], "b": [0, 0, 2, 1]})
    assert not len(repeats_in(frame).rows)


def budget(second, grand):
    columns = {
        "item": ["a", "b", "Subtotal", "c", "d", "Subtotal", "Total"],
        "units": [1, 2, 3, 4, 5, 9, 12],
        "cost": [10.5, 20.25, 30.75, 40.0, 50.0, second, grand],
        "price": [3.0, 5.0, 4.0, 6.0, 2.0, 4.0, 4.0],  # averages
    }
    return laid_out(columns, totals=[4, 7, 8])


def test_totals_must_add_up():
    assert check_totals(budget(90.0, 120.75), []) == []
    [wrong] = check_totals(budget(95.0, 120.75), [])
    assert (wrong.row, wrong.column, wrong.value, wrong.expected) == (7, "cost", 95, 90)
    assert "Rows 5 to 6" in wrong.why


def test_a_total_may_add_up_only_the_last_rows():
    columns = {"item": [*"abcd", "Total"], "x": [500, 40, 11, 12, 23], "y": [70, 9, 31, 32, 63]}
    assert check_totals(laid_out(columns, totals=[6]), []) == []


def test_totals_are_checked_across():
    frame = pd.DataFrame(np.random.default_rng(0).integers(10, 99, (8, 4)), columns=[*"abcd"])
    frame["Total"] = frame.b + frame.c + frame.d
    assert found_in(frame) == set()
    frame.loc[2, "Total"] += 9
    [finding] = databots.scan(frame).findings.itertuples()
    assert (finding.cell, finding.kind, finding.expected) == (
        "E4",
        "wrong total",
        finding.value - 9,
    )


def test_headings_are_not_stray_and_empty_rows_are_not_repeats():
    rows = [[f"item {n}", 3.5 * n, 100 - n] for n in range(1, 15)]
    rows[5], rows[8], rows[11] = ["Last year", "FY01", "FY02"], ["Other", 0, 0], ["Other", 0, 0]
    assert found_in(pd.DataFrame(rows, columns=[*"abc"])) == set()


def test_a_total_is_not_blamed_for_a_bad_cell_above_it():
    cause = [Finding(5, "cost", Fault.ODD_VALUE, "")]
    assert check_totals(budget(95.0, 125.75), cause) == cause


@pytest.mark.parametrize(
    ("value", "expected", "words"),
    [
        (1250.0, 12.1, "100 times"),
        (0.004, 4.2, "1/1,000 of"),
        (-30.0, 31.0, "sign"),
        (9.0, 0.0, "Higher"),
        (float("nan"), 3.0, "Blank"),
        ("red", "blue", "Not what"),
    ],
)
def test_reasons(value, expected, words):
    assert words in why_odd(value, expected)
