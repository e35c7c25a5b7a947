"""The imaginer and the critics, wired into a Creativity Machine and into a climb."""

import math
from typing import Any

import torch
from torch import Tensor

from databots.creativity import SEEDS, Thoughts, creativity_machine, imagine
from databots.inventing.search.imaginer import DesignImaginer
from databots.inventing.search.verdict import Situation, Verdict, barrier
from databots.inventing.spec import Problem, Space
from databots.inventing.surrogate import Critic
from rspn import train_population
from rspn.graph import Node, Vector
from rspn.network import Graph

VIEWS_SIGNAL, AIMS_SIGNAL = "critic0.verdict.views", "critic0.verdict.aims"
_CLIMB: dict[str, Any] = {"steps": 150, "final_rate": 0.01}


class Machine:
    """`net` imagines a legal design under weight noise, judges it, and keeps the best."""

    def __init__(self, problem: Problem, imaginer: DesignImaginer, critics: list[Critic]) -> None:
        self.space, self.imaginer, self.critics = problem.space, imaginer, critics
        # With no goal, the best idea meets the requirements with most to spare.
        aims = [[*map(list, own)] for own in (problem.goals or problem.needs, problem.needs)]
        self.verdict = Verdict(*aims)
        size, self.situation = self.space.size, sum(Situation.sizes(len(self.verdict.goals)))
        judges = []
        for critic in critics:
            judges.append(Graph(idea=size, situation=self.situation))
            judges[-1].add("results", critic, "idea")
            judges[-1].add(
                "verdict", Verdict(*aims), design="idea", views="results", situation="situation"
            )
        self.net = creativity_machine(
            _twin(imaginer),
            judges,
            size,
            situation=self.situation,
            tidy=_twin(self.space),
            outputs=[VIEWS_SIGNAL, AIMS_SIGNAL],
        )
        self.net.double().eval()

    def think(self, cues: Tensor, situations: Tensor, noise: Any, rounds: int) -> Thoughts:
        return imagine(self.net, cues, noise, rounds, int(torch.randint(SEEDS, ())), situations)

    def views(self, designs: Tensor) -> Tensor:
        return _views(self.critics, designs)

    def score(self, designs: Tensor, views: Tensor, situations: Tensor) -> Tensor:
        return self.verdict.step((designs, views, situations), None)[0]["score"]

    def climb(self, designs: Tensor, situations: Tensor, moving: Tensor, rate: float) -> Tensor:
        """Each design goes up the verdict's gradient in the numbers that are `moving`, unrounded.

        The designs are the members of a population, and no weight of the machine changes.
        """
        climber, graph = (
            _Climber(self),
            Graph(start=self.space.size, moving=self.space.size, situation=self.situation),
        )
        graph.add("score", climber, start="start", moving="moving", situation="situation")
        inputs = {
            "start": self.space.to_unit(designs),
            "moving": moving.to(designs).expand_as(designs),
            "situation": situations,
        }
        # At a bound the cosine is flat, so each starts a step inside.
        angles = (1 - 2 * inputs["start"].clamp(0, 1)).acos().clamp(rate, math.pi - rate)
        data = {name: x[:, None] for name, x in inputs.items()}, designs[:, None, :1]
        found = train_population(
            graph.build().double(),
            data,
            weights={"score.angles": angles},
            loss=_loss,
            per="step",
            learning_rate=rate,
            **_CLIMB,
        )
        return _placed(self.space, inputs["start"], inputs["moving"], found.weights["score.angles"])


class _Climber(Node):
    """The verdict on a design whose `angles` are weights, with barriers at each limit."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(output=Vector(1))
        self.space, self.imaginer, self.verdict = machine.space, machine.imaginer, machine.verdict
        self.critics = torch.nn.ModuleList(machine.critics)
        self.angles = torch.nn.Parameter(torch.zeros(self.space.size))

    def setup(self, start: Vector, moving: Vector, situation: Vector) -> None:
        pass

    def step(self, inputs: tuple[Tensor, ...], state: None) -> tuple[Tensor, None]:
        start, moving, situation = inputs
        design = _placed(self.space, start, moving, self.angles)
        views = _views(self.critics, design)
        score = self.verdict.step((design, views, situation), None)[0]["score"]
        slacks = torch.cat([self.space.slacks(design), self.imaginer.slacks(design)], 1)
        softness = self.verdict.situation(situation).softness
        return score + barrier(slacks, softness) if slacks.shape[1] else score, None


def _views(critics: Any, designs: Tensor) -> Tensor:
    return torch.stack([own.step((designs, designs), None)[0] for own in critics]).mean(0)


def _twin(node: Node) -> Node:
    """A node belongs to one network."""
    twin = type(node)(**node.arguments()).double()
    twin.load_state_dict(node.state_dict())
    return twin


def _placed(space: Space, start: Tensor, moving: Tensor, angles: Tensor) -> Tensor:
    """A cosine keeps each number within its bounds, and lets it leave one again."""
    return space.completed(space.from_unit(torch.where(moving > 0, (1 - angles.cos()) / 2, start)))


def _loss(score: Tensor, target: Tensor) -> Tensor:
    return -score.mean()
