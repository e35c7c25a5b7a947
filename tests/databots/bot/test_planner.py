import itertools

import numpy as np
import pytest
import torch

import rspn
from databots import Planner
from databots.bot import Crew, maze_planner, shipped, situation_of
from databots.bot.crew import CAPACITY
from databots.bot.maze import MOVES, pathfinder
from databots.bot.nerves import nervous_system
from databots.pretraining.demonstrations import KINDS, distances, example_paths, obstacle_map
from rspn.cells.scalars import numbered
from rspn.nodes import Dense
from rspn.runs.seeding import seeded
from tests.cells.programs import PROGRAMS, close_to, columns_of, edited, recalculated, type_in

KEYS = ((1.0, 1.0), (2.0, 0.0), (1.0, -3.0))


@rspn.register("test.calculator")
class Calculator(rspn.Node):
    """The keys +1, ×2 and −3 act on the first number. Nearing the second is rewarded."""

    def __init__(self):
        super().__init__(output={"next": rspn.Vector(2), "reward": rspn.Vector(1)})
        self.register_buffer("keys", torch.tensor(KEYS))

    def setup(self, situation: rspn.Vector, action: rspn.Vector):
        pass

    def step(self, inputs, state):
        (shown, wanted), (times, plus) = inputs[0].split(1, 1), (inputs[1] @ self.keys).split(1, 1)
        result = shown * times + plus
        reward = (shown - wanted).abs() - (result - wanted).abs()
        return {"next": torch.cat([result, wanted], 1), "reward": reward}, None


def calculating(**settings):
    with seeded(0):
        graph = rspn.Graph(x=2)
        graph.add("planner", Planner(Calculator(), 3, policy=Dense(3), **settings), "x")
        return graph.build(engine="eager").eval()


def pressed(shown, keys):
    for key in keys:
        shown = shown * KEYS[key][0] + KEYS[key][1]
    return shown


def test_it_finds_the_best_plan_of_another_task():
    cases = [(1.0, 9.0), (5.0, 3.0), (4.0, 30.0), (2.0, -5.0)]
    signals, _ = calculating(horizon=3, rounds=8, noise=8)(torch.tensor(cases)[:, None])
    plans = signals["planner.plan"].view(-1, 3, 3).argmax(2).tolist()
    for (shown, wanted), plan, verdict in zip(
        cases, plans, signals["planner.verdict"], strict=True
    ):
        every = itertools.product(range(3), repeat=3)
        least = min(abs(pressed(shown, keys) - wanted) for keys in every)
        assert abs(pressed(shown, plan) - wanted) == least
        assert verdict == abs(shown - wanted) - least


def test_a_model_that_does_not_fit_is_refused():
    graph = rspn.Graph(x=3)
    graph.add("planner", Planner(Calculator(), 3, 2), "x")
    with pytest.raises(rspn.WiringError, match="should give 3 numbers `next`"):
        graph.build()


def walked(net, blocked, here, goal):
    state = None
    for moves in range(80):
        if here == goal:
            return moves
        signals, state = net(situation_of(blocked, here, goal)[None, None], state=state)
        here = tuple(np.add(here, MOVES[signals["planner.action"].argmax()]).tolist())
        assert min(here) >= 0 and not blocked[here]
    return np.inf


@torch.no_grad()
def test_it_leaves_a_dead_end_by_a_short_way():
    blocked = np.zeros((8, 8), bool)
    blocked[1:6, 4] = blocked[1, 1:4] = blocked[5, 2:4] = True
    net = maze_planner(shipped("pathfinder", 8), 8)
    assert distances(blocked, (3, 6))[3, 3] == 13
    assert walked(net, blocked, (3, 3), (3, 6)) <= 1.2 * 13


@torch.no_grad()
def test_noise_and_the_critic_find_short_ways_on_new_maps():
    random = np.random.default_rng(7)
    maps = [obstacle_map(random, kind) for kind in KINDS * 8]
    situations = torch.stack([situation_of(*each) for each in maps])
    shortest = torch.tensor([distances(blocked, goal)[start] for blocked, start, goal in maps])

    def short_ways(ideas):
        signals, _ = maze_planner(shipped("pathfinder"), ideas=ideas)(situations[:, None])
        lengths = situations[:, :2].abs().sum(1) - signals["planner.verdict"].flatten()
        assert (lengths >= shortest).all()
        return (lengths <= 1.2 * shortest).sum()

    assert short_ways(64) >= 29 > short_ways(1)


def test_the_policy_learns_from_example_paths(tmp_path):
    with seeded(0):
        net = pathfinder()
    run = rspn.train(net, example_paths(40, 0), out=tmp_path / "run", steps=100, learning_rate=0.01)
    assert run.metrics["train/accuracy"] > 0.7


def test_the_chores_are_right_in_every_situation():
    crew = Crew(most=2)
    for due in itertools.product([False, True], repeat=3):
        chores = [*itertools.compress(("learn", "mark", "archive"), due), "leave"]
        for tenths in range(22):
            crew.loads = [CAPACITY * tenths / 10]
            choice = crew.choose(due, 0)
            allowed = {chores[0]} if tenths <= 10 else {chores[0], "clone"} - {"leave"}
            assert choice in allowed | ({"clone"} if tenths == 10 else set()), (due, tenths)


def test_a_planner_evolves_towards_an_example(tmp_path):
    net, x = calculating(horizon=1, ideas=1), torch.tensor([[[1.0, 2.0]]])
    wanted = net(x)[0]["planner.action"].roll(1, 2)
    run = rspn.train(
        net, (x, wanted), validation=(x, wanted), out=tmp_path / "run", steps=20, goal=0
    )
    assert torch.equal(rspn.load(run.path).net(x)[0]["planner.action"], wanted)


def test_gradients_train_the_nervous_system(tmp_path):
    sight = torch.eye(108)[[55, 57, 91, 93], None]
    steady = {"interest": 1.0, "seed": 0.0}
    inputs = {name: torch.full((4, 1, 1), value) for name, value in steady.items()}
    inputs |= {"sight": sight, "limits": torch.full((4, 1, 3), 99.0)}
    data = (inputs, torch.tensor([[0.0, 2, 0], [0, 8, 0], [0, 0, 2], [0, 0, 8]])[:, None])
    settings = {"steps": 60, "learning_rate": 0.05, "method": "bptt"}
    run = rspn.train(nervous_system(), data, validation=data, out=tmp_path / "run", **settings)
    assert run.metrics["train/loss"] < 0.05


def headed(signals, prefix=""):
    return {
        prefix + heading: column
        for name, values in signals.items()
        for heading, column in zip(
            numbered(name, values.shape[2:]), values[0].T.tolist(), strict=True
        )
    }


@torch.no_grad()
@pytest.mark.slow
def test_saved_planners_and_nerves_work_in_a_sheet(tmp_path):
    def inputs(net):
        drawn = {name: torch.rand(1, 3, signal.size) for name, signal in net.wiring.inputs.items()}
        return {
            name: (9 * x * (x > 0.5) + (name == "limits")).double() for name, x in drawn.items()
        }

    nets = {"planner": calculating(horizon=2, ideas=4, noise=8), "nerves": shipped("nerves")}
    books, expected = {}, {}
    with seeded(0):
        for name, net in nets.items():
            run = rspn.load(rspn.save(net.double(), tmp_path / name).path)
            book = rspn.export(run, tmp_path / f"{name}.xlsx", data=inputs(net), rows=3)
            new = inputs(net)
            books[name] = edited(
                book, f"new-{name}", lambda b, x=new: type_in(b["Predict"], headed(x))
            )
            expected[name] = headed(net(**new)[0], "predicted_")
    copies = recalculated(books)
    for program, name in itertools.product(PROGRAMS, nets):
        found = columns_of(copies[program][name])
        for heading, values in expected[name].items():
            assert found[heading][:3] == close_to(values), (program, heading)
