"""The `databots` command. Each command imports what it needs itself, so that `--help` is quick."""

from collections.abc import Sequence

from databots.cli.colony import colony
from databots.cli.find import find
from databots.cli.invent import invent
from databots.cli.scan import scan
from databots.cli.watch import watch
from rspn.cli import new_app, run_app

app = new_app("Find the tables in a workbook, spot odd cells and invent better rows.")
for command in (scan, find, watch, invent, colony):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, "databots", arguments)
