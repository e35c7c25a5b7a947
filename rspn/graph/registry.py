"""Names for nodes and tasks, so that configs and saved runs never hold code."""

import functools
import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from rspn.errors import InputError
from rspn.files import PathLike

T = TypeVar("T")

_BUILT_IN = {"node": ["rspn.nodes", "rspn.runs"], "task": ["rspn.tasks", "rspn.tabular"]}
_registered: dict[tuple[str, str], Any] = {}


def register(name: str) -> Callable[[T], T]:
    """Name a Node, Task or `torch.nn.Module` class, or a function, for YAML and saved runs.

    Args:
        name: What a config gives as its `type`, and a run saves in place of the code.

    Returns:
        A decorator, which leaves the class or function as it is.
    """
    if not isinstance(name, str):
        raise InputError('register needs a name, as in @rspn.register("leaky").')

    def add(entry: Any) -> Any:
        kind = _kind_of(entry)
        if not entry.__module__.startswith("rspn."):
            _import_built_in(kind)  # their names are taken first
        earlier = _registered.get((kind, name), entry)
        # A notebook cell that runs again defines the same class again.
        if earlier.__qualname__ != entry.__qualname__ or (
            earlier.__module__ != entry.__module__ and earlier.__module__.startswith("rspn.")
        ):
            raise InputError(
                f"The {kind} name {name!r} is taken by {earlier.__module__}.{earlier.__qualname__}."
            )
        _registered[kind, name] = entry
        entry.registered_name = name
        return entry

    return add


def lookup(kind: str, name: str) -> Any:
    _import_built_in(kind)
    if (kind, name) not in _registered:
        _load_installed_plugins()
    if (kind, name) not in _registered:
        raise InputError(
            f"No {kind} is called {name!r}. If it is your own, import its file first, or pass "
            f"--plugin FILE.py. Known: {', '.join(names(kind))}."
        )
    return _registered[kind, name]


def names(kind: str) -> list[str]:
    _import_built_in(kind)
    return sorted(name for entry_kind, name in _registered if entry_kind == kind)


def name_of(entry: Any) -> str:
    """The registered name of an object's own class; a subclass does not inherit one."""
    name = vars(type(entry)).get("registered_name")
    if name is None:
        raise InputError(
            f"{type(entry).__name__} has no registered name, so it cannot be saved. "
            'Put @rspn.register("name") above the class.'
        )
    return str(name)


def load_plugin(path: PathLike) -> None:
    """Run a user's Python file, so that its nodes and tasks register."""
    file = Path(path)
    spec = importlib.util.spec_from_file_location(f"rspn_plugin_{file.stem}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"The plug-in {file} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def _kind_of(entry: Any) -> str:
    if not isinstance(entry, type):
        return "function"
    return entry.kind if getattr(entry, "kind", None) in _BUILT_IN else "module"  # type: ignore[attr-defined]


def _import_built_in(kind: str) -> None:
    for home in _BUILT_IN.get(kind, []):
        importlib.import_module(home)


@functools.cache
def _load_installed_plugins() -> None:
    for entry_point in importlib.metadata.entry_points(group="rspn.plugins"):
        entry_point.load()
