"""The files that a colony reads in a folder."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from databots.scanning.sources import open_source
from databots.world.database_source import is_url
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.sheets import tabs_of

log = logging.getLogger(__name__)

ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".db", ".sqlite", ".sqlite3")
MAX_FILES = 5000
READING = ("sheet", "range", "table", "decimal", "dates")


def is_folder(source: pd.DataFrame | PathLike) -> bool:
    return not (isinstance(source, pd.DataFrame) or is_url(source)) and Path(source).is_dir()


def data_files(folder: Path) -> dict[str, Path]:
    """By their names within the folder. Hidden files, lock files and reports are passed over."""
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith((".", "~$")) for part in name.parts)
        if path.suffix.lower() in ENDINGS and path.is_file() and not is_hidden:
            files[name.as_posix()] = path
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} has over {MAX_FILES:,} files to read. Choose a part of it.")
    for report in [name for name, path in files.items() if _is_report(path)]:
        log.info("Passing over %s, which is an earlier report.", report)
        del files[report]
    if not files:
        raise InputError(f"{folder} has no file that ends in {', '.join(ENDINGS)}.")
    return dict(sorted(files.items()))


def has_column(path: Path, name: str, reading: dict[str, Any]) -> bool:
    """Whether the file can be read with this column ignored."""
    options = {option: reading.get(option) for option in READING}
    try:
        open_source(path, ignore=[name], hidden=reading.get("hidden", False), seed=0, **options)
    except (InputError, OSError):
        return False
    return True


def _is_report(path: Path) -> bool:
    if path.suffix.lower() != ".xlsx":
        return False
    try:
        return [tab.name for tab in tabs_of(path)[:2]] == ["Findings", "Tables"]
    except (InputError, OSError):
        return False  # its scan will say why
