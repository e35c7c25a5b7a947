"""Tests of Python values, compiled into one function that costs a few microseconds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from rspn.engine.watch.kinds import contents, same
from rspn.engine.watch.paths import MISSING, Link, Path, Roots, is_within

# In each, {v} is the value at the test's path and {0}, {1} are its constants.
IS = "{v} is {0}"
SAME = "{v} is {0} or same({v}, {0})"
EQUAL = "{v} == {0}"
TYPE = "type({v}) is {0}"
TENSOR = "isinstance({v}, Tensor)"
CONTENTS = "contents({v}) == {0}"
LENGTH = "len({v}) == {0}"
LISTED = "[*{v}] == {0}"
LACKS = "len({v}) == {0} or {1}.isdisjoint({v})"
ONLY = "len({v}) == {0} or {v}.keys() <= {1}"
ALIAS = "{v} is {w}"
"""Its constant is another path."""
HOOKED = (
    "bool({v}['_forward_hooks'] or {v}['_forward_pre_hooks'] or {v}['_backward_hooks'] "
    "or {v}['_backward_pre_hooks']) is {0}"
)
ANY = "any({v}) is {0}"

_LOOKUPS = {
    "item": "{0}[{1}]",
    "entry": "{0}.get({1}, MISSING)",
    "context": "{0}.get({1})",
    "class": "{0}.__dict__.get({1}, MISSING)",
    "attribute": "getattr({0}, {1}, MISSING)",
}


class Test(NamedTuple):
    path: Path
    condition: str
    constants: tuple[Any, ...] = ()


class Guard:
    """`read(roots)` gives the values at `holes` if every test holds, and otherwise None.

    Whatever lies in a hole is free to change, so it is not tested.
    """

    read: Callable[[Roots], list[Any] | None]

    def __init__(self, tests: Iterable[Test] = (), holes: Sequence[Path] = ()) -> None:
        self.tests: dict[tuple[Path, str], Test] = {}
        self.holes = list(holes)
        self.untested: list[Path] = []
        """Values that a refused step was seen to change."""
        self.include(tests)

    def include(self, tests: Iterable[Test]) -> None:
        for test in tests:
            known = self.tests.setdefault(test[:2], test)
            if test.condition == LACKS:
                both = known.constants[1] | test.constants[1]
                self.tests[test[:2]] = known._replace(constants=(known.constants[0], both))
        shared = [test.constants[0] for test in self.tests.values() if test.condition == ALIAS]
        free = [hole for hole in self.holes if not any(is_within(p, [hole]) for p in shared)]
        source = _Source()
        for test in self.tests.values():
            if not is_within(test.path, free):
                source.require(test)
        self.read = source.function(self.holes)


def lasting(tests: Iterable[Test], written: Sequence[Path], switches: Any = bool | str) -> Guard:
    """A loose guard: of types, code, hooks and values of the `switches` types, but no others."""
    return Guard(
        test
        for test in tests
        if not is_within(test.path, written)
        if test.condition in (TYPE, IS, HOOKED, ANY)
        or (test.condition == SAME and isinstance(test.constants[0], switches))
    )


class Watch:
    """Whether anything that the traces of some objects froze has changed since."""

    def __init__(self, roots: Roots, guard: Guard | None = None) -> None:
        self.roots, self.guard = roots, guard or Guard()

    def changed(self) -> bool:
        return self.guard.read(self.roots) is None


class _Source:
    """Straight-line Python, with a variable for each path."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._variables: dict[Path, str] = {(): "roots"}
        self._scope = {"MISSING": MISSING, "Tensor": torch.Tensor}
        self._scope |= {"same": same, "contents": contents}

    def require(self, test: Test) -> None:
        value = self._variable(test.path)
        if test.condition == ALIAS:
            condition = ALIAS.format(v=value, w=self._variable(test.constants[0]))
        else:
            condition = test.condition.format(*map(self._constant, test.constants), v=value)
        self._lines.append(f"if not ({condition}): return None")

    def function(self, results: Sequence[Path]) -> Any:
        returned = f"return [{', '.join(map(self._variable, results))}]"
        body = "".join(f"        {line}\n" for line in [*self._lines, returned])
        text = f"def read(roots):\n    try:\n{body}    except Exception:\n        return None\n"
        exec(compile(text, "<guard>", "exec"), self._scope)
        return self._scope["read"]

    def _variable(self, path: Path) -> str:
        if path not in self._variables:
            link: Link = path[-1]
            if link.kind == "fixed":
                self._variables[path] = self._constant(link.key.value)
                return self._variables[path]
            holder = self._variable(path[:-1])
            name = self._variables[path] = f"v{len(self._variables)}"
            self._lines.append(f"{name} = {self._lookup(holder, link)}")
        return self._variables[path]

    def _lookup(self, holder: str, link: Link) -> str:
        if link.kind == "attribute" and link.key.startswith("__") and link.key.isidentifier():
            return f"{holder}.{link.key}"
        return _LOOKUPS[link.kind].format(holder, self._constant(link.key))

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._scope)}"
        self._scope[name] = value
        return name
