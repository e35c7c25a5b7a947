"""Following Python when it reads a tensor's value: the trace assumes it, and a kernel checks it."""

import traceback
from collections.abc import Collection
from typing import Any

from rspn.engine.lowering import Term
from rspn.engine.program import Check, Program
from rspn.errors import MixesSamples, NotFusable

READS_A_VALUE = "Python reads a tensor's value, as a branch does"
ANOTHER_WAY = Check("Python reads a tensor's value, which is not the one traced.", "branch")
INVALID = Check("A distribution is given a value that it does not allow.", "error")
FOLDS = ("all", "any", "_is_all_true", "_is_any_true")


class Branches:
    """A truth value of a whole batch can be assumed if it is `all` or `any` of the samples' own.

    Then, if every sample alone goes one way, so does the batch.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._folds: dict[int, tuple[str, Term]] = {}

    def note_fold(self, name: str, operand: Term, result: Term) -> None:
        if result.ids.size == 1:
            self._folds[result.ids.item()] = name, operand

    def assume(self, term: Term, value: Any, is_trained: bool) -> Any:
        """What Python is told that the one number in `term` is. On the probe, it is `value`."""
        program = self._program
        name, operand = self._folds.get(term.ids.item(), ("", term))
        if program.gradient is not None or is_trained:
            raise NotFusable(READS_A_VALUE)
        if name == "_is_all_true" or _is_checking_a_constraint():  # either raises, if not
            term.writer.forbid(term.equals(0), INVALID)
            return True
        varying = [v.view for v in program.values if v.op in ("input", "state", "noise")]
        if not isinstance(value, bool) and program.reached_from(varying)[term.ids].any():
            raise NotFusable(READS_A_VALUE)
        program.branches.append((operand.ids, value))
        term.writer.forbid(1 - term.equals(value), ANOTHER_WAY)
        return value


def _is_checking_a_constraint() -> bool:
    homes = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "torch.distributions.constraints" in homes


def check_branches(one: Program, pair: Program, per_sample: Collection[str]) -> None:
    """In a trace of two samples, each value that Python read must be one sample's own."""
    if not one.branches and not pair.branches:
        return
    sources = [
        *pair.inputs.values(),
        *pair.state.values(),
        *map(pair.weights.__getitem__, per_sample),
    ]
    first, second = (pair.reached_from([s.view[n] for s in sources]) for n in (0, 1))
    same_way = [way for _, way in one.branches] == [way for _, way in pair.branches]
    if not same_way or any((first & second)[view].any() for view, _ in pair.branches):
        raise MixesSamples(f"{READS_A_VALUE}, and that value depends on several samples.")
