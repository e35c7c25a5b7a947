"""Joining a source to a watcher, and keeping their state in step with the alerts sent."""

import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

from databots.watching.alert import Alert
from databots.watching.saving import STATE_FILE, locked, read_state, usual_folder, write_state
from databots.watching.sources import PAUSE, GrowingFile, Pipe, Source
from databots.watching.watcher import Watcher
from rspn.errors import InputError
from rspn.tables import HEAD_LINES, BadRow, Piece, ReadOptions, check_choice, is_database
from rspn.tables.columns import Spelling
from rspn.urls import is_url

log = logging.getLogger("databots")

_SECONDS_BETWEEN_SAVES = 5


@dataclass
class Request:
    """What `databots watch` is asked for. A `source` of "-" is standard input."""

    source: str
    once: bool = False
    state: Path | None = None
    fresh: bool = False
    table: str | None = None
    key: str | None = None

    @property
    def is_pipe(self) -> bool:
        if is_url(self.source):  # an error about it as a path would show its password
            return False
        path = Path(self.source)
        return self.source == "-" or path.is_fifo() or path.is_char_device()


def follow(request: Request, watcher: Watcher, send: Callable[[Alert], None], stop: Event) -> None:
    """Send alerts until the stream ends or `stop` is set. A saved watcher replaces `watcher`."""
    _check(request)
    folder = request.state
    if folder is None and not request.once and not request.is_pipe:
        folder = usual_folder(_place(request.source), request.table, request.key, watcher.options)
    with locked(folder) if folder else nullcontext():
        saved: dict[str, Any] = {}
        choices = {"table": request.table, "key": request.key} | watcher.options
        if folder and (folder / STATE_FILE).exists() and not request.fresh:
            saved = read_state(folder)
            watcher = Watcher.restored(saved["watcher"])
            if (before := saved.get("choices", choices | watcher.options)) != choices:
                raise InputError(f"{folder} was saved with {before}. --fresh starts again.")
            log.info("Resuming after %d rows. --fresh starts again.", watcher.rows_seen)
        source = _open(request, watcher.options, saved)
        if not request.once and not watcher.rows_seen:
            log.info("Following. Nothing is reported until about %d rows have come.", HEAD_LINES)

        def save() -> None:
            if folder:
                place = {type(source).__name__: source.snapshot()}
                write_state(folder, {"watcher": watcher.snapshot(), "choices": choices} | place)

        _Loop(source, watcher, send, save).run(request.once, stop, goes_on=folder is not None)


@dataclass
class _Loop:
    source: Source
    watcher: Watcher
    send: Callable[[Alert], None]
    save: Callable[[], None]
    sent: int = 0

    def run(self, once: bool, stop: Event, goes_on: bool) -> None:
        """Alerts go out before the state is saved, so a kill may repeat one but loses none."""
        before = saved_rows = self.watcher.rows_seen
        saved_at = time.monotonic()
        while not stop.is_set() and not self.source.ended:
            pieces = self.source.poll()
            if pieces is None and once:
                break
            has_sent = self._examine(pieces or [])
            is_due = time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES
            if has_sent or (is_due and self.watcher.rows_seen > saved_rows):
                self.save()
                saved_rows, saved_at = self.watcher.rows_seen, time.monotonic()
            if pieces is None:
                time.sleep(PAUSE)
        complete = not stop.is_set() and not goes_on
        self._examine(self.source.close(complete))
        if complete:
            self._send(self.watcher.finish())
        self.save()
        log.info("Rows watched: %d. Alerts: %d.", self.watcher.rows_seen - before, self.sent)

    def _examine(self, pieces: list[Piece]) -> bool:
        before, watcher = self.sent, self.watcher
        for piece in pieces:
            self._send(
                watcher.reject(*piece) if isinstance(piece, BadRow) else watcher.feed(*piece)
            )
        return self.sent > before

    def _send(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            self.send(alert)
        self.sent += len(alerts)


def _check(request: Request) -> None:
    check_choice(request.source, ReadOptions(table=request.table))
    if is_database(request.source):
        return
    if request.key is not None:
        raise InputError("--key is for databases. A file's rows come in their own order.")
    if request.once and request.source != "-":
        Path(request.source).stat()


def _place(source: str) -> str:
    """Links are not followed, since pointing one at a new file is a way to rotate."""
    if not is_url(source):
        return os.path.abspath(source)  # noqa: PTH100
    from rspn.tables.formats.databases import parse_url, sqlite_file

    url = parse_url(source)
    file = sqlite_file(url)
    server = url.username, url.host, url.port, url.query.get("host"), url.query.get("port")
    return _place(str(file)) if file else f"{server}/{url.database}"


def _open(request: Request, options: dict[str, Any], saved: dict[str, Any]) -> Source:
    spelling = Spelling(options["decimal"], options["dates"])
    if is_database(request.source):
        from databots.watching.growing_table import GrowingTable
        from rspn.tables.formats.databases import Database

        database = Database(request.source, decimal=spelling.decimal, dates=spelling.dates)
        table, place = database.table(request.table), saved.get("GrowingTable")
        return GrowingTable(table, request.key, options["time"], not request.once, place)
    if request.source == "-":
        return Pipe(sys.stdin.fileno(), spelling)
    if request.is_pipe:
        return Pipe(os.open(request.source, os.O_RDONLY), spelling)
    return GrowingFile(Path(request.source), spelling, saved.get("GrowingFile"))
