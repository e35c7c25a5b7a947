"""Printing results."""

from typing import Any

import typer


def print_metrics(metrics: dict[str, Any], *heading: str) -> None:
    """In one write, so that the jobs of a sweep do not mix their lines."""
    width = max(map(len, metrics), default=0)
    shown = {name: f"{v:.6g}" if isinstance(v, float) else v for name, v in metrics.items()}
    if lines := [*heading, *(f"{name:<{width}}  {value}" for name, value in shown.items())]:
        typer.echo("\n".join(lines))
