"""The `rspn` command. Each command imports what it needs itself, so that `--help` is quick."""

from collections.abc import Sequence

from rspn.cli.damage import damage
from rspn.cli.export import export, import_
from rspn.cli.fit import fit
from rspn.cli.lesson import lesson
from rspn.cli.options import Overwrite
from rspn.cli.predict import predict
from rspn.cli.reading import Source, reads_tables
from rspn.cli.running import new_app, run_app
from rspn.cli.show import show
from rspn.cli.train import train

__all__ = ["Overwrite", "Source", "app", "main", "new_app", "reads_tables", "run_app"]

app = new_app("Train recurrent and memory networks, and export them as live spreadsheets.")
for command in (train, fit, predict, export, show, lesson, damage):
    app.command()(command)
app.command("import")(import_)


def main(arguments: Sequence[str] | None = None) -> None:
    run_app(app, "rspn", arguments)
