"""Correct workbooks to audit, made otherwise than those that the auditor was trained on."""

import re
from pathlib import Path

import formualizer
import numpy as np
import xlsxwriter

from rspn.tables import column_letters

# [name] is that line in the same year, <name> a year earlier, and $name an assumption.
_STATEMENT = {
    "Units": (1200, "=ROUND(<Units>*(1+$Growth),0)"),
    "Price": (48.5, "=<Price>*(1+$Inflation)"),
    "Revenue": "=[Units]*[Price]",
    "Cost of sales": (31000, "=[Revenue]*$Cost"),
    "Gross profit": "=[Revenue]-[Cost of sales]",
    "Gross margin": "=[Gross profit]/[Revenue]",
    "Operating costs": None,
    "Salaries": (9100, "=<Salaries>*(1+$Inflation)"),
    "Rent": (2400, None),
    "Marketing": (1830, None),
    "Other": (640, None),
    "Total operating costs": "=SUM([Salaries]:[Other])",
    "EBIT": "=[Gross profit]-[Total operating costs]",
    "Interest": "=[Opening debt]*$Interest",
    "Tax": "=MAX(0,[EBIT]-[Interest])*$Tax",
    "Net profit": "=[EBIT]-[Interest]-[Tax]",
    "Debt": None,
    "Opening debt": (20000, "=<Closing debt>"),
    "Repayment": (1500, None),
    "Closing debt": "=[Opening debt]-[Repayment]",
    "Cash": None,
    "Opening cash": (5000, "=<Closing cash>"),
    "Cash flow": "=[Net profit]-[Repayment]",
    "Closing cash": "=[Opening cash]+[Cash flow]",
}
_ASSUMPTIONS = {"Growth": 0.08, "Inflation": 0.03, "Cost": 0.55, "Interest": 0.06, "Tax": 0.25}
_BALANCES = ("Price", "Opening", "Closing")


def financial_model(seed: int = 0) -> dict[str, dict[str, object]]:
    """Each sheet's cells by name: assumptions, and 4 to 12 years of accounts with their total."""
    random = np.random.default_rng(seed)
    years, size = int(random.integers(4, 13)), random.uniform(1, 30)
    inputs: dict[str, object] = {"A1": "Assumption", "B1": "Value"}
    for row, (name, value) in enumerate(_ASSUMPTIONS.items(), 2):
        inputs |= {f"A{row}": name, f"B{row}": round(value * random.uniform(0.8, 1.2), 3)}
    rows = {name: row for row, name in enumerate(_STATEMENT, 4)}
    letters = [column_letters(column) for column in range(years + 2)]
    cells: dict[str, object] = {"A1": "Plan", "A3": "Year", f"{letters[-1]}3": "Total"}

    def written(rule: str, year: int) -> str:
        rule = re.sub(r"\$(\w+)", lambda x: f"Inputs!$B${[*_ASSUMPTIONS].index(x[1]) + 2}", rule)
        rule = re.sub(r"\[(.*?)\]", lambda x: f"{letters[year]}{rows[x[1]]}", rule)
        return re.sub("<(.*?)>", lambda x: f"{letters[year - 1]}{rows[x[1]]}", rule)

    for name, line in _STATEMENT.items():
        row = rows[name]
        cells[f"A{row}"] = name
        for year in range(1, years + 1) if line else ():
            first, rule = (None, line) if isinstance(line, str) else line
            typed = first and round(
                first * (1 if name == "Price" else size) * random.uniform(0.9, 1.1)
            )
            is_typed = first and (year == 1 or not rule)
            cells[f"{letters[year]}{row}"] = typed if is_typed else written(rule, year)
            cells[f"{letters[year]}3"] = 2024 + year
        if line and not name.startswith(_BALANCES):
            total = f"=SUM(B{row}:{letters[years]}{row})"
            cells[f"{letters[-1]}{row}"] = written(line, years + 1) if "margin" in name else total
    return {"Inputs": inputs, "Plan": cells}


def ledger(formulas: int) -> dict[str, dict[str, object]]:
    """Orders with five formulas each, and a subtotal after every fifty."""
    random, names = np.random.default_rng(0), "Order Units Price Net Rebate Tax Gross Margin"
    cells: dict[str, object] = {f"{x}1": y for x, y in zip("ABCDEFGH", names.split(), strict=True)}
    for n in range(2, formulas // 5 + 2):
        if (n - 1) % 51:
            row = [
                f"A{n}",
                int(random.integers(1, 60)),
                round(random.uniform(2, 90), 2),
                f"=B{n}*C{n}",
            ]
            row += [f"=IF(B{n}>40,D{n}*0.05,0)", f"=(D{n}-E{n})*0.2", f"=D{n}-E{n}+F{n}"]
        else:
            row = ["Subtotal", f"=SUM(B{n - 50}:B{n - 1})", None]
            row += [f"=SUM({x}{n - 50}:{x}{n - 1})" for x in "DEFG"]
        cells |= {f"{x}{n}": y for x, y in zip("ABCDEFGH", [*row, f"=E{n}/G{n}"], strict=True)}
    return {"Orders": cells}


def save(sheets: dict[str, dict[str, object]], path: Path) -> Path:
    """With the values that formualizer works out, as a spreadsheet program would store them."""
    with xlsxwriter.Workbook(path) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for cell, content in cells.items():
                sheet.write(cell, content)
    formualizer.recalculate_file(str(path))
    return path
