"""A forecaster's workbook agrees with `predict`, as exported and after a user has added to it."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

import rspn
from rspn.nodes import LSTM, Dense
from rspn.tables import Schema
from rspn.tables.columns.encodings import Amount, Category, Date, Number
from rspn.tables.time import Clock
from rspn.tables.time.notation import Notation
from tests.cells.programs import (
    PROGRAMS,
    close_to,
    columns_of,
    edited,
    fill_down,
    recalculated,
    rows_of,
    type_in,
)
from tests.cells.xforms_player import Page
from tests.marks import slow_but

HORIZON, HOUR, DAY = 3, 3600, 86_400
ANSWERS = ["predicted_sales", "lower_sales", "upper_sales"]
SHOPS = ["north", "North", "*"]


def forecaster(clock, key=None, known=()):
    """Its state reads all that is known ahead, and each series has weights of its own."""
    inputs = [Number("sales", 5.0, 2.0, marks_blank=True), *known]
    if clock.unit != "number":
        inputs.append(Date("t", 0.0, 1.0, periods=[7.0, 365.25], trend=False))
    if key:
        inputs.append(Category(key, SHOPS, codes=[[0.5], [-1.0], [2.0]]))
    schema = Schema("forecast", inputs, [Amount("sales", 5.0, 2.0)], key, clock, HORIZON, [*known])
    torch.manual_seed(0)
    graph = rspn.Graph(x=schema.width)
    graph.add("h", LSTM(2), "x")
    graph.add("y", Dense(3 * HORIZON), "h")
    net = graph.build(engine="eager").double().requires_grad_(False)
    net["y"].linear.bias += torch.tensor([0, -3, 3] * HORIZON)
    return rspn.Run(net, Path(), {"task": {"type": "table"}}, encodings=schema.to_json())


def with_sales(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(sales=5 + np.random.default_rng(0).normal(size=len(frame)))


def dates(start, step, count=12):
    return pd.date_range(start, periods=count, freq=step)


WEEKDAYS = [DAY * day for day in range(5)]
CHRISTMAS = ["Christmas Day", "New Year's Day"]
HOLIDAYS = [Number("holiday", 0.0, 1.0)]
OPEN_HOURS = dates("2024-01-05 09:00", "h", 200)
OPEN_HOURS = OPEN_HOURS[OPEN_HOURS.hour.isin([9, 10, 11]) & (OPEN_HOURS.day_of_week < 6)][:12]
NAMES = dates("2020-01", "MS").strftime("%b").tolist()
CLOCKS = {
    "years": (Clock("t", "number", 1.0), {"t": range(1990, 2002)}),
    "hours": (Clock("t", "day", 1 / 24), {"t": dates("2024-01-31 18:00", "h")}),
    "mid-months": (Clock("t", "month", 1.0), {"t": dates("2023-05", "MS") + pd.Timedelta("14D9h")}),
    "quarters": (Clock("t", "month_end", 3.0), {"t": dates("2020-03-31", "QE")}),
    "open hours": (
        Clock("t", "day", 1 / 24, [d * DAY + h * HOUR for d in range(6) for h in (9, 10, 11)]),
        {"t": OPEN_HOURS},
    ),
    "shut at Christmas": (
        Clock("t", "day", 1.0, WEEKDAYS, country="DE", holiday="holiday", closed_on=CHRISTMAS),
        {"t": dates("2024-12-06", "B")},
    ),
    "summer time": (
        Clock("t", "day", 1.0, [day + 8 * HOUR for day in WEEKDAYS], summer_time="Europe/Berlin"),
        {"t": dates("2024-03-15 09:00", "B").tz_localize("Europe/Berlin").tz_convert(None)},
    ),
    "holidays in months": (
        Clock("t", "month", 1.0, country="US", holiday="holiday"),
        {"t": dates("2023-01", "MS")},
    ),
    "week numbers": (
        Clock("t", "day", 7.0, notation=Notation("t", "week", {"t": "{year}{number:02}"})),
        {"t": [*range(202143, 202153), 202201, 202202]},
    ),
    "months of four or five weeks": (
        Clock("t", "month", 1.0, country="US", holiday="holiday", slack=14),
        {"t": pd.Timestamp("2018-12-31") + pd.to_timedelta(np.cumsum([28, 35, 28] * 4), "D")},
    ),
    "thirteen periods": (
        Clock("t", "number", 1.0, notation=Notation("t", "period", {"t": "{year} P{number}"})),
        {"t": [f"{2020 + n // 13} P{n % 13 + 1}" for n in range(3, 15)]},
    ),
    "financial years": (
        Clock("t", "month", 12.0, notation=Notation("t", "year", {"t": "FY{year}"})),
        {"t": [f"FY{year}" for year in range(2010, 2022)]},
    ),
    "year and month": (
        Clock(
            "t",
            "month",
            1.0,
            notation=Notation("t", "month", {"y": "{year}", "t": "{name}"}, months=NAMES),
        ),
        {"y": dates("2020-03", "MS").year, "t": dates("2020-03", "MS").strftime("%b")},
    ),
}
MONTHLY = Clock("t", "month", 1.0)
PRICE = [Number("price", 0.0, 1.0)]


def shops(months):
    return with_sales(shop=np.tile(SHOPS, months), t=dates("2020-01", "MS", months).repeat(3))


def orders(last):
    days = pd.date_range("2024-01-01", last, freq="2D")
    return with_sales(shop=np.tile(SHOPS[:2], len(days)), t=days.repeat(2))


def cells(frame):
    return {name: [None if pd.isna(x) else x for x in frame[name].tolist()] for name in frame}


def first_free(sheet):
    column = next(cell.column for cell in sheet[1] if cell.value == "sales")
    return 1 + max(
        row for row in range(1, sheet.max_row) if sheet.cell(row, column).value is not None
    )


class Case:
    """A workbook of `old`, and a copy with `new` typed in, from the row that `row(sheet)` gives."""

    def __init__(self, run, old, new, row=first_free, whole=None, pick=None, **options):
        self.run, self.old, self.new, self.row, self.pick = run, old, new, row, pick
        self.whole = pd.concat([old, new]) if whole is None else whole
        self.options = {"rows": 40} | options

    def change(self, book):
        type_in(book["Predict"], cells(self.new), self.row(book["Predict"]))
        if self.pick:
            book["Summary"]["C4"] = self.pick


def clock_case(name):
    clock, times = CLOCKS[name]
    frame = with_sales(**times).drop(3)
    run = forecaster(clock, known=HOLIDAYS * bool(clock.holiday))
    return Case(run, frame[:-2], frame[-2:], rows=14)


def cases():
    made = {name: clock_case(name) for name in CLOCKS}
    several, year, later = forecaster(MONTHLY, "shop"), shops(8), shops(40)
    made["one of several"] = Case(several, year[:21], year[22:23], lambda _: 37, pick="North")
    made["all, in another order"] = Case(several, year[:21], year[21:][::-1], pick="*")
    new = year[18:].assign(shop=["a?", "ab"] * 3)
    made["new series"] = Case(several, year[:21], new, pick="ab")
    made["a saved state"] = Case(several, later[:-6], later[-6:], rows=18)
    made["no data"] = Case(several, None, year[::-1].query("shop != 'North'"), pick="*")
    made["an ended series"] = Case(
        several, later[:60].drop(range(15, 60, 3)), later[61:63], rows=60
    )
    years = with_sales(t=range(12))
    made["no time typed"] = Case(
        forecaster(CLOCKS["years"][0]), years[:10], years[10:][["sales"]], whole=years
    )
    fixed = years.assign(sales=years["sales"][::-1].to_numpy())
    made["corrected"] = Case(made["no time typed"].run, years, fixed, lambda _: 2, fixed)
    priced = shops(30).assign(price=np.cos(np.arange(90)))
    before = priced.assign(sales=priced["sales"][:78])[:87]
    after = priced.assign(sales=priced["sales"][:81], price=priced["price"] + (priced.index > 80))
    made["known ahead"] = Case(
        forecaster(MONTHLY, "shop", PRICE), before, after[78:], whole=after, rows=15
    )
    summed = forecaster(Clock("t", "month", 1.0, every="month", combine="sum"), "shop")
    summed.net["h"].apply(lambda m: [w.mul_(0.01) for w in m.parameters(recurse=False)])
    sold = orders("2024-09-12")
    is_old = sold["t"] < "2024-08"
    made["orders"] = Case(summed, sold[is_old], sold[~is_old])
    days = with_sales(t=dates("2024-01-01", "D", 15), price=np.cos(range(15))).drop([2, 9, 10])
    days.loc[12:, "sales"] = np.nan
    summed = forecaster(Clock("t", "day", 1.0, every="day", combine="sum"), known=PRICE)
    before = days.loc[:8].assign(sales=days["sales"].loc[:5])
    made["days with no order"] = Case(summed, before, days.loc[6:], whole=days)
    days = with_sales(t=dates("2024-12-10", "D", 21)).drop([15, 17])
    clock = Clock("t", "day", 1.0, [], "day", "sum", None, "DE", "holiday", CHRISTMAS)
    made["no orders at Christmas"] = Case(forecaster(clock, known=HOLIDAYS), days[:13], days[13:])
    days = with_sales(shop=np.tile(SHOPS[::2], 41), t=dates("2024-01-01", "D", 41).repeat(2))
    days = days.query("shop == 'north' or t.dt.day_of_week < 6")
    daily = forecaster(Clock("t", "day", 1.0), "shop")
    made["one shuts on Sundays"] = Case(daily, days[:-3], days[-3:], pick="*")
    return made


CASES = cases()
SLIPS = {
    "text": ("years", {"sales": ["n/a"]}, 4, "Row 4 of Predict, sales: not a number"),
    "packed date": ("hours", {"t": [20240131]}, 3, "Row 3 of Predict, t: not a date"),
    "no such week": ("week numbers", {"t": [202153]}, 3, "Row 3 of Predict, t: not a week such as"),
    "wrong century": ("years", {"t": [2990]}, 2, "The times span too many steps"),
    "too old": ("a saved state", {"t": [pd.Timestamp("2021-01")]}, 2, "Row 2 of Predict, t: older"),
    "past the end": ("years", {"sales": [1.0]}, 99, "Predict has more rows than are read"),
    "no price": ("known ahead", {"price": [None]}, 17, "price: needed for the next 3 months"),
}
QUICK = {case for case, *_ in SLIPS.values()} | {"one of several", "an ended series", "orders"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("forecasts")
    selected = {test.name.partition("[")[2].removesuffix("]") for test in request.session.items}
    return {
        name: rspn.export(case.run, folder / f"{name}.xlsx", data=case.old, **case.options)
        for name, case in CASES.items()
        if name in QUICK or name in selected
    }


@pytest.fixture(scope="module")
def changed(exported):
    def extend(book):
        for name in ("Steps", "Entries"):
            fill_down(book[name], 30)
        type_in(book["Predict"], cells(with_sales(t=range(40))))

    books = {
        name: edited(book, f"{name}, changed", CASES[name].change)
        for name, book in exported.items()
    }
    for name, (case, columns, row, _) in SLIPS.items():
        books[name] = edited(
            exported[case], name, lambda b, c=columns, r=row: type_in(b["Predict"], c, r)
        )
    return recalculated(books | {"filled down": edited(exported["years"], "filled down", extend)})


def forecasts_in(book):
    frame = pd.DataFrame(columns_of(book, "Forecasts"))
    return frame[frame["predicted_sales"] != ""]


def assert_agrees(book, run, frame):
    expected, found = run.predict(frame), forecasts_in(book)
    if "shop" in expected:
        expected, found = (x.sort_values("shop", kind="stable") for x in (expected, found))
        assert found["shop"].tolist() == expected["shop"].tolist()
    for name in ANSWERS:
        assert found[name].tolist() == close_to(expected[name])
    if "y" in expected:
        expected["t"] = pd.to_datetime(expected["y"].astype(str) + expected["t"], format="%Y%b")
    if expected["t"].dtype.kind == "M":
        assert pd.to_datetime(found["t"]).dt.round("s").tolist() == expected["t"].tolist()
    else:
        assert found["t"].astype(expected["t"].dtype).tolist() == expected["t"].tolist()
    with zipfile.ZipFile(book) as parts:
        assert not [name for name in parts.namelist() if b't="e"' in parts.read(name)]


def tables_in(book):
    """For the series and the total, each step's period, forecast, lower and upper on Summary."""
    rows = rows_of(book, "Summary")
    top = next(number for number, row in enumerate(rows, 1) if row[1] == "Forecast")
    return [[row[left : left + 4] for row in rows[top : top + HORIZON]] for left in (0, 5)]


@pytest.mark.parametrize("name", slow_but(sorted(QUICK), CASES))
def test_it_forecasts_as_predict_does_before_and_after_an_entry(name, exported, changed):
    case = CASES[name]
    if case.old is not None:
        assert_agrees(exported[name], case.run, case.old)
    expected = case.run.predict(case.whole)
    if "shop" in expected:
        expected = expected[expected["shop"] == (case.pick or "north")]
    for program in PROGRAMS:
        assert_agrees(changed[program][name], case.run, case.whole)
        shown = [row[1:] for row in tables_in(changed[program][name])[0] if row[1] != "closed"]
        assert shown == [close_to(row) for row in expected[ANSWERS].to_numpy().tolist()]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_total_adds_values_where_they_have_come_and_forecasts_elsewhere(program, changed):
    case = CASES["one of several"]
    parts = pd.concat(
        [case.run.predict(case.whole), case.new.rename(columns={"sales": ANSWERS[0]})]
    )
    parts[ANSWERS] = parts[ANSWERS].ffill(axis=1)
    expected = parts.groupby("t")[ANSWERS].sum()[:HORIZON].reset_index()
    total = tables_in(changed[program]["one of several"])[1]
    assert total == [close_to(row) for row in expected.to_numpy().tolist()]

    case = CASES["an ended series"]
    expected = case.run.predict(case.whole).query("shop != 'north'").groupby("t")[ANSWERS].sum()
    total = tables_in(changed[program]["an ended series"])[1]
    assert total == [close_to(row) for row in expected.reset_index().to_numpy().tolist()]


def test_the_totals_interval_is_narrower_if_the_series_miss_independently(tmp_path):
    run, frame = forecaster(MONTHLY, "shop"), shops(4)
    run.summary = {"targets": {"sales": {"correlation": 0.0}}}
    _, middle, _, upper = tables_in(rspn.export(run, tmp_path / "a.xlsx", data=frame, rows=12))[1][
        0
    ]
    first = run.predict(frame)[::HORIZON]
    assert upper - middle == pytest.approx(np.linalg.norm(first[ANSWERS[2]] - first[ANSWERS[0]]))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_long_history_keeps_few_rows_and_its_chart_still_has_the_rest(program, changed):
    book, whole = changed[program]["a saved state"], CASES["a saved state"].whole
    assert sum(x != "" for x in columns_of(book)["sales"]) == 15
    rows = rows_of(book, "Chart")
    series, total = (number for number, row in enumerate(rows, 1) if row[0] == "tick")
    for top, history in ((series, whole.query("shop == 'north'")), (total, whole)):
        points = {row[1]: row[2] for row in rows[top : top + 48]}
        expected = history.groupby("t")["sales"].sum()
        assert list(map(pd.Timestamp, points)) == expected.index.tolist()
        assert list(points.values()) == close_to(expected)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_is_named_on_summary_and_stops_the_forecast(name, program, changed):
    book, message = changed[program][name], SLIPS[name][3]
    assert any(str(row[0]).startswith(message) for row in rows_of(book, "Summary"))
    assert columns_of(book, "Forecasts")["predicted_sales"][0].startswith(message)
    assert tables_in(book)[0] == [[""] * 4] * HORIZON


@pytest.mark.parametrize("program", PROGRAMS)
def test_filling_the_working_down_makes_room(program, changed):
    assert_agrees(changed[program]["filled down"], CASES["years"].run, with_sales(t=range(40)))


def test_predict_shows_the_forecast_in_the_rows_after_the_history(exported):
    case, found = CASES["years"], columns_of(exported["years"])
    assert found["t"][:11] == [*range(1990, 2000), ""]
    expected = case.run.predict(case.old)
    assert found["predicted_sales"][9:14] == close_to([None, *expected[ANSWERS[0]], None])
    assert found["forecast_t"][10:13] == expected["t"].tolist()


def test_it_opens_on_a_picker_and_on_lines_over_a_shaded_interval(exported):
    book = openpyxl.load_workbook(exported["one of several"])
    (rule,) = book.active.data_validations.dataValidation
    sheet, _, area = rule.formula1.partition("!")
    assert book.active.title == "Summary" and "C4" in rule.sqref
    assert columns_of(exported["one of several"], sheet)["name"][:3] == SHOPS and area[:2] == "$B"
    with zipfile.ZipFile(exported["one of several"]) as parts:
        for number in (1, 2):
            kinds = re.findall(
                r"<c:(\w+Chart|dateAx)>", parts.read(f"xl/charts/chart{number}.xml").decode()
            )
            assert kinds == ["areaChart", "lineChart", "dateAx"]


def test_months_before_1900_are_stored_with_their_forecasts(tmp_path):
    run, frame = forecaster(MONTHLY), with_sales(t=dates("1870", "MS"))
    book = rspn.export(run, tmp_path / "book.xlsx", data=frame, rows=12)
    assert forecasts_in(book)[ANSWERS[0]].tolist() == close_to(run.predict(frame)[ANSWERS[0]])


def test_xforms_forecasts_every_step_ahead(tmp_path):
    run, frame = CASES["years"].run, with_sales(t=range(6))
    frame.loc[3, "sales"] = np.nan
    page = Page(rspn.export(run, tmp_path / "page.xhtml", data=frame))
    for sales in cells(frame)["sales"]:
        page.type_in({"sales": sales})
        shown = [page.shows(f"predicted_sales, {ahead} ahead") for ahead in (1, 2, 3)]
        page.press("Step")
    assert list(map(float, shown)) == close_to(run.predict(frame)["predicted_sales"])
