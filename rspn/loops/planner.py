"""Running a loop by kernel: finding or making the plan for each call of one step."""

import threading
from collections import deque
from typing import Any

import torch

from rspn.engine.stage import LARGEST_AUTO
from rspn.engine.watch import guard
from rspn.errors import BrokenCheck, MixesSamples, NotFusable
from rspn.loops import samples, trees
from rspn.loops.loop import Loop
from rspn.loops.plain import run_plain
from rspn.loops.plans import Fusion, Plan, Refusal, Start
from rspn.loops.rehearsal import Rehearsal

PLANS_KEPT = 64
MOST_BREAKS = 3
"""Times that a step is traced again because a call took another branch."""
FREE_CHANGES = 4
"""Kernels in a row that a changed value may leave all but unused, before `auto` holds off."""
LONGEST_PAUSE = 512

GIVEN, ZEROED, STARTED = range(3)
"""How far a call has come: its own state, zeros for what that lacks, or one eager step."""

_lock = threading.RLock()
"""A rehearsal or a trace puts tensors of its own into the step's objects for a while."""


class Planner:
    """The plans for the steps that share one piece of code."""

    def __init__(self) -> None:
        self._plans: deque[Plan] = deque(maxlen=PLANS_KEPT)
        self._changes = self._pause = 0
        self._changing = ""

    def run(self, loop: Loop, state: Any, engine: str, report: Any, stage: int = GIVEN) -> Any:
        """The outputs and the state. `report` is told why the loop must run eagerly, if it must."""
        plan = None
        try:
            with _lock:
                plan, found = self._plan(loop, state, engine, stage)
                if isinstance(plan, Refusal):
                    raise NotFusable(plan.reason)
            if isinstance(plan, Fusion):
                if engine == "auto" and plan.weights > LARGEST_AUTO:
                    return run_plain(loop, state, plan.places)
                return self._run_kernel(plan, found, loop, state, engine, report, stage)
        except NotFusable as refusal:
            report(refusal)
            known = plan is not None and getattr(plan, "knows_places", True)
            return run_plain(loop, state, plan.places if plan and known else None)
        assert isinstance(plan, Start)
        if plan.zeros:
            return self.run(loop, plan.with_zeros(loop, state), engine, report, ZEROED)
        with _lock:
            first, state = run_plain(loop.between(0, 1), state, plan.places)
        if loop.steps == 1:
            return first, state
        rest, state = self.run(loop.between(1, loop.steps), state, engine, report, STARTED)
        (starts, form), (rests, _) = trees.flatten(first), trees.flatten(rest)
        return trees.build(
            form, [torch.cat(pair, 1) for pair in zip(starts, rests, strict=True)]
        ), state

    def _run_kernel(
        self, plan: Fusion, found: Any, loop: Loop, state: Any, engine: str, report: Any, stage: int
    ) -> Any:
        try:
            with _lock:
                prepared = plan.prepare(loop, *found)
            return plan.run(loop, *prepared)
        except MixesSamples as refusal:
            if plan.layout.is_whole:
                raise
            with _lock:
                self._plans.appendleft(self._fusion(Rehearsal(loop, state), refusal))
        except BrokenCheck as broken:
            if broken.kind == "error":  # which PyTorch words best, and at the user's own line
                return run_plain(loop, state, plan.places)
            may_be_the_start = not plan.calls and stage != STARTED and loop.reset is None
            if broken.kind != "branch" and not may_be_the_start:
                raise
            with _lock:
                rehearsal = Rehearsal(loop, state)
                if may_be_the_start:
                    self._plans.appendleft(Start(rehearsal, stage, None))
                else:
                    self._plans.appendleft(self._after_break(plan, broken, rehearsal, stage))
        return self.run(loop, state, engine, report, stage)

    def _plan(self, loop: Loop, state: Any, engine: str, stage: int) -> tuple[Plan, Any]:
        for plan in self._plans:
            if (found := plan.match(loop, state, stage)) is not None:
                return plan, found
        if engine == "auto" and self._pause:
            self._pause -= 1
            raise NotFusable(f"{self._changing} keeps changing. Hold it in a tensor.")
        rehearsal = Rehearsal(loop, state)
        plan = self._new_plan(rehearsal, stage)
        if isinstance(plan, Fusion):
            self._count_change(plan, rehearsal)
        if (found := plan.match(loop, state, stage)) is None:
            plan, found = Refusal(rehearsal, "The step reads tensors of a special kind."), []
        self._plans.appendleft(plan)
        return plan, found

    def _new_plan(self, rehearsal: Rehearsal, stage: int) -> Plan:
        if rehearsal.refusal:
            return Refusal(rehearsal, rehearsal.refusal)
        if stage == GIVEN and (zeros := rehearsal.zeros_to_start()):
            return Start(rehearsal, stage, zeros)
        may_start = stage != STARTED and rehearsal.loop.reset is None
        if may_start and rehearsal.starts_differently():
            return Start(rehearsal, stage, None)
        if rehearsal.changes_form():
            return Refusal(rehearsal, "The first state is of another form than the later ones.")
        return self._fusion(rehearsal)

    def _fusion(self, rehearsal: Rehearsal, mixes: MixesSamples | None = None) -> Plan:
        try:
            if mixes is None:
                try:
                    return Fusion(rehearsal, samples.by_sample(rehearsal))
                except MixesSamples as refusal:
                    mixes = refusal
            return Fusion(rehearsal, samples.as_one_sample(rehearsal, mixes))
        except NotFusable as refusal:
            return Refusal(rehearsal, str(refusal))

    def _after_break(
        self, old: Fusion, broken: BrokenCheck, rehearsal: Rehearsal, stage: int
    ) -> Plan:
        """The branch may hang on a value that has changed, or be taken only by the first step."""
        plan = self._new_plan(rehearsal, stage)
        if isinstance(plan, Fusion):
            if not old.calls or old.breaks >= MOST_BREAKS:
                return Refusal(rehearsal, str(broken))
            plan.breaks = old.breaks + 1
        return plan

    def _count_change(self, plan: Fusion, rehearsal: Rehearsal) -> None:
        """A number that changes at every call must not cost a compile at every call."""
        last = next((p for p in self._plans if isinstance(p, Fusion)), None)
        differing = [
            test
            for key, test in plan.guard.tests.items()
            if last and key in last.guard.tests and not _alike(test, last.guard.tests[key])
            if not any(test.path[: len(hole)] == hole for hole in plan.guard.holes)
        ]
        is_other_step = any(test.condition in (guard.TYPE, guard.IS) for test in differing)
        if last is None or last.calls > 2 or is_other_step or not differing:
            self._changes = 0
            return
        self._changes += 1
        if self._changes >= FREE_CHANGES:
            self._pause = min(LONGEST_PAUSE, 4 ** (self._changes - FREE_CHANGES + 2))
            self._changing = rehearsal.survey.describe(differing[0].path)


def _alike(one: guard.Test, other: guard.Test) -> bool:
    return one.condition in (guard.LACKS, guard.ONLY) or one.constants == other.constants
