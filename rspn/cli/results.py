"""Printing results."""

from typing import Any

import typer


def print_metrics(metrics: dict[str, Any], *heading: str) -> None:
    """In one write, so that the jobs of a sweep do not mix their lines."""
    from rspn.runs.metrics import metric_lines

    if lines := [*heading, *metric_lines(metrics)]:
        typer.echo("\n".join(lines))
