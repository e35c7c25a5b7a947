"""The Python values that can be reached from some roots by the names that a step has used."""

import collections
import contextvars
import functools
import types
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np
import torch

from rspn.engine.internals import script_attributes
from rspn.engine.watch import guard, kinds
from rspn.engine.watch.guard import Test
from rspn.engine.watch.hooks import GLOBAL_HOOKS, HOOKS, has_hooks
from rspn.engine.watch.namespace import DICT, Namespace
from rspn.engine.watch.paths import MISSING, Fixed, Link, Path, Roots, describe, read
from rspn.engine.watch.snapshot import Snapshot
from rspn.errors import NotFusable
from rspn.graph import Node

MOST_VALUES = 20_000
_LONG = 16
"""A collection of more plain values than this is compared whole."""
TABLES = frozenset(["_parameters", "_buffers", "_modules"])
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__name__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    types.CellType: ("cell_contents",),
}

Lesson = Callable[["Survey"], None]


class Survey:
    """Grows as the step runs, always before the line that could read or write what is added.

    It starts from the `lessons` of another survey. `weights` are the paths of
    tensors that a trace does not freeze. Unless `strict`, it passes over what it cannot watch.
    """

    def __init__(
        self,
        roots: Roots,
        lessons: Iterable["Lesson"] = (),
        weights: Iterable[Path] = (),
        strict: bool = True,
    ) -> None:
        self.roots, self.snapshot, self._strict = roots, Snapshot(), strict
        self.names: set[str] = set()
        self.values: dict[Path, Any] = {}
        self._tests: list[Test] = []
        self._paths: dict[int, Path] = {}
        self._namespaces: list[Namespace] = []
        self._open: set[Path] = set()
        self._opening: Any = None
        self._unwatched: dict[str, str] = {}
        self.lessons: list[Lesson] = []
        self._weights = {id(read(roots, path)): path for path in weights}
        self._require((Link("fixed", Fixed(GLOBAL_HOOKS)),), guard.ANY, any(GLOBAL_HOOKS))
        for name in roots:
            self._follow((), roots, Link("entry", name))
        for lesson in list(lessons):
            lesson(self)

    def refuse(self, reason: str) -> None:
        if self._strict:
            raise NotFusable(reason)

    def knows(self, item: Any) -> bool:
        return id(item) in self._paths

    def learn_names(self, names: Iterable[str]) -> None:
        if new := sorted(set(names) - self.names):
            self.lessons.append(lambda survey: survey.learn_names(new))
            self.names.update(new)
            for name in self._unwatched.keys() & new:
                self.refuse(self._unwatched[name])
            for namespace in list(self._namespaces):
                self._follow_names(namespace, new)

    def learn_global(self, scope: dict[str, Any], name: str) -> None:
        start, link = (Link("fixed", Fixed(scope)),), Link("entry", name)
        if (*start, link) not in self.values:
            self.lessons.append(lambda survey: survey.learn_global(scope, name))
            self._follow(start, scope, link)

    def learn_class(self, kind: type) -> None:
        if not self.knows(kind) and not kinds.is_library(kinds.home_of(kind)):
            self.lessons.append(lambda survey: survey.learn_class(kind))
            self._visit_class(kind)

    def learn_object(self, item: Any, tables: Collection[str] | None = None) -> None:
        """Any attribute of `item` may be read, or any entry in these `tables` of a module's."""
        owner = self._paths.get(id(item))
        for namespace in [n for n in self._namespaces if n.owner == owner] if owner else ():
            is_named = tables is None or namespace.path[-1].key in tables
            if is_named and not namespace.is_librarys:
                self._open_up(namespace.path)
        if owner and tables is None and not isinstance(item, type):
            for base in type(item).__mro__:
                self.learn_object(base)

    def learn_everything(self) -> None:
        """Any attribute of any object so far may be read, as by `getattr`."""
        for namespace in list(self._namespaces):
            if not namespace.is_librarys:
                self._open_up(namespace.path)

    def tests(self) -> list[Test]:
        """What must hold for the step to do the same again."""
        tests = list(self._tests)
        for namespace in self._namespaces:
            tests += namespace.key_tests(None if namespace.path in self._open else self.names)
        return tests

    def describe(self, path: Path) -> str:
        return describe(self.roots, path)

    def _require(self, path: Path, condition: str, *constants: Any) -> None:
        self._tests.append(Test(path, condition, constants))

    def _refuse(self, path: Path, what: str) -> None:
        reason = f"The step reads {self.describe(path)}, {what}."
        if self._opening is None or len(self.values) >= MOST_VALUES:
            self.refuse(reason)
        else:
            self._unwatched[self._opening] = reason

    def _follow(self, start: Path, holder: Any, link: Link) -> None:
        path = (*start, link)
        if path not in self.values:
            if len(self.values) >= MOST_VALUES:
                self._refuse(path, f"among over {MOST_VALUES:,} values: too many to watch")
                return
            item = self.values[path] = link.read(holder)
            self.snapshot.keep_place(path, holder, item)
            self._visit(path, item)

    def _visit(self, path: Path, item: Any) -> None:
        if kinds.is_value(item) or kinds.is_pure_code(item):
            self._require(path, guard.SAME, item)
        elif isinstance(item, torch.Tensor | np.ndarray):
            self._visit_array(path, item)
        elif isinstance(item, type | types.ModuleType):
            self._require(path, guard.IS, item)
            self._visit_definition(path, item)
        elif id(item) in self._paths:
            self._require(path, guard.ALIAS, self._paths[id(item)])
        else:
            if not isinstance(item, (tuple, *_WRAPPERS)) or isinstance(item, types.CellType):
                self._paths[id(item)] = path
            self._require(path, guard.TYPE, type(item))
            self._visit_object(path, item)

    def _visit_array(self, path: Path, array: Any) -> None:
        for name in getattr(array, "__dict__", ()):
            reason = f"The step reads {self.describe(path)}.{name}, an attribute of a tensor."
            self._unwatched[name] = reason
            if name in self.names:
                self.refuse(reason)
        if id(array) not in self._weights:
            self._require(path, guard.CONTENTS, self.snapshot.keep_array(path, array))
        elif self._weights[id(array)] != path:  # as in a dict of parameters
            self._require(path, guard.ALIAS, self._weights[id(array)])

    def _visit_definition(self, path: Path, item: Any) -> None:
        if isinstance(item, types.ModuleType):
            if id(item) not in self._paths:
                start = self._paths[id(item)] = (Link("fixed", Fixed(vars(item))),)
                is_librarys = kinds.is_library(item.__name__)
                self._add_namespace(Namespace(start, vars(item), start, is_librarys))
            return
        if kinds.is_compiled(item) and not kinds.has_pure_home(item):
            self._refuse(path, "which is compiled code that cannot be watched")
        self._visit_class(item)

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if id(base) not in self._paths and not kinds.is_library(kinds.home_of(base)):
                start = self._paths[id(base)] = (Link("fixed", Fixed(base)),)
                self._add_namespace(Namespace(start, base, start))

    def _visit_object(self, path: Path, item: Any) -> None:
        kind = type(item)
        if kind is types.BuiltinFunctionType and item.__module__:
            self._refuse(path, "which is compiled code that cannot be watched")
        elif kind in _WRAPPERS:
            for name in _WRAPPERS[kind]:
                self._follow(path, item, Link("attribute", name))
        elif kind is types.FunctionType:
            self._visit_function(path, item)
        elif isinstance(item, torch.jit.ScriptModule):
            self._visit_script(path, item)
        elif kind is contextvars.ContextVar:
            self._require(path, guard.IS, item)
            self._follow(path, item, Link("context", MISSING))
        elif kind is types.MappingProxyType:
            self._visit_items(path, item)
        elif not kinds.is_transparent(kind):
            self._refuse(path, f"a {kind.__name__} whose state cannot be watched")
        elif not kinds.home_of(kind).startswith("rspn.engine"):
            self._visit_items(path, item)
            self._visit_attributes(path, item)

    def _visit_function(self, path: Path, function: types.FunctionType) -> None:
        self._require((*path, Link("attribute", "__code__")), guard.IS, function.__code__)
        # A parametrisation's closure holds the first module only for its id, and a copy shares it.
        is_read = function.__closure__ and kinds.home_of(function) != "torch.nn.utils.parametrize"
        parts = ["__closure__"] if is_read else []
        if not kinds.is_library(kinds.home_of(function)):
            self._require((*path, Link("attribute", "__globals__")), guard.IS, function.__globals__)
            parts += ["__defaults__", *["__kwdefaults__"] * bool(function.__kwdefaults__)]
            self._add_namespace(Namespace((*path, DICT), vars(function), path))
        for name in parts:
            self._follow(path, function, Link("attribute", name))

    def _visit_script(self, path: Path, module: Any) -> None:
        """TorchScript keeps a module's attributes itself, and may read any of them."""
        script, names = script_attributes(module)
        self._require(path, guard.IS, module)
        self._require((*path, DICT), guard.HOOKED, has_hooks(module, or_global=False))
        names.update(["training"], *(getattr(script, table).keys() for table in TABLES))
        for name in sorted(names):
            self._follow(path, module, Link("attribute", name))

    def _visit_items(self, path: Path, item: Any) -> None:
        keys: list[Any]
        if isinstance(item, dict | types.MappingProxyType):
            keys, values = list(item), list(item.values())
        elif isinstance(item, list | tuple | collections.deque | set | frozenset):
            keys, values = list(range(len(item))), list(item)
        else:
            return
        before = self.snapshot.keep_collection(path, item)
        if isinstance(item, set | frozenset) and not all(map(kinds.is_value, values)):
            self._refuse(path, "a set of objects that cannot be watched")
        if isinstance(item, set | frozenset) or (
            len(values) > _LONG and all(map(kinds.is_value, values))
        ):
            self._require(path, guard.EQUAL, before)
            return
        if isinstance(item, dict | types.MappingProxyType):
            self._require(path, guard.LISTED, keys)
            if "lr" in item and "params" in item:  # an optimiser's weights change at every update
                keys = [key for key in keys if key != "params"]
                self._add_namespace(Namespace(path, item, path))
        else:
            self._require(path, guard.LENGTH, len(keys))
        for key in keys:
            self._follow(path, item, Link("item", key))

    def _visit_attributes(self, path: Path, item: Any) -> None:
        kind = type(item)
        self._visit_class(kind)
        for base in kind.__mro__:
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType) and not kinds.is_compiled(base):
                    self._follow(path, item, Link("attribute", name))
        if not kind.__dictoffset__:
            return
        own = (*path, DICT)
        self._add_namespace(Namespace(own, vars(item), path))
        if isinstance(item, torch.nn.Module):
            self._require(own, guard.HOOKED, hooked := has_hooks(item, or_global=False))
            for name in HOOKS if hooked else ():
                self._require((*own, Link("item", name)), guard.LISTED, list(vars(item)[name]))
            for table in sorted(TABLES):
                self._add_namespace(Namespace((*own, Link("item", table)), vars(item)[table], path))
            if isinstance(item, Node) or kinds.home_of(kind).startswith("rspn."):
                self.learn_names(["step", *item._modules])  # the engine calls nested nodes

    def _add_namespace(self, namespace: Namespace) -> None:
        self._namespaces.append(namespace)
        self.snapshot.keep_keys(namespace.path, namespace.holder, namespace.kind, namespace.keys)
        if namespace.path in self._open:
            self._follow_all(namespace)
        else:
            self._follow_names(namespace, sorted(self.names))

    def _follow_names(self, namespace: Namespace, names: Iterable[Any]) -> None:
        for link in namespace.links(names):
            self._follow(namespace.path, namespace.holder, link)

    def _follow_all(self, namespace: Namespace) -> None:
        """What cannot be watched, such as a logger beside the weights, matters once it is named."""
        outer = self._opening
        for name in namespace.all_names():
            self._opening = outer or (None if name in self.names else name)
            self._follow_names(namespace, [name])
        self._opening = outer

    def _open_up(self, path: Path) -> None:
        if path not in self._open:
            self.lessons.append(lambda survey: survey._open_up(path))
            self._open.add(path)
            for namespace in [n for n in self._namespaces if n.path == path]:
                self._follow_all(namespace)
