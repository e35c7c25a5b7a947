"""Trying a step twice on the caller's own data, and undoing all that it did."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import compress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine.conditional import guard_opener
from rspn.engine.substitutes import Substituting
from rspn.engine.watch import Observer, Survey, paths
from rspn.engine.watch.call_log import CallLog
from rspn.engine.watch.observer import line_naming, users_line
from rspn.engine.watch.snapshot import Changes, version
from rspn.errors import NotFusable
from rspn.loops import trees
from rspn.loops.loop import Loop, output_and_state


class _Trial(NamedTuple):
    observer: Observer
    changes: Changes
    output: Any
    state: Any
    overwrote: list[bool]
    """Whether it wrote in place to each tensor of the state."""


@contextmanager
def without_trace() -> Iterator[None]:
    """Leaves no graph for autograd, and the random numbers as they were."""
    token = guard_opener.set(nullcontext)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), Substituting(checks=True):
            yield
    finally:
        guard_opener.reset(token)


def check_unshared(tensors: Sequence[Tensor], overwrites: Sequence[bool]) -> None:
    """A kernel keeps tensors apart, so a write in place would not reach a second name."""
    starts = Counter(tensor.data_ptr() for tensor in tensors)
    if any(starts[part.data_ptr()] > 1 for part in compress(tensors, overwrites) if part.numel()):
        raise NotFusable("The step writes in place to a part of its state that has another name.")


def _told_apart(trial: _Trial) -> list[tuple[paths.Path, Tensor]]:
    """A view for each place that shares its tensor, as in a delay line of `[zeros] * 5`.

    Moving a tensor from one such place to another would otherwise not show as a write.
    """
    survey, changed = trial.observer.survey, [*trial.changes.assigned, *trial.changes.resized]
    counts = Counter(map(id, survey.values.values()))
    return [
        (path, value.detach())
        for path, value in survey.values.items()
        if type(value) is Tensor and counts[id(value)] > 1 and not paths.is_within(path, changed)
        if not isinstance(paths.read(survey.roots, path[:-1]), tuple)
    ]


class Rehearsal:
    """What a step reads and writes. Its memory is the state, and the values at `places`."""

    def __init__(self, loop: Loop, state: Any) -> None:
        self.loop, self.state = loop, state
        self.places: list[paths.Path] = []
        self.refusal = ""
        self._learned = Survey(loop.roots, strict=False)
        try:
            self._run()
            if self._first_differs:  # or else it only filled a cache, such as that of imports
                self._run()
        except NotFusable as refusal:
            self.refusal = str(refusal)
        except Exception as error:  # if the fault is the step's own, the plain loop will show it
            self.refusal = f"The step fails when it is tried: {error!r}.{users_line(error)}"
        self.survey = Survey(loop.roots, self._learned.lessons, strict=False)

    def memory(self) -> list[Any]:
        return [self.state, *(paths.read(self.loop.roots, place) for place in self.places)]

    def changes_form(self) -> bool:
        """Whether the first step leaves the memory or the step's objects in another form."""
        return self._grows or trees.signature(self.memory()) != trees.signature(self.later)

    def starts_differently(self) -> bool:
        return self._first_differs or self.changes_form()

    def zeros_to_start(self) -> dict[int, Any] | None:
        """Zeros for the parts of the memory that are missing, if the step makes just those."""
        memory = self.memory()
        zeros = {
            index: trees.mapped(torch.zeros_like, later)
            for index, (now, later) in enumerate(zip(memory, self.later, strict=True))
            if trees.signature(now) != trees.signature(later)
        }
        if not zeros or self._grows:
            return None
        x = self.loop.input_at(0)
        try:
            own, from_zeros = self._log(x, {}), self._log(x, zeros)
        except Exception:  # zeros may be no state at all, as for a covariance
            return None
        return zeros if own.matches(from_zeros) else None

    def _log(self, x: Any, zeros: dict[int, Any]) -> CallLog:
        loop, roots = self.loop, self.loop.roots
        memory = trees.mapped(Tensor.detach, self.memory())
        given = trees.mapped(Tensor.clone, [x, *memory])
        named = {
            (i, j): t for i, part in enumerate(given) for j, t in enumerate(trees.flatten(part)[0])
        }
        zeros = trees.mapped(Tensor.clone, zeros)
        state, *kept = [zeros.get(index, part) for index, part in enumerate(given[1:])]
        with without_trace(), ExitStack() as undo:
            undo.callback(Survey(roots, self._learned.lessons).snapshot.undo)
            undo.enter_context(paths.replaced(roots, zip(self.places, kept, strict=True)))
            with CallLog(named, trees.flatten(zeros)[0]) as log:
                result = roots["step"](given[0], state, *loop.context)
                log.note(trees.flatten([result, [paths.read(roots, p) for p in self.places]])[0])
        return log

    def _run(self) -> None:
        with without_trace(), ExitStack() as undo:
            first = self._trial(0, self.state, undo)
            undo.enter_context(paths.replaced(self.loop.roots, _told_apart(first)))
            second = self._trial(min(1, self.loop.steps - 1), first.state, undo)
            snapshot, roots = second.observer.survey.snapshot, self.loop.roots
            between = [first.state, *map(snapshot.value_before, self.places)]
            later = [second.state, *(paths.read(roots, place) for place in self.places)]
            self.overwrites = second.overwrote + [
                any(paths.is_within(path, [place]) for path in second.changes.overwritten)
                for place, value in zip(self.places, later[1:], strict=True)
                for _ in trees.flatten(value)[0]
            ]
            self._check_weights(first)
            self._check_steady(second, between, later)
            self.later, self.output = trees.mapped(Tensor.clone, later), second.output
        assigned = [*first.changes.assigned, *second.changes.assigned]
        self.in_place = [place for place in self.places if place not in assigned]
        self._grows = bool(first.changes.resized)
        self._first_differs = first.observer.lines.keys() != second.observer.lines.keys()

    def _trial(self, time: int, state: Any, undo: ExitStack) -> _Trial:
        loop = self.loop
        x, state, context = trees.mapped(Tensor.clone, [loop.input_at(time), state, loop.context])
        survey = self._learned = Survey(loop.roots, self._learned.lessons)
        undo.callback(survey.snapshot.undo)
        for kind in trees.classes(trees.flatten([x, state, context])[1]):
            survey.learn_class(kind)
        given = trees.flatten(state)[0]
        versions = list(map(version, given))
        try:
            with Observer(survey) as observer:
                result = loop.step(x, state, *context)
        finally:
            changes = survey.snapshot.changes()
            written = dict.fromkeys([*self.places, *changes.assigned, *changes.overwritten])
            self.places = [path for path in written if not paths.is_within(path[:-1], written)]
        overwrote = [version(part) != then for part, then in zip(given, versions, strict=True)]
        return _Trial(observer, changes, *output_and_state(result), overwrote)

    def _check_weights(self, trial: _Trial) -> None:
        survey = trial.observer.survey
        for place in self.places:
            if isinstance(survey.values.get(place), torch.nn.Parameter):
                name = survey.describe(place)
                line = line_naming(name.rpartition(".")[2], trial.observer)
                raise NotFusable(f"The step writes to the parameter {name}.{line}")

    def _check_steady(self, trial: _Trial, before: Sequence[Any], after: Sequence[Any]) -> None:
        survey = trial.observer.survey

        def refusal(place: paths.Path | None, reason: str) -> NotFusable:
            name = "its state" if place is None else survey.describe(place)
            line = line_naming(name.rpartition(".")[2].partition("[")[0], trial.observer)
            return NotFusable(f"The step {reason.format(name)}.{line}")

        for path in trial.changes.resized:
            raise refusal(path, "adds to or takes from {}; return such values as outputs")
        for place, one, other in zip([None, *self.places], before, after, strict=True):
            for foreign in trees.foreign_objects(trees.flatten(other)[1]):
                raise refusal(place, f"keeps a {type(foreign).__name__} in {{}}")
            if trees.flatten(one)[1] != trees.flatten(other)[1]:
                raise refusal(place, "changes a Python value in {}; keep it in a tensor")
            if trees.signature(one) != trees.signature(other):
                raise refusal(place, "changes the shape or type of {}")
        check_unshared(trees.flatten(after)[0], self.overwrites)
        blocks = [
            tensor.untyped_storage().data_ptr()
            for path in trial.changes.overwritten
            if isinstance(tensor := survey.values[path], Tensor)
        ]
        if len(set(blocks)) < len(blocks):
            raise refusal(trial.changes.overwritten[0], "writes to {}, which has another name too")
        if any(part.shape[:1] != (self.loop.batch,) for part in trees.flatten(trial.output)[0]):
            raise NotFusable("The step's output does not have the batch first.")
        for foreign in trees.foreign_objects(trees.flatten([trial.output, self.loop.context])[1]):
            raise refusal(None, f"has a {type(foreign).__name__} in its output or context")
