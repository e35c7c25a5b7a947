"""Which names are public, and what their docstrings must say."""

import dataclasses
import functools
import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

from doctools.pages import PAGES, README, TUTORIALS

PACKAGES = ("rspn", "rspn.nodes", "rspn.tasks", "rspn.estimators", "databots")
"""All that these export is public. Other packages also export names only for each other."""
FOR_DEVELOPERS = ("architecture.md", "contributing.md")


@functools.cache
def public_names() -> dict[str, Any]:
    """The packages' exports, the classes of their results, and what else the manual shows."""
    found = [*_exported().items(), *((path, _resolved(path)) for path in sorted(_shown()))]
    for path, value in _exported().items():
        if path.count(".") == 1:
            found += [(f"{kind.__module__}.{kind.__name__}", kind) for kind in _results(value)]
    names: dict[str, Any] = {}
    for path, value in found:
        is_definition = inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))
        if is_definition and value not in names.values():
            names[path] = value
    return names


def methods(cls: type) -> dict[str, Any]:
    """A class's own public methods and properties, less those that a base class explains."""
    exported = _exported().values()
    bases = [base for base in cls.__mro__[1:] if not _is_ours(base) or base in exported]
    found = {}
    for owner in reversed([base for base in cls.__mro__ if base not in bases]):
        for name, member in vars(owner).items():
            function = getattr(member, "fget", None) or getattr(member, "func", None) or member
            function = getattr(function, "__func__", function)
            is_new = name == "forward" or not any(hasattr(base, name) for base in bases)
            if inspect.isfunction(function) and not name.startswith("_") and is_new:
                found[name] = function
    return found


def gaps(value: Any) -> Iterator[str]:
    """What the docstring of a function or class leaves out."""
    text = inspect.cleandoc(value.__doc__ or "")
    if not text or text.startswith(f"{value.__name__}("):  # the one that a dataclass is given
        yield "a docstring"
    entries = set(re.findall(r"^    \**(\w+):", text, re.MULTILINE))
    yield from (f"the argument {name}" for name in _arguments(value) if name not in entries)
    if not inspect.isclass(value) and _arguments(value):
        gives = inspect.unwrap(value).__annotations__.get("return") not in (None, "None")
        if gives and not re.search(r"^(Returns|Yields):$", text, re.MULTILINE):
            yield "its result"


def _arguments(value: Any) -> list[str]:
    if inspect.isclass(value) and not dataclasses.is_dataclass(value):
        if hasattr(value, "_fields"):
            return list(value._fields)
        if "__init__" not in vars(value):
            return []  # its base explains them
        value = value.__init__
    names = inspect.signature(value).parameters
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def _shown() -> Iterator[str]:
    for page in [README, *PAGES, *TUTORIALS]:
        if page.name not in FOR_DEVELOPERS:
            text = page.read_text("utf-8")
            yield from re.findall(r"\b(?:rspn|databots)(?:\.\w+)+", text)
            for home, names in re.findall(r"from ((?:rspn|databots)[\w.]*) import ([\w, ]+)", text):
                yield from (f"{home}.{name.split()[0]}" for name in names.split(","))


def _resolved(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except AttributeError:
        return None  # an entry point or a registered name, such as rspn.plugins


def _results(value: Any) -> Iterator[type]:
    for function in methods(value).values() if inspect.isclass(value) else [value]:
        result = function.__annotations__.get("return") if _arguments(function) else None
        for kind in (result, *getattr(result, "__args__", ())):
            if inspect.isclass(kind) and _is_ours(kind):
                yield kind


@functools.cache
def _exported() -> dict[str, Any]:
    paths = [f"{home}.{name}" for home in PACKAGES for name in pkgutil.resolve_name(home).__all__]
    return {path: pkgutil.resolve_name(path) for path in paths}


def _is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").partition(".")[0] in ("rspn", "databots")
