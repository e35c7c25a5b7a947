"""A run at a glance, for `rspn show` and for a notebook."""

import json
from contextlib import suppress

from rspn.network import Network
from rspn.notebook import as_html
from rspn.runs import Run
from rspn.runs.metrics import finite_metrics, metric_lines
from rspn.runs.store import METRICS, PICTURE, REPORT
from rspn.training.growth.pictures import draw_run
from rspn.training.monitoring.picture import signals_of

HEADINGS = ("Name", "Kind", "Reads", "Gives", "Weights")
_MOST_DRAWN = 200
"""Nodes. A picture of more cannot be read at a notebook's width."""


def graph_rows(run: Run) -> list[tuple[str, ...]]:
    """A row under HEADINGS for each input and each node."""
    net, wiring = run.net, run.net.wiring
    rows: list[tuple[str, ...]] = [(n, "input", "", signals_of(net, n), "") for n in wiring.inputs]
    for name in wiring.feeds:
        reads = ", ".join(str(edge).replace("'", "") for edge in wiring.edges_into(name))
        weights = f"{sum(weight.numel() for weight in net[name].parameters()):,}"
        if "prune" in run.config:
            kept = sum(int(weight.count_nonzero()) for weight in net[name].parameters())
            weights = f"{kept:,} of {weights}"
        rows.append((name, type(net[name]).__name__, reads, signals_of(net, name), weights))
    return rows


def run_as_html(run: Run) -> str:
    """A fitted run's report and picture. For any other, its graph and its metrics."""
    import pandas as pd

    title = f"Run {run.path.name}" if run.path else "Run, not saved"
    report, picture = (_own_file(run, name) for name in (REPORT, PICTURE))
    if report and picture:
        return as_html(title, report.decode(), picture)
    weights = sum(weight.numel() for weight in run.net.parameters())
    facts = f"A {type(run.net).__name__} of {weights:,} weights."
    facts += f" Engine in training: {run.engine_used}." * bool(run.engine_used)
    metrics = "".join(f"{line}\n" for line in metric_lines(run.metrics))
    if not isinstance(run.net, Network):
        return as_html(title, facts, f"{run.net}\n", metrics)
    rows = graph_rows(run)
    picture = draw_run(run, "png") if len(rows) <= _MOST_DRAWN else None
    gates = "".join(f"{name} = {formula}\n" for name, formula in run.gates.items())
    table = pd.DataFrame(rows, columns=HEADINGS)
    return as_html(title, facts, report.decode() if report else metrics, picture, table, gates)


def _own_file(run: Run, name: str) -> bytes | None:
    """None if the folder has gone, or holds another run by now."""
    if run.path and run.reads_tables:
        with suppress(OSError, ValueError):
            if json.loads((run.path / METRICS).read_bytes()) == finite_metrics(run.metrics):
                return (run.path / name).read_bytes()
    return None
