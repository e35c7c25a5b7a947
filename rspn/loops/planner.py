"""Running a loop by kernel: finding or making the plan for each call of one step."""

import functools
from collections import deque
from typing import Any

from rspn.engine.stage import LARGEST_AUTO
from rspn.errors import BrokenCheck, MixesSamples, NotFusable
from rspn.loops import samples, trees
from rspn.loops.fusion import Fusion
from rspn.loops.loop import GIVEN, STARTED, ZEROED, Loop, Request
from rspn.loops.pacing import Pacing
from rspn.loops.padding import NeedsOwnKernel, PaddedFusion, with_free_length
from rspn.loops.plain import run_plain
from rspn.loops.plans import Plan, Refusal, Start, lock
from rspn.loops.rehearsal import Rehearsal
from rspn.loops.repeat import Repeat, may_repeat

PLANS_KEPT = 64
REPEATS_KEPT = 4
SIZES_KEPT = 1024
BREAKS_IN_A_ROW = 3
"""Calls that break what a kernel assumes, before it is given up."""
MOST_GENERATIONS = 3
"""Times that a step is traced again because it has come to take another branch."""


class Planner:
    """The plans for the steps that share one piece of code."""

    def __init__(self) -> None:
        self._fusions: deque[Fusion] = deque(maxlen=PLANS_KEPT)
        self._padded: deque[Fusion] = deque(maxlen=PLANS_KEPT)
        self._by_size = functools.lru_cache(SIZES_KEPT)(lambda *_: deque[Plan](maxlen=PLANS_KEPT))
        self._pacing = Pacing()
        self._repeats: deque[Repeat] = deque(maxlen=REPEATS_KEPT)
        self._latest: tuple[Any, ...] = ()
        """The latest call that could be repeated. It gets a Repeat if it comes again."""

    def repeated(self, loop: Loop, state: Any) -> tuple[Any, Any] | None:
        """The outputs and the state, if the call is just like recent ones."""
        if loop.lengths is None and loop.reset is None:
            for repeat in tuple(self._repeats):
                try:
                    if results := repeat.run(loop, state):
                        return results
                except NotFusable:
                    break
        return None

    def run(self, request: Request, start: Start | None = None) -> tuple[Any, Any]:
        """The outputs and the state. `start` is the plan that has brought the call so far."""
        loop, state, places = request.loop, request.state, None
        plan: Plan | None = None
        try:
            while not isinstance(plan, Start):
                with lock:
                    plan, found = self._plan(request)
                places = plan.places if plan.knows_places else None
                if isinstance(plan, Refusal):
                    raise NotFusable(plan.reason)
                if isinstance(plan, Fusion):
                    if request.is_auto and plan.weights > LARGEST_AUTO:
                        break
                    if results := self._run_kernel(plan, found, request, start):
                        return results
        except NotFusable as refusal:
            if getattr(refusal, "kind", "") != "error":  # PyTorch words that best, at its line
                request.report(refusal)
        if isinstance(plan, Start):
            return self._run_after(plan, request)
        return run_plain(loop, state, places)

    def _run_after(self, start: Start, request: Request) -> tuple[Any, Any]:
        loop, state = request.loop, request.state
        if start.zeros:
            return self.run(
                request._replace(state=start.with_zeros(loop, state), stage=ZEROED), start
            )
        with lock:
            first, state = run_plain(loop.between(0, 1), state, start.places)
        if loop.steps == 1:
            return first, state
        rest, state = self.run(
            request._replace(loop=loop.between(1, loop.steps), state=state, stage=STARTED)
        )
        return trees.joined([first, rest], 1), state

    def _run_kernel(
        self, plan: Fusion, found: Any, request: Request, start: Start | None
    ) -> tuple[Any, Any] | None:
        """None if the plan proves wrong for this call, which must then be planned again."""
        loop, state = request.loop, request.state
        try:
            with lock:
                prepared = plan.prepare(loop, *found)
            if request.stage != STARTED and may_repeat(plan, loop, prepared.call, start):
                if self._latest == (latest := (plan, prepared.call.job)):
                    self._repeats.appendleft(Repeat(plan, loop, state, prepared, start))
                self._latest = latest
            return plan.run(loop.roots, prepared.call, prepared.given, prepared.constant)
        except NeedsOwnKernel:
            pass
        except MixesSamples as refusal:
            if plan.layout.is_whole:
                raise
            with lock:
                self._keep(self._fusion(Rehearsal(loop, state), refusal), loop)
        except BrokenCheck as broken:
            with lock:
                self._keep(self._after_break(plan, broken, request), loop)
        return None

    def _plan(self, request: Request) -> tuple[Plan, Any]:
        loop, state, stage = request.loop, request.state, request.stage
        for plans in (self._for_sizes(loop), self._fusions, self._padded):
            for plan in plans:
                if (found := plan.match(loop, state, stage)) is not None:
                    return plan, found
        if request.is_auto:
            self._pacing.check()
        rehearsal = Rehearsal(loop, state)
        plan = self._new_plan(rehearsal, stage)
        if (found := plan.match(loop, state, stage)) is None:
            plan, found = Refusal(rehearsal, "The step reads tensors of a special kind."), []
        if type(plan) is Fusion:
            self._pacing.count(plan, rehearsal)
        self._keep(plan, loop)
        return plan, found

    def _for_sizes(self, loop: Loop) -> deque[Plan]:
        """The plans that hold for one size of batch and context only. They come first."""
        context = trees.flatten(loop.context)[0] if loop.context else ()
        return self._by_size(loop.batch, *[tensor.shape for tensor in context])

    def _keep(self, plan: Plan, loop: Loop) -> None:
        self._repeats.clear()
        if isinstance(plan, Fusion) and not plan.layout.is_whole:
            (self._padded if isinstance(plan, PaddedFusion) else self._fusions).appendleft(plan)
        else:
            self._for_sizes(loop).appendleft(plan)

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
            if mixes is not None:
                return Fusion(rehearsal, samples.as_one_sample(rehearsal, mixes))
            circuit, roots = samples.by_sample(rehearsal), rehearsal.loop.roots
            if all(plan.guard.read(roots) is None for plan in self._padded):
                for other in (plan for plan in self._fusions if plan.guard.read(roots) is not None):
                    if layout := with_free_length(circuit.layout, other.layout):
                        return PaddedFusion(rehearsal, circuit, layout)
            return Fusion(rehearsal, circuit)
        except NotFusable as refusal:
            if mixes is None and isinstance(refusal, MixesSamples):
                return self._fusion(rehearsal, refusal)
            return Refusal(rehearsal, str(refusal))

    def _after_break(self, old: Fusion, broken: BrokenCheck, request: Request) -> Plan:
        """The plan to use instead. It raises `broken` if only this call need run eagerly."""
        old.breaks += 1
        if broken.kind == "error" or (old.calls and old.breaks < BREAKS_IN_A_ROW):
            raise broken
        rehearsal = Rehearsal(request.loop, request.state)
        if not old.calls and request.stage != STARTED and request.loop.reset is None:
            return Start(rehearsal, request.stage, None)  # it may be only the first step
        if not old.calls or broken.kind != "branch" or old.generation >= MOST_GENERATIONS:
            return Refusal(rehearsal, str(broken))
        # The branch may hang on a value that has changed for good.
        plan = self._fusion(rehearsal, MixesSamples(broken) if old.layout.is_whole else None)
        if isinstance(plan, Fusion):
            plan.generation = old.generation + 1
        return plan
