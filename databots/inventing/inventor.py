"""The Creativity Machine for one table: its parts, learned from the rows and wired together."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from databots.creativity import creativity_machine
from databots.inventing.choices import Choice
from databots.inventing.critic import Critic
from databots.inventing.memory import DesignMemory
from databots.inventing.refining import Box, refine
from databots.inventing.rules import Rule
from databots.inventing.spec import Space
from databots.inventing.verdict import Aim, Verdict, measure
from rspn.errors import InputError
from rspn.network import Graph

VIEWS_SIGNAL = "critic0.verdict.views"
_FEW_STEPS = 300


class Inventor:
    """`machine` holds `legal`, `memory`, `critics` and `verdict`. `rows` are the known designs."""

    def __init__(
        self,
        choices: list[Choice],
        rules: list[Rule],
        rows: Tensor,
        remembered: Tensor,
        critics: list[Critic],
        goals: list[Aim],
        needs: list[Aim],
    ) -> None:
        self.choices, self.rows, self.critics = choices, rows, critics
        # With no goal, the best idea is the one that meets the requirements with most to spare.
        self.is_pareto, goals = len(goals) > 1, goals or needs
        size, self.situation_size = rows.shape[1], 1 + len(goals)
        self.legal = Space(*([*map(dataclasses.asdict, own)] for own in (choices, rules))).double()
        free = [choice for choice in choices if choice not in self.legal.derived]
        self.movable = [choice for choice in free if not (choice.labels or choice.is_fixed)]
        self.coarse = [c for c in self.movable if c.sizes or c.high - c.low < _FEW_STEPS * c.step]
        self.memory, self.verdict = DesignMemory(size).double(), Verdict(goals, needs)
        self.memory.learn(remembered, [place for choice in free for place in choice.places])
        self._find_home()
        self.spans = rows.amax(0) - rows.amin(0)
        for choice in choices:
            self.spans[choice.places] = (
                choice.high - choice.low or float(self.spans[choice.place]) or 1
            )

        tidy, judge = (Graph(idea=size, situation=self.situation_size) for _ in range(2))
        tidy.add("memory", copy.deepcopy(self.memory), "idea", "situation")
        tidy.add("legal", self.legal, "memory", "situation")
        names = [judge.add(f"result{k}", own, "idea", "situation") for k, own in enumerate(critics)]
        judge.add("verdict", self.verdict, names, "situation")
        self.machine = creativity_machine(
            self.memory,
            [judge],
            size,
            situation=self.situation_size,
            tidy=tidy,
            rise=0.2,
            fall=0.05,
            outputs=[VIEWS_SIGNAL],
        )
        self.machine.double().eval().engine = "eager"  # too few steps to repay a kernel

    def views(self, designs: Tensor, caution: float | Tensor) -> Tensor:
        """[designs, critics × VIEWS]."""
        situation = torch.as_tensor(caution).to(designs).expand(len(designs), 1)
        return torch.cat([own.step((designs, situation), None)[0] for own in self.critics], 1)

    def nearest(self, designs: Tensor, norm: float = 2) -> tuple[Tensor, Tensor]:
        """The distance to the nearest known row, in shares of each choice's range, and that row."""
        parts = (designs / self.spans).split(1 + 4_000_000 // len(self.rows))
        exactly = "donot_use_mm_for_euclid_dist"
        found = [torch.cdist(x, self.rows / self.spans, norm, exactly).min(1) for x in parts]
        return torch.cat([own.values for own in found]), torch.cat([own.indices for own in found])

    def refined(self, ideas: Tensor, situations: Tensor, rounds: int) -> Tensor:
        """Up the critics' gradient as if all numbers were smooth, then rounding a few at a time."""

        def judge(tries: Tensor) -> tuple[Tensor, Tensor]:
            designs = self.legal._derived(tries.flatten(0, 1), False)
            situation = situations.repeat_interleave(tries.shape[1], 0)
            views = self.views(designs, situation[:, :1])
            slacks = torch.cat([measure(self.verdict.needs, views), self._slacks(designs)], 1)
            worths = self.verdict.worths(views, situation)
            return worths.unflatten(0, tries.shape[:2]), slacks.unflatten(0, tries.shape[:2])

        return self._rounded(judge, ideas, rounds)

    def _rounded(self, judge: Any, ideas: Tensor, rounds: int) -> Tensor:
        moving = list(self.movable)
        ideas = refine(judge, ideas, self._box(moving), rounds)
        order = np.array(self.coarse, object)[torch.randperm(len(self.coarse)).numpy()]
        for group in np.array_split(order, min(3, len(order))) if len(order) else ():
            # Either neighbouring value may be the better one, so the ideas differ.
            dithered = ideas.clone()
            for choice in group:
                gap = (choice.high - choice.low) / (len(choice.sizes) - 1 or 1)
                gap = gap if choice.sizes else choice.step
                dithered[:, choice.place] += gap * torch.randn(len(ideas)) * 0.4
                moving.remove(choice)
            places = [choice.place for choice in group]
            ideas = ideas.clone()
            ideas[:, places] = self.legal.settled(dithered)[:, places]
            ideas = refine(judge, ideas, self._box(moving), rounds // 3)
        return ideas

    def _box(self, moving: Sequence[Choice]) -> Box:
        ends = [[c.low, c.high, c.step * (c not in self.coarse)] for c in moving]
        return Box([c.place for c in moving], *self.rows.new_tensor(ends).view(-1, 3).T)

    def _slacks(self, designs: Tensor) -> Tensor:
        return torch.cat([self.legal.slacks(designs), self.memory.slacks(designs)], 1)

    def _find_home(self) -> None:
        """A design that keeps every rule within the user's limits, near the middle if it can."""

        def judge(tries: Tensor) -> tuple[Tensor, Tensor]:
            slacks = self._slacks(self.legal._derived(tries.flatten(0, 1), False))
            return 0 * tries[..., :1], slacks.unflatten(0, tries.shape[:2])

        some = self.rows[torch.randint(len(self.rows), (127,))]
        tries = self.legal.settled(torch.cat([self.rows.mean(0, keepdim=True), some]))
        for attempt in range(4):
            broken = self._slacks(tries) < 0
            nearest = int(broken.sum(1).argmin())
            if not broken[nearest].any():
                self.legal.home = tries[nearest].clone()
                return
            if attempt:  # the user's limits lead away from the known designs
                self.memory.forget_limits()
            tries = self.legal.settled(self._rounded(judge, tries, 15))
        rule = self.legal._named_slacks(tries)[int(broken[nearest].int().argmax())][0]
        raise InputError(f"No design within --fix and --bound keeps {rule}.")
