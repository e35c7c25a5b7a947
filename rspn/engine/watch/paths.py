"""Where a value is kept, as a chain of lookups that also holds for another object of like form."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from torch.jit import ScriptModule


class _Missing:
    def __repr__(self) -> str:
        return "nothing"


MISSING: Any = _Missing()
"""The value at a place that is empty."""


class Fixed:
    """The start of a path that does not depend on the roots: a class, or a module's globals."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and other.value is self.value


class Link(NamedTuple):
    """One lookup. An `entry` is an item that may be missing, and `class` one of a class's own.

    A `context` is what a ContextVar holds.
    """

    kind: Literal["fixed", "item", "entry", "attribute", "class", "context"]
    key: Any

    def read(self, holder: Any) -> Any:
        match self.kind:
            case "fixed":
                return self.key.value
            case "item":
                return holder[self.key]
            case "entry":
                return holder.get(self.key, MISSING)
            case "context":
                return holder.get(MISSING)
            case "class":
                return vars(holder).get(self.key, MISSING)
        try:
            return getattr(holder, self.key)
        except (AttributeError, ValueError):  # an empty slot or cell
            return MISSING

    def write(self, holder: Any, value: Any) -> None:
        if value is MISSING and self.read(holder) is MISSING:
            return
        if self.kind == "context":
            holder.set(value)
        elif self.kind in ("item", "entry"):
            holder.pop(self.key) if value is MISSING else holder.__setitem__(self.key, value)
        else:
            plain: Any = type if self.kind == "class" else object  # which passes over `frozen`
            plain = type(holder) if isinstance(holder, ScriptModule) else plain
            if value is MISSING:
                plain.__delattr__(holder, self.key)
            else:
                plain.__setattr__(holder, self.key, value)


Path = tuple[Link, ...]
Roots = Mapping[str, Any]


def module_path(name: str, table: str = "_modules") -> Path:
    """The path of a dotted name whose parts are modules, but for the last, which is in `table`."""
    root, *parts = name.split(".")
    path = [Link("entry", root)]
    for part, kept_in in zip(parts, [*["_modules"] * len(parts), table][1:], strict=True):
        path += [Link("attribute", "__dict__"), Link("item", kept_in), Link("entry", part)]
    return tuple(path)


def read(roots: Roots, path: Path) -> Any:
    return functools.reduce(lambda holder, link: link.read(holder), path, roots)


def write(roots: Roots, path: Path, value: Any) -> tuple[Any, Link, Any]:
    """Put `value` at `path`, in a copy of any tuple on the way. Returns what was overwritten."""
    holder, link = read(roots, path[:-1]), path[-1]
    if isinstance(holder, tuple):
        items = [*holder[: link.key], value, *holder[link.key + 1 :]]
        return write(roots, path[:-1], getattr(holder, "_make", type(holder))(items))
    if isinstance(holder, functools.partial):
        return write(roots, path[:-1], functools.partial(holder.func, *value, **holder.keywords))
    before = link.read(holder)
    link.write(holder, value)
    return holder, link, before


@contextmanager
def replaced(roots: Roots, values: Iterable[tuple[Path, Any]]) -> Iterator[None]:
    """For a while, each path holds the value given for it."""
    overwritten = []
    try:
        for path, value in values:
            overwritten.append(write(roots, path, value))
        yield
    finally:
        for holder, link, before in reversed(overwritten):
            link.write(holder, before)


def is_within(path: Path, others: Iterable[Path]) -> bool:
    return any(path[: len(other)] == other for other in others)


def describe(roots: Roots, path: Path) -> str:
    """The path as the user would write it, such as `cell.gains[0]`."""
    holder: Any = roots
    text, named = "", True
    for link in path:
        if link == ("attribute", "__closure__"):
            variables = holder.__code__.co_freevars
        elif link.kind == "fixed":
            text = getattr(link.key.value, "__name__", "")
        elif isinstance(holder, tuple) and type(link.read(holder)).__name__ == "cell":
            text = variables[link.key]
        elif link.key not in _UNSPOKEN and (
            link.kind == "item" or (link.kind == "entry" and not named)
        ):
            text += f"[{link.key!r:.40}]"
        elif link.key not in _UNSPOKEN:
            text += f".{link.key}"
        named = link.kind == "fixed" or link.key in _UNSPOKEN
        holder = link.read(holder)
    return text.removeprefix(".")


_UNSPOKEN = (
    MISSING,
    "__dict__",
    "_parameters",
    "_buffers",
    "_modules",
    "cell_contents",
    "__self__",
)
