"""`databots watch`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated, Any

import typer

from rspn.cli import reads_tables


@reads_tables("sheet", "range")
def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[FILE|URL]",
            help="A CSV file, - for standard input, an SQLite file or a SQLAlchemy URL.",
        ),
    ] = "-",
    once: Annotated[bool, typer.Option("--once", help="Stop at the end of the file.")] = False,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="The time column, if it is not found.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Keep the state here, and resume from it. Without this, a followed file or table "
            "resumes from the user's state folder, and --once and standard input keep nothing.",
        ),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Discard the saved state.")] = False,
    key: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The table's column that rises with each new row."),
    ] = None,
    **reading: Any,
) -> None:
    """Follow a growing table, and print a JSON line for each odd event."""
    with _stop_on_signals() as stop:
        from databots.watching import Request, Watcher, follow

        request = Request(source, once, state, fresh, reading.pop("table"), key)
        watcher = Watcher(time, **reading)
        try:
            follow(request, watcher, lambda alert: print(alert.json(), flush=True), stop)
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _stop_on_signals() -> Iterator[Event]:
    """The first Ctrl-C or SIGTERM asks for a clean stop, and a second acts as usual."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def put_back() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        put_back()
        stop.set()

    for number in usual:
        signal.signal(number, ask)
    try:
        yield stop
    finally:
        put_back()
