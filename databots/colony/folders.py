"""The files that a colony reads in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from databots.scanning import open_source
from rspn.errors import InputError
from rspn.files import PathLike
from rspn.tables.formats import tabs_of
from rspn.urls import is_url

ENDINGS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".db", ".sqlite", ".sqlite3")
MAX_FILES = 5000
_HIDDEN = (".", "~$")


def is_folder(source: pd.DataFrame | PathLike) -> bool:
    return not (isinstance(source, pd.DataFrame) or is_url(source)) and Path(source).is_dir()


class Folder:
    """`files` are by their names within the folder, and `notes` say what else it holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.files: dict[str, Path] = {}
        found, other_endings = [], set()
        for file in self._visible_files():
            if file.suffix.lower() in ENDINGS:
                found.append(file)
            else:
                other_endings.add(_printable(file.suffix.lower()) or "no ending")
            if len(found) > MAX_FILES:
                raise InputError(f"{path} has over {MAX_FILES:,} files to read. Choose a part.")
        for file in found:
            if not os.path.isfile(file):  # noqa: PTH113, as Path.is_file can raise
                self.leave_out(file, "It is not a file, or its link is broken.")
            elif _is_report(file):
                self.leave_out(file, "It is an earlier report.")
            else:
                self.files[self._name(file)] = file
        if not self.files:
            nothing = f"{path} has no file to read that ends in {', '.join(ENDINGS)}."
            raise InputError(" ".join([nothing, *self.notes[:1]]))
        if other_endings:
            self.notes.append(f"Left out other kinds of file: {', '.join(sorted(other_endings))}")

    def leave_out(self, path: Path, why: Exception | str) -> None:
        name = self._name(path)
        cause = getattr(why, "strerror", None) or str(why).replace(str(path), name)
        self.notes.append(f"Left out {name}: {_printable(cause)}")

    def _visible_files(self) -> Iterator[Path]:
        def refused(error: OSError) -> None:
            self.leave_out(Path(error.filename), error)

        for parent, folders, files in os.walk(self.path, onerror=refused):
            folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
            for link in filter(os.path.islink, (Path(parent, name) for name in folders)):
                self.leave_out(link, "Links to folders are not followed.")
            yield from (Path(parent, x) for x in sorted(files) if not x.startswith(_HIDDEN))

    def _name(self, path: Path) -> str:
        return _printable(path.relative_to(self.path).as_posix())


def has_column(path: Path, name: str, reading: dict[str, Any]) -> bool:
    """Whether the file can be read with this column ignored."""
    options: dict[str, Any] = reading | {"ignore": name, "category": (), "number": ()}
    try:
        open_source(path, **options)
    except (InputError, OSError):
        return False
    return True


def _printable(text: str) -> str:
    """An archive from another system can leave bytes in a name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _is_report(path: Path) -> bool:
    if path.suffix.lower() != ".xlsx":
        return False
    try:
        return [tab.name for tab in tabs_of(path)[:2]] == ["Findings", "Tables"]
    except (InputError, OSError):
        return False  # its scan will say why
