"""Values as they were before a step ran, to find what it wrote and to undo that."""

import copy
from typing import Any, NamedTuple

import torch

from rspn.engine.internals import no_dispatch, no_torch_function, version_of
from rspn.engine.watch.kinds import contents, same
from rspn.engine.watch.paths import MISSING, Link, Path, is_within


class Changes(NamedTuple):
    assigned: list[Path]
    """Places that hold another value."""
    overwritten: list[Path]
    """Tensors and arrays that were changed in place."""
    resized: list[Path]
    """Collections that gained or lost items."""

    def paths(self) -> list[Path]:
        return [*self.assigned, *self.overwritten, *self.resized]


class Snapshot:
    def __init__(self) -> None:
        self._places: dict[Path, tuple[Any, Any]] = {}
        self._keys: list[tuple[Path, Any, Any, list[Any]]] = []
        self._collections: dict[Path, tuple[Any, Any]] = {}
        self._arrays: dict[Path, tuple[Any, Any, Any]] = {}

    def keep_place(self, path: Path, holder: Any, value: Any) -> None:
        self._places[path] = holder, value

    def keep_keys(self, path: Path, holder: Any, kind: Any, keys: list[Any]) -> None:
        self._keys.append((path, holder, kind, keys))

    def keep_collection(self, path: Path, collection: Any) -> Any:
        """Returns a copy."""
        if not hasattr(collection, "clear"):
            return collection
        self._collections[path] = collection, copy.copy(collection)
        return self._collections[path][1]

    def keep_array(self, path: Path, array: Any) -> Any:
        """Returns its contents."""
        with no_torch_function(), no_dispatch():
            before = array.detach().clone() if isinstance(array, torch.Tensor) else array.copy()
            self._arrays[path] = array, before, (version(array), contents(array))
        return self._arrays[path][2][1]

    def value_before(self, path: Path) -> Any:
        if path in self._arrays and self._is_overwritten(path):
            return self._arrays[path][1]
        return self._places.get(path, (None, MISSING))[1]

    def changes(self) -> Changes:
        resized = [p for p, pair in self._collections.items() if self._is_resized(p, *pair)]
        assigned = [
            path
            for path, (holder, before) in self._all_places().items()
            if not is_within(path, resized) and not _is_kept(path[-1].read(holder), before)
        ]
        overwritten = list(filter(self._is_overwritten, self._arrays))
        outermost = [p for p in assigned if not is_within(p[:-1], assigned)]
        return Changes(outermost, overwritten, resized)

    def undo(self) -> None:
        changes = self.changes()
        for path in changes.resized:
            collection, before = self._collections[path]
            collection.clear()
            (getattr(collection, "update", None) or collection.extend)(before)
        for path, (holder, before) in self._all_places().items():
            if not _is_kept(path[-1].read(holder), before):
                path[-1].write(holder, before)
        for path in changes.overwritten:
            array, before, _ = self._arrays[path]
            if isinstance(array, torch.Tensor):
                array.detach_().data.copy_(before) if array.grad_fn else array.data.copy_(before)
            else:
                array[...] = before

    def _all_places(self) -> dict[Path, tuple[Any, Any]]:
        """With those that were empty, and are no longer."""
        new = {
            (*path, Link(kind, key)): (holder, MISSING)
            for path, holder, kind, keys in self._keys
            if path[-1].kind != "fixed" or kind == "class"  # a module may import more
            for key in (vars(holder) if kind == "class" else holder)
            if key not in keys
        }
        return self._places | new

    def _is_overwritten(self, path: Path) -> bool:
        array, _, before = self._arrays[path]
        return (version(array), contents(array)) != before

    def _is_resized(self, path: Path, now: Any, before: Any) -> bool:
        if len(now) != len(before) or (isinstance(now, dict) and list(now) != list(before)):
            return True
        first = Link("item", next(iter(now), 0) if isinstance(now, dict) else 0)
        return (*path, first) not in self._places and now != before  # it is compared whole


def _is_kept(now: Any, before: Any) -> bool:
    return same(now, before) or (type(now) is type(before) is type([].append) and now == before)


def version(array: Any) -> int:
    return version_of(array) if isinstance(array, torch.Tensor) and not array.is_inference() else 0
