"""Following a step's Python line by line, to learn what it can read."""

import functools
import gc
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch

from rspn.engine.watch.guard import Guard, Test, Watch
from rspn.engine.watch.hooks import has_hooks, only_derive_weights
from rspn.engine.watch.kinds import FOLLOWED, is_library
from rspn.engine.watch.lines import Line, lines_of, quoted
from rspn.engine.watch.paths import MISSING, Path, is_within
from rspn.engine.watch.survey import TABLES, Survey
from rspn.errors import NotFusable

_EFFECTS = frozenset(["print", "open", "input", "breakpoint", "eval", "exec", "globals"])
_UNFOLLOWED = (
    *("rspn.engine", "rspn.graph", "rspn.loops"),
    *("torch._", "torch.utils", "torch.overrides", "numpy", "einops", "opt_einsum"),
)
"""Code that reads only tensors, and what its caller has named."""
_PLUMBING = {
    *("__init__", "__getattr__", "__setattr__", "__delattr__", "remove_from", "register_buffer"),
    *("_wrapped_call_impl", "_call_impl"),
}
"""Methods of Module that touch only the attribute which their caller names."""


class Observer:
    """While entered, it grows `survey`. It raises NotFusable before a line that it cannot watch."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.lines: dict[tuple[types.CodeType, int], None] = {}
        """The lines of users' code that ran."""
        self._made: dict[int, torch.nn.Module] = {}
        self._refusal: NotFusable | None = None
        self._paused = False

    def __enter__(self) -> Self:
        self._outer, self._collects = sys.gettrace(), gc.isenabled()
        gc.disable()  # or its callbacks would pass for lines of the step
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._outer)
        if self._collects:
            gc.enable()
        if self._refusal:  # even if the step caught it
            raise self._refusal

    def _on_call(self, frame: types.FrameType, event: str, _: Any) -> Any:
        if self._paused:
            return None
        home = frame.f_globals.get("__name__") or ""
        if home.startswith("importlib.") or frame.f_code.co_name == "__torch_dispatch__":
            self._paused, frame.f_trace_lines = True, False  # what runs in there is not the step
            return self._resume
        if home.startswith(_UNFOLLOWED):
            return None
        code, is_modules = frame.f_code, home == "torch.nn.modules.module"
        try:
            if is_modules and code.co_name == "__init__":
                self._made[id(frame.f_locals["self"])] = frame.f_locals["self"]
            if is_modules and code.co_name == "_call_impl":
                self._on_module(frame.f_locals["self"])
            if is_modules and code.co_name in _PLUMBING:
                return None
            self.survey.learn_names([code.co_name])
        except NotFusable as refusal:
            raise self._refuse(refusal, frame) from None
        return self._on_line

    def _resume(self, frame: types.FrameType, event: str, _: Any) -> Any:
        self._paused = event != "return"
        return self._resume

    def _on_module(self, module: Any) -> None:
        name = type(module).__name__
        if has_hooks(module) and not only_derive_weights(module):
            self.survey.refuse(f"The {name} has a hook, which a kernel would not call.")
        if not self.survey.knows(module) and id(module) not in self._made:
            self.survey.refuse(f"The step reaches a {name} in a way that cannot be watched.")
        self.survey.learn_names(["forward"])

    def _on_line(self, frame: types.FrameType, event: str, _: Any) -> Any:
        if event == "line":
            try:
                self._before(frame, lines_of(frame.f_code)[frame.f_lineno])
            except NotFusable as refusal:
                raise self._refuse(refusal, frame) from None
        return self._on_line

    def _before(self, frame: types.FrameType, line: Line) -> None:
        survey, scope = self.survey, frame.f_globals
        tables = line.attributes & TABLES
        survey.learn_names(line.attributes - tables)
        if is_library(scope.get("__name__") or ""):
            # It looks into its own variables, and not into the whole of a user's model.
            for item in list(frame.f_locals.values()) if line.opened or tables else ():
                survey.learn_object(item, None if line.opened else tables)
            return
        self.lines[frame.f_code, frame.f_lineno] = None
        for name in sorted(line.globals):
            if name in _EFFECTS and name not in scope:
                survey.refuse(f"The step calls {name}, which a kernel would not.")
            if name in scope or name not in frame.f_builtins:
                survey.learn_global(scope, name)
        for name in sorted(line.imports & sys.modules.keys()):
            survey.learn_global(sys.modules, name)
        for name in sorted(line.opened | ({""} if tables else set())):
            item = _value_of(name, frame)
            if item is MISSING:
                survey.learn_everything()
            else:
                survey.learn_object(item)

    def _refuse(self, refusal: NotFusable, frame: types.FrameType) -> NotFusable:
        self._refusal = NotFusable(f"{refusal}{_first_of_users(traceback.walk_stack(frame))}")
        return self._refusal


@contextmanager
def observed(survey: Survey, watch: Watch | None) -> Iterator[Observer]:
    """For tracing a pure step: tell `watch` what it read, and undo and refuse any write."""
    try:
        with Observer(survey) as observer:
            yield observer
    finally:
        written, tests = survey.snapshot.changes().paths(), survey.tests()
        survey.snapshot.undo()
        if watch is not None:
            _tell(
                watch, tests, [path for path in written if not _is_unset(survey.values.get(path))]
            )
    if written:
        raise NotFusable(f"A step changes {survey.describe(written[0])}; it must be pure.")


def _tell(watch: Watch, tests: list[Test], counters: list[Path]) -> None:
    """A counter cannot make a refusal stale, so it goes untested. No later trace may read it."""
    guard = watch.guard
    tested = {path for path, _ in guard.tests}
    guard.untested += [path for path in counters if path not in tested]
    kept = [test for test in tests if not is_within(test.path, guard.untested)]
    if Guard(kept, guard.holes).read(watch.roots) is None:
        raise NotFusable("A step reads values that differ in a copy of its node.")
    guard.include(kept)
    if len(kept) < len(tests) and not counters:
        raise NotFusable("A step reads a value that it changes in other calls.")


def _value_of(dotted: str, frame: types.FrameType) -> Any:
    first, *rest = dotted.split(".")
    item = frame.f_locals.get(first, frame.f_globals.get(first, MISSING))
    return functools.reduce(lambda holder, name: getattr(holder, name, MISSING), rest, item)


def _is_unset(value: object) -> bool:
    return value is None or value is MISSING


def users_line(error: BaseException) -> str:
    """The innermost line of users' code that `error` passed through, to end a message."""
    return _first_of_users(reversed(list(traceback.walk_tb(error.__traceback__))))


def line_naming(name: str, observer: Observer) -> str:
    """The last line of users' code that ran and has `name` in it, to end a message."""
    for code, number in reversed(observer.lines):
        if name in set().union(*lines_of(code)[number]):
            return quoted(code, number)
    return ""


def _first_of_users(frames: Any) -> str:
    for frame, number in frames:
        home = frame.f_globals.get("__name__") or ""
        if not is_library(home) and home not in FOLLOWED:
            return quoted(frame.f_code, number)
    return ""
