"""Formula faults as a scan reports them, in a model that the nets were not trained on."""

import shutil

import openpyxl
import pytest
import xlsxwriter

import databots
from benchmarks.audit_models import financial_model, ledger, save
from databots.auditing import audit
from databots.pretraining.auditing import Plan, trained
from databots.scanning import summary
from databots.world import open_book
from tests.cells.programs import libreoffice


def changed(sheets, **cells):
    *_, last = sheets.values()
    last.update(cells)
    return sheets


def repairs(path):
    return {fault.why.split()[0]: fault.repair for fault in audit(open_book(path)).faults}


def without_values(sheets, path):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for cell, content in cells.items():
            sheet[cell] = content
    book.save(path)
    return path


@pytest.mark.parametrize("seed", [0, 1])
def test_a_correct_model_has_no_finding(tmp_path, seed):
    assert databots.scan(save(financial_model(seed), tmp_path / "a.xlsx")).findings.empty


@pytest.mark.parametrize(
    ("cell", "content"),
    [
        ("D6", 1_234_567),
        ("D6", "=D4*C5"),
        ("E8", "=E6-E7+500"),
        ("D15", "=SUM(D11:D13)"),
        ("E19", "=E16-E17"),
        ("E7", "=E6*0.5"),
    ],
)
def test_a_planted_fault_is_found_and_repaired(tmp_path, cell, content):
    true = financial_model()["Plan"][cell]
    path = save(changed(financial_model(), **{cell: content}), tmp_path / "a.xlsx")
    assert repairs(path) == {cell: true}


def budget(**cells):
    rows = [
        ("Item", "Cost"),
        ("Rent", 1210),
        ("Gas", 345),
        ("Food", 782),
        ("Subtotal", "=SUM(B2:B4)"),
    ]
    rows += [("Bus", 96), ("Car", 431), ("Bike", 57), ("Train", 212), ("Subtotal", "=SUM(B6:B9)")]
    rows += [("Total", "=B5+B10")]
    own = {f"{x}{n}": y for n, row in enumerate(rows, 1) for x, y in zip("AB", row, strict=True)}
    return {"Budget": own | cells}


@pytest.mark.parametrize(
    ("cell", "content", "words"),
    [
        (
            "B10",
            "=SUM(B6:B8)",
            "B10 stops short of B9: =SUM(B6:B8) gives 584; =SUM(B6:B9) gives 796.",
        ),
        (
            "B11",
            "=SUM(B2:B10)",
            "B11 counts B5 and its terms: =SUM(B2:B10) gives 6,266; =B5+B10 gives",
        ),
        ("B5", "=SUM(B2:B4)+75", "B5 has a number patched in"),
        ("B5", 2337, "B5 is typed as 2,337; =SUM(B2:B4) gives the same."),
    ],
)
def test_a_total_without_neighbours(tmp_path, cell, content, words):
    result = databots.scan(save(budget(**{cell: content}), tmp_path / "a.xlsx"))
    assert result.findings.cell.tolist() == [cell] and f"Budget!{words}" in summary(result)


def test_a_typed_number_that_differs_ranks_first_with_what_it_would_be(tmp_path):
    sheets = ledger(150)
    products = [sheets["Orders"][f"B{n}"] * sheets["Orders"][f"C{n}"] for n in (5, 21)]
    path = save(changed(sheets, D5=products[0], D21=round(products[1]) + 40), tmp_path / "a.xlsx")
    findings = databots.scan(path).findings.query("kind == 'missing formula'")
    assert findings.cell.tolist() == ["D21", "D5"]
    assert findings.expected.tolist() == pytest.approx(products[::-1])


def test_an_error_is_reported_once_at_its_source(tmp_path):
    sheets = budget(D1="People", D2=0, D3="=B11/D2", D4="=D3*12", D5="=SUM(D3:D4)")
    sheets["Summary"] = {"A1": "=Budget!D5", "A3": "=NA()"}
    [error] = databots.scan(save(sheets, tmp_path / "a.xlsx")).findings.itertuples()
    assert (error.cell, error.kind) == ("D3", "error") and "spoils 3 other cells" in error.why


def test_formulas_saved_without_values_are_worked_out(tmp_path):
    sheets = changed(financial_model(), D6=1_234_567)
    stored, bare = save(sheets, tmp_path / "a.xlsx"), without_values(sheets, tmp_path / "b.xlsx")
    [one], [other] = (audit(open_book(path)).faults for path in (stored, bare))
    assert one.why == other.why


def test_hidden_cells_are_read_and_left_out(tmp_path):
    sheets = changed(financial_model(), E7=1000, D6=1_234_567)
    book = openpyxl.load_workbook(without_values(sheets, tmp_path / "a.xlsx"))
    book.active, book["Inputs"].sheet_state = 1, "hidden"
    book["Plan"].column_dimensions["D"].hidden = True
    book.save(tmp_path / "a.xlsx")
    findings = databots.scan(tmp_path / "a.xlsx").findings.query("kind == 'missing formula'")
    assert findings.cell.tolist() == ["E7"] and findings.expected.item() > 1000
    assert "E7" not in set(databots.scan(tmp_path / "a.xlsx", range="A3:C27").findings.cell)


def test_an_export_lacks_no_formula(tmp_path):
    assert repairs(save(budget(B5=2337, B10=796, B11=3133), tmp_path / "a.xlsx")) == {}


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice to write them")
def test_ods_is_checked_and_xls_is_said_not_to_be(tmp_path):
    path = without_values(changed(financial_model(), E7=1000), tmp_path / "a.xlsx")
    [ods], [xls] = (libreoffice([path], tmp_path, kind) for kind in ("ods", "xls"))
    [ours], [theirs] = (audit(open_book(x)).faults for x in (path, ods))
    assert (ours.repair, ours.expected) == (theirs.repair, pytest.approx(theirs.expected))
    assert "not checked" in audit(open_book(xls)).notes[0]


def test_training_moves_every_net():
    auditor, untrained = (trained(Plan(*[range(6)] * 3, (steps,) * 3), 0) for steps in (3, 0))
    for name in ("imaginer", "critic", "reader"):
        ours, others = (next(getattr(x, name).parameters()) for x in (auditor, untrained))
        assert not ours.equal(others)


def stored_as(path, cells, value):
    """Give each formula one stored value, as Excel gives 0 to those of a circle."""
    with xlsxwriter.Workbook(path) as book:
        book.calc_on_load = False
        sheet = book.add_worksheet()
        for cell, content in cells.items():
            is_formula = str(content).startswith("=")
            sheet.write(cell, content, *(None, value) * is_formula)
    return path


LOAN = {"A1": "Debt", "B1": 1000, "A2": "Interest", "B2": "=B3*0.05", "A3": "Owed", "B3": "=B1+B2"}


@pytest.mark.parametrize("value", [0, "#VALUE!"])
def test_a_circular_reference_is_reported_once(tmp_path, value):
    cells = LOAN | {"D1": "=B3/12", "D9": "=SUM(D5:D9)"}
    findings = databots.scan(stored_as(tmp_path / "a.xlsx", cells, value)).findings
    assert sorted(findings.cell) == ["B2", "D9"] and findings.why.str.contains("circular").all()
    assert set(findings.value) == {value}


def test_a_total_that_takes_in_its_own_cell_is_said_to(tmp_path):
    cells = {f"{x}{row}": 7 * row + ord(x) for x in "ABCD" for row in range(1, 6)}
    cells |= {f"{x}6": f"=SUM({x}1:{x}5)" for x in "ABCD"} | {"B6": "=SUM(B1:B6)"}
    [fault] = audit(open_book(without_values({"S": cells}, tmp_path / "a.xlsx"))).faults
    assert fault.why.startswith("B6 refers to itself") and fault.repair == "=SUM(B1:B5)"


def test_what_only_looks_circular_is_left_alone(tmp_path):
    assert not audit(open_book(stored_as(tmp_path / "a.xlsx", LOAN, 52.6))).errors
    cells = {"A1": "=ROW(A1)-1", "A2": "=A1*2", "A3": "=SUM(A1:A2)"}
    assert not audit(open_book(stored_as(tmp_path / "b.xlsx", cells, 0))).errors


@pytest.mark.parametrize(("formula", "repeats"), [("=B{0}*2", ["A9:C9"]), ("=SUM(B$2:B{0})", [])])
def test_rows_repeat_only_if_their_unsaved_results_do(tmp_path, formula, repeats):
    cells = {"A1": "Item", "B1": "Paid", "C1": "Result"}
    for row, item in enumerate([1, 2, 3, 4, 5, 6, 7, 3, 8, 9], 2):
        cells |= {f"A{row}": f"Part {item}", f"B{row}": 10 + item, f"C{row}": formula.format(row)}
    findings = databots.scan(without_values({"S": cells}, tmp_path / "a.xlsx")).findings
    assert findings.cell.tolist() == repeats


def test_a_rounded_number_is_not_called_the_same(tmp_path):
    sheets = ledger(40)
    exact = sheets["Orders"]["B5"] * sheets["Orders"]["C5"]
    [fault] = audit(open_book(save(changed(sheets, D5=round(exact)), tmp_path / "a.xlsx"))).faults
    assert not fault.changes_value and f"gives {exact:,.2f}".rstrip("0") in fault.why


def test_a_typed_start_is_not_odd_among_formulas_saved_without_values(tmp_path):
    cells = {"A1": "Month", "B1": "Extra", "C1": "Owed"}
    for row in range(2, 38):
        cells |= {f"A{row}": f"=A{row - 1}+1", f"C{row}": f"=C{row - 1}-B{row}"}
        cells[f"B{row}"] = 500 * (row % 9 == 0)
    path = without_values({"S": cells | {"A2": 1, "C2": "=9000-B2"}}, tmp_path / "a.xlsx")
    assert databots.scan(path).findings.empty


def quarters(*totals, **cells):
    own = {"A1": "Item", "B1": "Spring", "C1": "Summer", "D1": "Autumn", "A8": "Total"}
    for n, item in enumerate(["Rent", "Gas", "Food", "Bus", "Car"], 2):
        own |= {f"A{n}": item, f"B{n}": 37 * n**2, f"C{n}": 911 - 53 * n, f"D{n}": 7**n % 401}
    sums = {f"{x}8": f"=SUM({x}{a}:{x}{b})" for x, (a, b) in zip("BCD", totals, strict=True)}
    return {"Costs": own | sums | cells}


@pytest.mark.parametrize(
    ("sheets", "expected"),
    [
        (quarters((2, 6), (2, 6), (1, 6)), {"D8": "=SUM(D2:D6)"}),
        (quarters((2, 6), (2, 7), (2, 6)), {"C8": "=SUM(C2:C6)"}),
        (quarters((2, 7), (2, 7), (2, 7)), {}),
        (quarters((2, 6), (2, 6), (2, 6), D6="closed"), {}),
        (quarters((2, 6), (2, 6), (2, 7), A7="Other"), {}),
    ],
)
def test_padding_is_a_fault_only_where_it_is_the_exception(tmp_path, sheets, expected):
    assert repairs(save(sheets, tmp_path / "a.xlsx")) == expected


@pytest.mark.parametrize("rate", [7.31, None])
def test_pasted_multiples_of_a_number_that_the_sheet_lacks(tmp_path, rate):
    cells = {"A1": "Item", "B1": "Kroner", "C1": "Euros", "E1": "=COUNT(B2:B9)"}
    for n in range(2, 10):
        kroner = 7**n % 9001
        cells |= {f"A{n}": f"Part {n}", f"B{n}": kroner, f"C{n}": kroner / (rate or 7 + n / 13)}
    expected = {f"C{n}": f"=B{n}/7.31" for n in range(2, 10) if rate}
    assert repairs(save({"Prices": cells}, tmp_path / "a.xlsx")) == expected


def test_a_total_is_not_doubted_for_neighbours_that_add_up_nothing(tmp_path):
    cells = {"B6": "=SUM(B2:B4)", "C6": "=SUM(C2:C5)", "D6": "=SUM(D2:D4)"}
    cells |= {"C2": 3230, "C3": 555, "C4": 1425, "C5": 1200}
    assert "C6" not in repairs(save({"Jobs": cells}, tmp_path / "a.xlsx"))


@pytest.mark.parametrize(
    ("content", "words"), [(0.5, "is typed as"), ("=B4*B8", "breaks"), ("=B3/B8", "breaks")]
)
def test_shares_typed_one_by_one_without_dollars_are_a_pattern(tmp_path, content, words):
    cells = {"A1": "Item", "B1": "Cost", "C1": "Share", "A8": "Total", "B8": "=SUM(B2:B7)"}
    for n in range(2, 8):
        cells |= {f"A{n}": f"Part {n}", f"B{n}": 7**n % 401, f"C{n}": f"=B{n}/B8"}
    assert repairs(save({"S": cells}, tmp_path / "right.xlsx")) == {}
    [fault] = audit(open_book(save({"S": cells | {"C4": content}}, tmp_path / "a.xlsx"))).faults
    assert fault.repair == "=B4/B$8" and fault.why.startswith(f"C4 {words}")
    assert str(content) in fault.why


@pytest.mark.parametrize(
    ("cell", "slipped"), [("B5", "=SUM(C2:C4)"), ("B11", "=B5+C10"), ("B11", "=A5+B10")]
)
def test_the_imaginer_mends_a_slipped_reference_that_has_no_neighbour(tmp_path, cell, slipped):
    path = save(budget(**{cell: slipped}), tmp_path / "a.xlsx")
    assert repairs(path) == {cell: budget()["Budget"][cell]}


def test_a_column_of_pasted_products_with_one_that_differs(tmp_path):
    cells = {"A1": "Item", "B1": "Units", "C1": "Price", "D1": "Amount", "D9": "=SUM(D2:D8)"}
    for n in range(2, 9):
        units, price = 7**n % 41, 3**n % 97 + 0.25
        cells |= {f"A{n}": f"Part {n}", f"B{n}": units, f"C{n}": price, f"D{n}": units * price}
    faults = audit(open_book(save({"S": cells | {"D5": 500}}, tmp_path / "a.xlsx"))).faults
    assert [x.repair for x in faults if x.changes_value] == ["=B5*C5"]


def grid(*rows):
    """Cells from rows, in whose formulas {0} is the row's number and {1} the one before."""
    return {
        f"{letter}{n}": x.format(n, n - 1) if isinstance(x, str) else x
        for n, row in enumerate(rows, 1)
        for letter, x in zip("ABCDEFGH", row, strict=False)
        if x is not None
    }


KINDS = ["Rent", "Food", "Travel", "Phone"]
LOG = grid(("Kind", "Cost"), *((KINDS[n * n % 7 % 4], 7**n % 401) for n in range(40)))


@pytest.mark.parametrize("end", [41, 35])
def test_conditional_sums_are_wrong_only_if_their_list_has_outgrown_them(tmp_path, end):
    rule = "=SUMIF(Log!$A$2:$A${end},A{0},Log!$B$2:$B${end})"
    rows = ((x, 900, rule.replace("{end}", str(end)), "=B{0}-C{0}") for x in KINDS)
    sheets = {"Log": LOG, "Summary": grid(("Kind", "Budget", "Spent", "Left"), *rows)}
    expected = {f"C{n}": rule.format(n, end=41) for n in range(2, 6) if end < 41}
    assert repairs(without_values(sheets, tmp_path / "a.xlsx")) == expected


@pytest.mark.parametrize("rule", ["=RANK(B{0},%s)", "=B{0}/SUM(%s)"])
def test_a_list_that_was_copied_without_dollars(tmp_path, rule):
    rows = ((f"Part {n}", 7**n % 401, rule % f"B{n}:B{n + 9}") for n in range(2, 12))
    path = without_values({"S": grid(("Item", "Cost", "Place"), *rows)}, tmp_path / "a.xlsx")
    assert repairs(path) == {f"C{n}": rule.format(n) % "$B$2:$B$11" for n in range(3, 12)}


def test_the_last_band_needs_no_upper_bound(tmp_path):
    rule = "=MAX(0,MIN($B$1,B{0})-A{0})"
    bands = [(0, 377, rule), (377, 1251, rule), (1251, 1500, rule), (1500, None, "=MAX(0,$B$1-A6)")]
    cells = grid(("Income", 640), ("From", "To", "In band"), *bands)
    assert repairs(without_values({"S": cells}, tmp_path / "a.xlsx")) == {}


def test_the_typed_past_of_a_forecast_by_a_rate_in_its_formula(tmp_path):
    sales = ["Sales", 4100, 4480, 4975, *(f"={x}2*1.08" for x in "DEFG")]
    capex = ["Capex", 200, 190, 240, *(f"={x}2*0.045" for x in "EFGH")]
    cells = grid(["Year", *range(2021, 2028)], sales, capex)
    assert repairs(without_values({"S": cells}, tmp_path / "a.xlsx")) == {}


def test_an_opening_balance_is_no_odd_row(tmp_path):
    rows = ((KINDS[n % 4], 7**n % 401, "=B{0}*1.2", "=D{1}-C{0}") for n in range(80))
    cells = grid(("Kind", "Net", "Gross", "Balance"), ("Opening", None, None, 20_000), *rows)
    assert databots.scan(save({"S": cells}, tmp_path / "a.xlsx")).findings.empty


def test_one_pasted_number_of_many_digits_shows_its_formula(tmp_path):
    cells = grid(("Net", "=1400.5*2"), ("Rate", 0.175), ("Tax", 490.175), ("Due", "=B1+B3"))
    assert repairs(save({"S": cells}, tmp_path / "a.xlsx")) == {"B3": "=B1*B2"}


def test_a_table_column_as_xlsxwriter_names_it(tmp_path):
    columns = [{"header": "Qty"}, {"header": "Unit price"}]
    columns += [{"header": "Amount", "formula": "=[@Qty]*[@[Unit price]]"}]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.add_table("A1:C9", {"data": [[n, 7**n % 41] for n in range(8)], "columns": columns})
        sheet.write("C5", 50)
    faults = audit(open_book(tmp_path / "a.xlsx")).faults
    assert [(fault.cell, fault.expected) for fault in faults] == [((4, 2), 3 * 15)]


def test_a_result_is_not_odd_for_an_input_that_is_listed(tmp_path):
    rows = ((f"Part {n}", 50 + 7**n % 41, "=B{0}+9", 3 + n % 5, "=C{0}*D{0}") for n in range(60))
    cells = grid(("Item", "Opening", "Closing", "Cost", "Value"), *rows)
    del cells["C12"]
    assert databots.scan(save({"S": cells}, tmp_path / "a.xlsx")).findings.cell.tolist() == ["C12"]
