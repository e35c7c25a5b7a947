import pytest
import torch

import rspn
from rspn import Bits, Graph, Text
from rspn.nodes import Function, Match, RuleTurmite

LANGTON = [[[1, 1, 0], [0, 3, 0]]]


def alone(node, **inputs):
    graph = Graph(**inputs)
    graph.add("y", node, *inputs)
    return graph.build()


def walked(rules, size, steps):
    """The grid after each step, in plain Python."""
    grid, grids = [[0] * size for _ in range(size)], []
    row, column, heading, state = size // 2, size // 2, 0, 0
    for _ in range(steps):
        grid[row][column], turn, state = rules[state][grid[row][column]]
        heading = (heading + turn) % 4
        row = (row + (-1, 0, 1, 0)[heading]) % size
        column = (column + (0, 1, 0, -1)[heading]) % size
        grids.append([list(line) for line in grid])
    return torch.tensor([grids]).float()


def test_a_rule_turmite_walks_as_plain_python_does():
    rules = [[[1, 1, 1], [2, 3, 0], [0, 0, 1]], [[2, 2, 0], [0, 1, 1], [1, 3, 0]]]
    net = alone(RuleTurmite(5, 3, 2, rules), moving=Bits(1))
    assert torch.equal(net(torch.ones(1, 40, 1))[0]["y"], walked(rules, 5, 40))


def test_a_rule_table_evolves_into_langtons_ant_and_a_frozen_one_stays():
    data = torch.ones(1, 12, 1), walked(LANGTON, 6, 12)
    run = rspn.train(
        alone(RuleTurmite(6), moving=Bits(1)), data, goal=0, validate_every=3, out="run"
    )
    assert run.metrics["train/steps"] > 0
    longer = rspn.load(run.path).net(torch.ones(1, 50, 1))[0]["y"]
    assert torch.equal(longer, walked(LANGTON, 6, 50))
    with pytest.raises(rspn.InputError, match="no weights to train"):
        rspn.train(alone(rspn.SavedRun(run.path), moving=Bits(1)), data)


@rspn.register("evolving_count")
def count(text: str, letters: str) -> float:
    return float(sum(a == b for a, b in zip(text, letters, strict=True)))


def test_an_appliances_string_evolves_letter_by_letter_and_is_saved():
    node = Function(count, settings={"letters": "aaaa"})
    node.choices = {"settings.letters": "abcdeg"}
    words = [letter * place + "." * (4 - place) for letter in "abcdeg" for place in range(1, 5)]
    data = words, [count(word, "cage") for word in words]
    run = rspn.train(alone(node, text=Text()), data, goal=0, validate_every=3, out="run")
    assert rspn.load(run.path).net["y"].settings == {"letters": "cage"}


def test_an_attribute_evolves_among_its_options():
    node = Match("^a")
    node.choices = {"pattern": ["^a", r"\d", "s$"]}
    data = ["a1", "cats", "7up", "as"], [1.0, 0.0, 1.0, 0.0]
    rspn.train(alone(node, text=Text()), data, validate_every=1, steps=3)
    assert node.pattern == r"\d"


@pytest.mark.parametrize(
    ("choices", "settings", "message"),
    [
        ({"colour": [1, 2]}, {}, "no such attribute"),
        ({"colours": [3, 4]}, {}, "is 2, which its choices"),
        ({"colours": 4}, {}, "a count for a buffer"),
        ({"turn": 2}, {}, "from 0 to 1"),
        ({"turn": 4}, {"search": "cma"}, "no discrete setting"),
    ],
)
def test_bad_choices_are_refused(choices, settings, message):
    node = RuleTurmite(3, rules=LANGTON)
    node.choices = choices
    data = torch.ones(1, 2, 1), walked(LANGTON, 3, 2)
    with pytest.raises(rspn.InputError, match=message):
        rspn.train(alone(node, moving=Bits(1)), data, **settings)
