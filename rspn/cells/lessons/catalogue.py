"""Each lesson: a network, its cases and its story."""

import functools
import importlib.resources
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rspn.cells.book import Plan
from rspn.cells.exporting import write
from rspn.cells.lessons.evolution import evolution
from rspn.cells.model_file import ModelFile, read_model_file
from rspn.cells.signal_columns import SignalColumns
from rspn.cells.trainable import descent
from rspn.errors import InputError
from rspn.files import PathLike, check_output
from rspn.graph import Node, Vector, delayed
from rspn.network import Graph, Network
from rspn.nodes import Threshold
from rspn.runs import Run

Lesson = tuple[Plan, Network]
"""The workbook's plan, and the network to trace for it."""
ROWS = 20
SENSORS = {"x": [[1, 1], [1, 0], [0, 1], [0, 0]]}
ONLY_BOTH = SENSORS | {"fires": [[1], [0], [0], [0]]}


class Perceptron(Threshold):
    """Fires as a Threshold does. The gradient of its squared error is the perceptron rule."""

    def step(self, x: Tensor, state: None) -> tuple[Tensor, None]:
        summed = x @ self.weight.T
        return super().step(x, state)[0] + (summed - summed.detach()), None


class Newton(Node):
    """A better guess at a square root: (guess + number / guess) / 2."""

    def __init__(self) -> None:
        super().__init__(output=Vector(1))

    def setup(self, number: Vector, guess: Vector) -> None:
        pass

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        number, guess = inputs
        return (guess + number / torch.where(guess == 0, 1, guess)) / 2, None  # 0 in empty rows


class NewtonFromOne(Newton):
    """A loop has no guess at its first step, and takes 1."""

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Tensor, None]:
        number, guess = inputs
        return super().step((number, torch.where(guess == 0, 1, guess)), state)


def _from_file(name: str) -> ModelFile:
    source = importlib.resources.files("rspn.configs") / "lesson" / f"{name}.yaml"
    with importlib.resources.as_file(source) as path:
        return read_model_file(path)


def _lesson(model: ModelFile, cases: dict[str, Any], title: str, story: str, **rest: Any) -> Lesson:
    columns = SignalColumns(model.net, model.labels)
    typed = columns.from_arrays(cases, with_targets="learn" in rest)
    run = Run(model.net, Path())
    return Plan(run, columns, ROWS, typed, title=title, story=[story], **rest), model.net


def threshold() -> Lesson:
    story = (
        "A neuron fires when its weighted sum reaches its threshold, here 1. It should fire only "
        "when something is both warm and smelly. With the weights -0.5 and 0.2 it never fires. "
        "With 0.5 and 0.6, neither sensor is enough alone, and both together are."
    )
    return _lesson(_from_file("threshold"), SENSORS, "One neuron", story, neurons=True)


def threshold_learning() -> Lesson:
    story = (
        "The neuron starts with the weights that fail, -0.5 and 0.2. Whenever it answers wrongly, "
        "the weight of each sensor that was on moves by twice the learning rate toward the right "
        "answer. This is the perceptron rule. The threshold stays at 1."
    )
    learn = functools.partial(descent, updates=40, rate=0.07)
    plan, net = _lesson(_one_neuron(), ONLY_BOTH, "One neuron learns", story, learn=learn)
    graph = Graph(x=2)
    graph.add("fires", Perceptron(), "x")
    learner = graph.build().double()
    learner.load_state_dict(net.state_dict())
    learner["fires"].threshold.requires_grad_(False)
    return plan, learner


def threshold_evolving() -> Lesson:
    story = (
        "The neuron starts with the weights that fail, -0.5 and 0.2, and nothing tells it which "
        "way to move them. Chance and selection find weights that work. Try other seeds, and "
        "larger or smaller mutations."
    )
    learn = functools.partial(evolution, cases=4, generations=60)
    return _lesson(_one_neuron(), ONLY_BOTH, "One neuron evolves", story, learn=learn)


def _one_neuron() -> ModelFile:
    model = _from_file("one_neuron")
    model.net["fires"].threshold.requires_grad_(False)
    return model


def fruit() -> Lesson:
    story = (
        "Each neuron counts the features of its own fruit, and the larger count wins. The cases "
        "are a green banana, a ripe banana, an apple and apple sauce. The green banana is still a "
        "banana. Apple sauce has only white flesh, which both fruits share, so it is a tie."
    )
    cases = [[0, 1, 1, 0, 1, 1], [1, 0, 1, 0, 1, 1], [0, 1, 0, 1, 1, 0], [0, 0, 0, 0, 1, 0]]
    return _lesson(_from_file("fruit"), {"x": cases}, "Banana or apple", story, neurons=True)


def majority() -> Lesson:
    story = (
        "Are most of a, b and c on? Three hidden neurons each watch one pair, and the fourth "
        "watches all three. The link from b to hidden_1 is cut, so case 2 (a and b) is wrong, "
        "while the other seven are still right. Type 8 into that weight to mend it."
    )
    cases = {"x": list(itertools.product((1, 0), repeat=3))}
    return _lesson(_from_file("majority"), cases, "Majority, with a link cut", story, neurons=True)


def newton_chain() -> Lesson:
    story = (
        "Each node improves a guess at the square root, by averaging it with the number divided "
        "by it. A chain of five nodes makes five improvements, however good the guess already is."
    )
    graph, guess = Graph(number=1, guess=1), "guess"
    for count in range(1, 6):
        guess = graph.add(f"guess_{count}", Newton(), "number", guess)
    cases = {"number": [[2], [10], [100]], "guess": [[1], [1], [1]]}
    model = ModelFile(graph.build(list(graph.feeds)), None)
    return _lesson(model, cases, "Newton's square root as a chain", story, neurons=True)


def newton_loop() -> Lesson:
    story = (
        "One node does the work of the chain, because its output comes back as its next guess. "
        "Each row is one more improvement, from a first guess of 1, so it can go on for as long "
        "as you like."
    )
    graph = Graph(number=1)
    graph.add("root", NewtonFromOne(), "number", delayed("root"))
    cases = {"number": [[[2]] * 8, [[100]] * 8]}
    return _lesson(ModelFile(graph.build(), None), cases, "Newton's square root as a loop", story)


LESSONS: dict[str, Callable[[], Lesson]] = {
    lesson.__name__: lesson
    for lesson in (
        threshold,
        threshold_learning,
        threshold_evolving,
        fruit,
        majority,
        newton_chain,
        newton_loop,
    )
}


def write_lesson(name: str, path: PathLike, *, overwrite: bool = False) -> Path:
    if name not in LESSONS:
        raise InputError(f"No lesson is called {name!r}. Known: {', '.join(LESSONS)}.")
    out = check_output(path, [".xlsx"], overwrite=overwrite)
    write(*LESSONS[name](), out)
    return out
