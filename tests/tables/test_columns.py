"""What a column holds: one table layer's judgement, without any model."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from rspn import InputError
from rspn.tables import Table, read_table
from rspn.tables.columns.dates import to_stamps

COUNTS = [20_000 + 997 * n for n in range(40)]
GAPPED = [5000 + 7 * n + n % 3 for n in range(40)]


def table_of(cells, name="x", **reading):
    return read_table(pd.DataFrame({name: cells}, dtype=object), **reading)


def later(cells, learned, name="x"):
    return table_of(cells, name).read_as({name: table_of(learned, name).profile(name)})


def stamps(table, name="x"):
    return [str(stamp)[:16] for stamp in to_stamps(table.days(name))]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("candidates", "number"), ("updated_count", "number"), ("Sales to date", "number"),
     ("date", "date"), ("OrderDate", "date"), ("date of birth", "date"), ("due_date", "date")],
)  # fmt: skip
def test_a_name_counts_only_as_a_whole_word(name, kind):
    assert table_of(COUNTS, name)[name].kind == kind


def test_a_name_never_counts_against_the_cells_format(tmp_path):
    assert table_of([f"${count:,}" for count in COUNTS], "date")["date"].kind == "number"
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["start date", "end date"])
        sheet.write_column(1, 0, COUNTS, book.add_format({"num_format": "#,##0"}))
        sheet.write_column(1, 1, COUNTS)
    table = read_table(tmp_path / "t.xlsx")
    assert [table[name].kind for name in table.names] == ["number", "date"]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "identifier"),
    [
        ("x", range(5000, 5100), "number", True),
        ("x", [*range(5000, 5100), 5003, 50_170], "number", True),  # a copy and a slip
        ("invoice number", GAPPED, "number", True),
        ("customerID", GAPPED[::-1], "number", True),
        ("x", [f"9007199254740993{n:02}" for n in range(40)], "number", True),
        ("x", [f"INV-{n}" for n in range(40)], "text", True),
        ("odometer", GAPPED, "number", False),
        ("reynolds number", GAPPED, "number", False),
        ("year", range(1950, 2020), "number", False),
        ("paid", GAPPED, "number", False),
        ("Temperatur", range(20, 80), "number", False),
        ("offset", range(-10, 30), "number", False),
        ("hours", range(1, 49), "number", False),
        ("spindle speed (rpm)", range(1000, 1100), "number", False),
        ("load number", range(1, 49), "number", True),
        ("patient", range(18, 81), "number", True),
        ("trial", range(80, 18, -1), "number", True),
        ("No. of employees", GAPPED, "number", False),
        ("NO", [n * 173 % 401 for n in range(40)], "number", False),
        ("phone", [35, 48, 120, 61] * 10, "number", False),
        ("phone", [2079460001, 2079460777] * 20, "text", False),
        ("date_count", [20_115, 50_331] * 20, "number", False),
        ("days_since_date", [20_115, 50_331] * 20, "number", False),
        ("zip_code_prefix", [10115, 80331] * 20, "text", False),
        ("key rate", [250, 275, 300, 325] * 10, "number", False),
        ("product key", [250, 275, 300, 325] * 10, "text", False),
        ("total SKU", [250, 275, 300, 325] * 10, "number", False),
        ("zip_code", [10115, 80331] * 20, "text", False),
        ("PLZ", ["10115", "80331"] * 20, "text", False),
        ("store_id", [1, 2, 3, 4] * 10, "text", False),
        ("x", ["900719925474099301", "900719925474099302"] * 20, "text", False),
        ("x", ["1.1", "1.2", "1.10"] * 10, "text", False),
        ("x", ["1.1", "1.05", "1.10"] * 10, "number", False),
        ("lines_of_code", [10115, 80331] * 20, "number", False),
        ("zip_population", [10115, 80331] * 20, "number", False),
        ("x", ["1", "2", "3"] * 30 + ["studio"] * 4, "text", False),
    ],
)
def test_identifiers_codes_and_amounts(name, cells, kind, identifier):
    profile = table_of(list(cells), name).profile(name)
    assert (profile.kind, profile.identifier) == (kind, identifier)


def test_a_count_from_one_is_a_sweep_only_if_another_column_varies_with_it():
    count, noise = np.arange(1, 49), np.random.default_rng(0).normal(0, 5, 48)

    def is_id(n=count, **others):
        return Table.from_frame(pd.DataFrame({"n": n, **others})).profile("n").identifier

    assert not is_id(y=count + noise) and not is_id(y=noise - (count - 24) ** 2 / 10)
    assert is_id(y=noise) and is_id(n=count + 5000, y=count + noise)
    assert is_id(y=count + noise, price=np.sort(noise))
    assert is_id(y=count + noise, species=np.repeat(list("bac"), 16))


def test_a_user_overrules_the_profile():
    assert table_of([10115, 80331] * 9, "zip", number="ZIP").profile("zip").kind == "number"
    assert not table_of(list(range(50)), number="x").profile("x").identifier
    assert table_of(["$5", "1.50"], category="x").labels("x").tolist() == ["$5", "1.50"]
    with pytest.raises(InputError, match="both"):
        table_of([1, 2], category="x", number="X")
    with pytest.raises(InputError, match="no column 'y'"):
        table_of([1, 2], category="y")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.from_regex(r"[0-9]{1,20}(\.[1-9][0-9]{0,2})?", fullmatch=True), min_size=1))
def test_codes_keep_their_text(codes):
    assert table_of(codes).labels("x").tolist() == codes


@pytest.mark.parametrize(
    ("learned", "cell", "number"),
    [("500 g", "5 g", 5), ("500 g", "5", 5), ("$5", "USD 7", 7), ("5", "$7", 7),
     ("30%", "0.4", 0.4), ("0.3", "40%", 0.4), ("500 g", "5 kg", None), ("30", "30%", None),
     ("30%", "30", None), ("30%", 30, None), ("$5", "5 €", None), ("5", "5 kg", None)],
)  # fmt: skip
def test_a_later_table_must_be_in_the_same_unit(learned, cell, number):
    table = later([cell], [learned] * 3)
    if number is None:
        with pytest.raises(InputError, match=f"Row 0 of 'x' is '{cell}', but that column's"):
            table.numbers("x")
    else:
        assert table.numbers("x").tolist() == [number]


@pytest.mark.parametrize(("usual", "odd"), [("{} g", "2 kg"), ("{}", "30%"), ("{}%", "30")])
def test_another_unit_within_a_column_is_named(usual, odd):
    with pytest.raises(InputError, match=f"Row 20 of 'x' is '{odd}'"):
        table_of([*(usual.format(n) for n in range(10, 30)), odd]).numbers("x")


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("x", range(1925, 2000, 5)),
        ("x", [1995, 1999, 2000, 2004]),
        ("x", [1930, 1941, 1952]),
        ("x", [2021, 2024, 2026]),
        ("born", [1931, 1935]),
        ("born", range(1935, 2016, 4)),
        ("maturity", [2028, 2040, 2055]),
    ],
)
def test_two_digit_years_take_the_century_that_fits(name, years):
    table = table_of([f"15/05/{year % 100:02}" for year in years], name)
    assert stamps(table, name) == [f"{year}-05-15T00:00" for year in years]


def test_a_later_table_keeps_the_century_and_the_order():
    learned = [f"05/15/{year}" for year in range(25, 100)]
    assert stamps(later(["02/01/35"], learned)) == ["1935-02-01T00:00"]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-01T23:00-08:00", "2024-01-02T07:00Z"],
        ["2024-01-02 08:00+01:00", "2024-01-02 07:00 UTC"],
        ["2 Jan 2024 03:30 -0330", "2 Jan 2024 12:30 +05:30"],
        [pd.Timestamp("2024-01-01 23:00", tz="US/Pacific"), pd.Timestamp("2024-01-02 07:00Z")],
    ],
)
def test_one_instant_in_two_zones_is_one_time(cells):
    first, second = table_of(cells).days("x")
    assert first == second


@pytest.mark.parametrize("zone", ["Europe/London", "America/New_York", "Australia/Sydney"])
def test_one_zone_stays_local_across_summer_time(zone):
    times = pd.date_range("2023-01-01", "2024-12-31", freq="7h", tz=zone)
    local = [time.strftime("%Y-%m-%dT%H:%M") for time in times]
    assert stamps(table_of([time.isoformat() for time in times])) == local
    assert stamps(Table.from_frame(pd.DataFrame({"x": times}))) == local


def test_a_later_table_is_moved_to_the_clock_that_was_learned():
    winter, summer = "2024-01-15T09:00+01:00", "2024-07-15T09:00+02:00"
    assert stamps(later([summer], [winter])) == ["2024-07-15T09:00"]
    assert stamps(later(["2024-01-16T08:00Z"], [winter])) == ["2024-01-16T09:00"]
    in_utc = later(["2025-01-16T08:00Z", "2025-07-16T07:00Z"], [winter, summer])
    assert stamps(in_utc) == ["2025-01-16T09:00", "2025-07-16T09:00"]


@pytest.mark.parametrize("decimals", range(5))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precision(decimals, dtype):
    values = np.random.default_rng(0).uniform(0, 10.0 ** (3 - decimals), 99).round(decimals)
    profile = Table.from_frame(pd.DataFrame({"x": values.astype(dtype)})).profile("x")
    assert profile.precision == pytest.approx(10.0**-decimals)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1)), min_size=1))
def test_iso_times_are_the_same_numbers_as_any_other_spelling(times):
    iso, spelled = ([f"{t:{day} %H:%M:%S}" for t in times] for day in ("%Y-%m-%d", "%d %b %Y"))
    assert table_of([*iso, None]).days("x")[:-1].tolist() == table_of(spelled).days("x").tolist()


def test_a_header_alone_is_a_table_only_where_that_is_asked_for(tmp_path):
    (tmp_path / "t.csv").write_text("oven temp;time;yield\n")
    table = read_table(tmp_path / "t.csv", may_be_empty=True)
    assert (table.names, len(table)) == (["oven temp", "time", "yield"], 0)
    with pytest.raises(InputError, match="no rows"):
        read_table(tmp_path / "t.csv")
