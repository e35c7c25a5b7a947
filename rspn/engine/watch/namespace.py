"""The attributes of an object, a class or a module, of which a step reads some by name."""

import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from rspn.engine.watch import guard, kinds
from rspn.engine.watch.guard import Test
from rspn.engine.watch.paths import MISSING, Link, Path

DICT = Link("attribute", "__dict__")
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"training"} | {
    *("_call", "_runner"),  # of rspn's nodes and networks
    *("_flat_weights", "_flat_weight_refs"),  # nn.LSTM renews these from its parameters
}


class Namespace:
    """`holder` is a dict or a class, at `path`. It belongs to the object at `owner`."""

    def __init__(self, path: Path, holder: Any, owner: Path, is_librarys: bool = False) -> None:
        self.path, self.holder, self.owner, self.is_librarys = path, holder, owner, is_librarys
        self.kind: Any = "class" if isinstance(holder, type) else "entry"
        self._table = vars(holder) if self.kind == "class" else holder
        self.keys = list(self._table)
        """As they were before the step ran."""

    def links(self, names: Iterable[Any]) -> list[Link]:
        """To those of `names` that it has, and that need a test."""
        present = set(self.keys) - _BOOKKEEPING
        links = [Link(self.kind, name) for name in names if name in present]
        return [to for to in links if not (self.is_librarys and _is_harmless(to.read(self.holder)))]

    def all_names(self) -> list[Any]:
        """Except methods, since one that runs is followed by its name."""
        return [
            name
            for name in self.keys
            if not str(name).startswith("__")
            if self.kind != "class" or getattr(self._table.get(name), "__name__", None) != name
        ]

    def key_tests(self, names: set[str] | None) -> Iterator[Test]:
        """It must gain none of these names, or with None, no name at all."""
        if self.is_librarys:  # it gains names as more of it is imported
            return
        path, before = (*self.path, DICT) if self.kind == "class" else self.path, self.keys
        keys = frozenset([*before, *self._table])
        for key in keys.difference(before):
            yield Test((*self.path, Link(self.kind, key)), guard.IS, (MISSING,))
        if names is not None:
            yield Test(path, guard.LACKS, (len(before), frozenset(names - keys)))
        elif path[-1].key == "_modules":  # a Sequential goes by their order
            yield Test(path, guard.LISTED, (before,))
        else:
            yield Test(path, guard.ONLY, (len(before), keys))


def _is_harmless(item: Any) -> bool:
    """Whether this attribute of a library's module is code that needs no test."""
    if isinstance(item, types.FunctionType):
        return kinds.home_of(item).partition(".")[0] != "random"
    if isinstance(item, type):
        return not kinds.is_compiled(item) or kinds.has_pure_home(item)
    return kinds.is_pure_code(item)
