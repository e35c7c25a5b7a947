"""The reference's pages: Python's public names for mkdocstrings, and the commands from Typer."""

import inspect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from doctools.public import PACKAGES, methods, public_names

COMMANDS = ("rspn", "databots")
_DOCUMENTED_ATTRIBUTE = re.compile(r'^    ([a-z]\w*)(?::| =).*\n    """', re.MULTILINE)


def reference_pages() -> Iterator[tuple[str, str, str]]:
    """Each page's title, file name and Markdown."""
    for command in COMMANDS:
        yield f"The {command} command", f"{command}-command.md", _command_page(command)
    for package in PACKAGES:
        names = {path: value for path, value in public_names().items() if _home(path) == package}
        entries = [_entry(path, names[path]) for path in sorted(names, key=_plainest_first)]
        yield package, f"{package}.md", "\n".join([f"# {package}\n", *entries])


def _command_page(command: str) -> str:
    typer = [sys.executable, "-m", "typer", "--app", "app", f"{command}.cli", "utils", "docs"]
    options = ["--name", command, "--title", f"The {command} command"]
    return subprocess.check_output([*typer, *options], encoding="utf-8")


def _home(path: str) -> str:
    parent = path.rpartition(".")[0]
    return parent if parent in PACKAGES else path.partition(".")[0]


def _plainest_first(path: str) -> tuple[bool, str]:
    parent, _, name = path.rpartition(".")
    return parent not in PACKAGES, name.lower()


def _entry(path: str, value: Any) -> str:
    """mkdocstrings reads the source, where lazy names do not show, so it gets the definition."""
    options: dict[str, Any] = {"heading": path, "toc_label": path.rpartition(".")[2]}
    if inspect.isclass(value):
        members = [*_DOCUMENTED_ATTRIBUTE.findall(inspect.getsource(value)), *methods(value)]
        options["members"] = options["inherited_members"] = members or False
    return f"::: {value.__module__}.{value.__qualname__}\n    options: {json.dumps(options)}\n"
