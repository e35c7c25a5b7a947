"""The About sheet."""

import re
import textwrap

from rspn.cells.sheets import Sheet
from rspn.runs import Run
from rspn.tables.columns.encodings import Amount, Category, Choice, Quantity
from rspn.tables.schema import Schema
from rspn.training.monitoring.picture import signals_of

_LINE = 105
WORKING = (
    "To add rows, select a whole live row by its number and fill it down. The working is folded "
    "away before the note column; the + above the columns opens it. An empty row shows nothing."
)
WEIGHTS = (
    "Weights has each weight in a named range, blue above 0 and red below. Change one and every "
    "answer follows."
)
USE = {
    "cases": "On Predict, type one case a row in the yellow cells. The blue cells answer.",
    "steps": "On Predict, type one time step a row in the yellow cells. The blue cells answer. "
    "Each row goes on from the one above, and an empty row starts a new sequence.",
    "rows": "On Predict, type one case a row in the yellow cells, where blanks are allowed. The "
    "blue cells answer. The note marks a value unlike those that the network learned from.",
    "sequences": "On Predict, type one step a row in the yellow cells. Keep the rows of a sequence "
    "together and in order. Each of them shows the answer for the whole sequence.",
}
INTERVAL = "The true value should lie between the lower_ and upper_ answers nine times in ten."
_MEASURES = {
    "rmse": "Root mean square error",
    "mae": "Mean absolute error",
    "r2": "Share of the variance explained",
    "coverage": "Share of true values within the 90% interval",
    "accuracy": "Share of right answers",
    "auc": "Area under the ROC curve",
    "log_loss": "Log loss of the probabilities",
}
_SCORED = {
    "": "",
    "latest_": ", on the latest rows after learning from the earlier ones",
    "without_leaks_": ", without the columns that give the target away",
}
_LEAKS = (
    "Some input columns give the target away, so these scores flatter unless you know those "
    "columns in time. The run's report.txt names them."
)


def about_sheet(run: Run, title: str, usage: list[str], holds: list[str], scored: bool) -> Sheet:
    """`holds` says what in the file comes from data. `scored`: the run's metrics still apply."""
    sheet = Sheet("About")
    sheet.line(title, style="title")
    sheet.line("Plain formulas compute it: there are no macros, add-ins or circular references.")
    _section(sheet, "How to use it", usage)
    _graph(sheet, run)
    scores = {k.removeprefix("test/"): v for k, v in run.metrics.items() if k.startswith("test/")}
    if scores and scored:
        remarks = ["As the run recorded them. Changing a weight leaves them out of date."]
        remarks += [_LEAKS] * any(name.startswith("without_leaks_") for name in scores)
        _section(sheet, "Test scores", remarks)
        for name, score in scores.items():
            row = sheet.line(name, "", _meaning(name) if run.reads_tables else "")
            is_small = isinstance(score, float) and 0 < abs(score) < 0.01
            sheet.put(row, 1, "" if score is None else score, "score" + ":0.00E+00" * is_small)
    else:
        _section(sheet, "Test scores", ["These weights have no held-out score."])
    _section(sheet, "What in this file comes from the data", holds)
    return sheet


def revealed(schema: Schema, has_summary: bool) -> list[str]:
    """What a table model's columns put in the file."""
    columns = {column.name: column for column in (*schema.inputs, *schema.known, *schema.targets)}
    lines = [f"The names of the columns {', '.join(columns)}."]
    if numbers := [name for name, column in columns.items() if isinstance(column, Quantity)]:
        lines.append(f"The mean, spread, lowest and highest value of {', '.join(numbers)}.")
    for name, column in columns.items():
        if isinstance(column, Amount):
            lines.append(f"The mean and spread of {name}.")
        elif isinstance(column, Choice):
            lines.append(f"The {len(column.labels):,} classes of {name}.")
        elif isinstance(column, Category):
            line = f"{len(column.labels):,} categories of {name}"
            line += ", each with its mean effect on the target" * bool(column.codes)
            line += f". The rarest stands for {column.fewest:,} of the rows" * column.marks_absent
            is_kept = name in schema.profiles and schema.profiles[name].overruled
            lines.append(f"{line}." + " They were kept on purpose, by --category." * is_kept)
    if has_summary and schema.job == "forecast":
        lines.append("On Summary: mean errors over the steps that were held out.")
    elif has_summary:
        lines.append("On Summary: the drivers, their effects, and counts and means of many rows.")
    return lines


def rows_held(rows: int) -> str:
    return f"The {rows:,} rows that fill the yellow cells." if rows else "No row of data."


def _meaning(score: str) -> str:
    """A score of `rspn fit` in words. Any other prefix than those in _SCORED names a baseline."""
    found = re.match(rf"(.*?)({'|'.join(_MEASURES)})", score)
    if found is None:
        return ""
    baseline = f" of a plain baseline: the {found[1].replace('_', ' ').strip()}"
    return _MEASURES[found[2]] + _SCORED.get(found[1], baseline)


def _section(sheet: Sheet, heading: str, paragraphs: list[str]) -> None:
    sheet.line(heading, style="subtitle", gap=1)
    for paragraph in paragraphs:
        for line in textwrap.wrap(paragraph, _LINE, initial_indent="• ", subsequent_indent="   "):
            sheet.line(line)


def _graph(sheet: Sheet, run: Run) -> None:
    net, wiring = run.net, run.net.wiring
    rows: list[list[str]] = [
        [name, "input", "", signals_of(net, name), ""] for name in wiring.inputs
    ]
    for name in wiring.feeds:
        reads = ", ".join(str(edge).replace("'", "") for edge in wiring.edges_into(name))
        count = sum(weight.numel() for weight in net[name].parameters())
        rows.append([name, type(net[name]).__name__, reads, signals_of(net, name), f"{count:,}"])
    headings = ["Name", "Kind", "Reads", "Gives", "Weights"]
    sheet.line(
        f"The graph, which answers with {', '.join(wiring.outputs)}", style="subtitle", gap=1
    )
    sheet.line(*headings, style="heading")
    for row in rows:
        sheet.line(*row, style="label")
    for column, texts in enumerate(zip(headings, *rows, strict=True)):
        sheet.fit(column, [" " * (_LINE // 6), *texts, *(run.metrics if column == 0 else [])])
