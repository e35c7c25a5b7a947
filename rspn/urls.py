"""Telling a database's URL from a file's name, so that no message repeats its password."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from urllib.parse import quote

_DRIVE = re.compile(r"\A(?:\\\\\?\\)?[A-Za-z]:(?=[\\/](?![^\\/]*:))")
_URL = re.compile(r"://|^\s*\w[\w+]+:/|:.*@|^[^/]+//.*[:@]|(?i:(^|[\s;?&])(password|pwd)\s*=)")
_STRUCK_OUT = "<a database's URL>"


def is_url(source: str | os.PathLike[str]) -> bool:
    """A mistyped URL counts too, or "no such file" would repeat its password."""
    text = _DRIVE.sub("", str(source))
    # Unlike Path.exists, this never raises.
    return bool(_URL.search(text)) and ("://" in text or not os.path.exists(source))  # noqa: PTH110


def without_urls(message: str, arguments: Sequence[str]) -> str:
    """An error about a command line, on which a URL may stand anywhere, or be cut by a space."""
    values = [re.sub(r"^--[\w-]+=", "", argument) for argument in arguments]
    first = next((index for index, value in enumerate(values) if is_url(value)), len(values))
    secret = [value for value in values[first:] if "@" in value or is_url(value)]
    forms = {form for value in secret for form in (value, repr(value)[1:-1], str(Path(value)))}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, _STRUCK_OUT)
    return message


def sqlite_uri(file: PurePath) -> str:
    """SQLite takes no host, so a Windows share's server is a part of the path: file:////server."""
    path = re.sub(r"^//\?/(UNC/)?", lambda long: "//" if long[1] else "", file.as_posix())
    return f"file://{'' if path.startswith('/') else '/'}{quote(os.fsencode(path), '/:')}"
