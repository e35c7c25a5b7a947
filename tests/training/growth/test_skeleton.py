from pathlib import Path

import pytest
import torch

import rspn
from rspn import Bits, Graph, InputError, delayed
from rspn.cli import main
from rspn.nodes import MLP, RNN, Dense
from rspn.training.growth import gates_of
from tests.training.growth.support import assert_ordinary, experiment, linear, truth_table


class Table(rspn.Task):
    def __init__(self, x):
        self.x = x

    def sample(self, size):
        return rspn.Batch({"x": self.x}, None)


def gates_with(weights, bias, x):
    net = linear(x.shape[1])
    net["y"].linear.load_state_dict(
        {"weight": torch.tensor([weights]), "bias": torch.tensor([bias])}
    )
    return gates_of(net, Table(x[:, None]), 0)


@pytest.mark.parametrize(
    ("weights", "bias", "formula"),
    [
        ([2, 3, 0], -4, "AND(x[0], x[1])"),
        ([2, 3, -1], -4.5, "AND(x[0], x[1], NOT x[2])"),
        ([0, 3, 2], -1, "OR(x[1], x[2])"),
        ([0, -3, 0], 1, "NOT x[1]"),
        ([2, 3, 2], -3.5, "MAJORITY(x[0], x[1], x[2])"),
        ([4, 1, 1], -4.5, None),  # x[0] AND (x[1] OR x[2])
        ([4, 0.1, 0], -2, None),
        ([1, 1, 1], 1, None),
    ],
)
def test_gates_are_named(weights, bias, formula):
    assert gates_with(weights, bias, truth_table(3)).get("y") == formula


def test_real_numbers_and_untried_cases_make_no_gate():
    assert not gates_with([1, 1], -1.5, torch.rand(50, 2))
    assert not gates_with([1, 1], -1.5, torch.tensor([[0.0, 0], [1, 1]]))
    assert not gates_with([1, 1], -1.5, torch.tensor([[1.0, 0], [1, 1]]))


def test_a_gate_may_read_the_past():
    graph = Graph(x=Bits(1))
    graph.add("y", Dense(1, "sigmoid"), "x", delayed("x"))
    net = graph.build()
    net["y"].linear.load_state_dict({"weight": torch.tensor([[2, -2]]), "bias": torch.tensor([-1])})
    assert gates_of(net, Table(truth_table(3)[..., None]), 0) == {"y": "AND(x, NOT x at t−1)"}


def test_a_planted_circuit_is_laid_bare(uncompiled):
    x = truth_table(5)
    y = (x[:, 0] * x[:, 1] + x[:, 2] * (1 - x[:, 3]) > 0).float()[:, None]
    graph = Graph(x=Bits(5))
    graph.add("h", Dense(6, "sigmoid"), "x")
    graph.add("y", Dense(1, "sigmoid"), "h")
    net = graph.build()
    with torch.no_grad():  # on top of the random weights
        net["h"].linear.weight[:2] += torch.tensor([[6, 6, 0, 0, 0], [0, 0, 6, -6, 0]])
        net["h"].linear.bias[:2] += torch.tensor([-9, -3])
        net["y"].linear.weight[0, :2] += 6
        net["y"].linear.bias -= 3
    run = rspn.train(net, (x, y), validation=0, prune=True, learning_rate=0.1, goal=1e-3, out="run")
    kept = sum(int(run.net[name].linear.weight.count_nonzero()) for name in "hy")
    assert run.metrics["weights_kept"] == kept == 6 and run.metrics["weights_before_pruning"] == 36
    assert (run.net(x[:, None])[0]["y"][:, 0] - y).square().mean() <= 1e-3
    for bits, answer in zip(x.bool().tolist(), y.flatten().tolist(), strict=True):
        names = {"x": bits, "h": {}, "AND": min, "OR": max}
        for name, formula in rspn.load(run.path).gates.items():
            exec(f"{name} = {formula.replace('NOT', 'not')}", names)
        assert names["y"] == answer
    assert_ordinary(run, x[:3, None])


def test_relevance_is_not_magnitude():
    x = torch.randn(200, 3) * torch.tensor([1000, 1e-4, 1])
    net = linear(3)
    net["y"].linear.load_state_dict(
        {"weight": torch.tensor([[1e-3, 5, 1]]), "bias": torch.zeros(1)}
    )
    y = x[:, :1] / 1000 + x[:, 2:] + torch.randn(200, 1) / 10
    rspn.train(net, (x, y), prune={"steps": 0, "patience": 1}, steps=1, learning_rate=1e-9)
    assert (net["y"].linear.weight != 0).tolist() == [[True, False, True]]


def test_a_recurrent_net_keeps_its_score_and_its_frozen_weights():
    graph = Graph(x=3)
    graph.add("h", RNN(3), "x")
    graph.add("y", Dense(1), "h")
    x = torch.randn(100, 3, 3)
    data, runs = (x, x[:, :, :1].cumsum(1) / 4), []
    first = graph.build(engine="eager").state_dict()
    for prune in (False, {"steps": 10, "patience": 1, "tolerance": 0.2}):
        net = graph.build(engine="eager")
        net.load_state_dict(first)
        net["y"].requires_grad_(False)
        runs.append(rspn.train(net, data, prune=prune, steps=50, learning_rate=0.03, method="bptt"))
    whole, pruned = (run.metrics for run in runs)
    assert pruned["train/validation_loss"] <= 1.2 * whole["train/validation_loss"]
    assert pruned["weights_kept"] <= 12 and pruned["weights_before_pruning"] == 18
    assert torch.equal(net["y"].linear.weight, first["y.linear.weight"])


def test_a_task_without_gradients_is_refused_before_training():
    task = Table(torch.zeros(1, 1, 1))
    task.differentiable = False
    with pytest.raises(InputError, match="need gradients"):
        rspn.train(linear(1), task, prune=True)


def shown(run, capsys):
    """What `rspn show` prints, and the texts in its picture."""
    with pytest.raises(SystemExit) as exit:
        main(["show", str(run.path), "--out", "run.svg"])
    assert not exit.value.code
    return capsys.readouterr().out, Path("run.svg").read_text("utf-8")


def test_show_draws_a_skeleton(capsys):
    run = experiment("majority", "prune=skeleton")
    printed, picture = shown(run, capsys)
    assert run.metrics["weights_kept"] == 5 and "= MAJORITY(" in printed
    assert picture.count("<!-- hidden[") == picture.count("<!-- MAJORITY") == 1


def test_show_draws_a_cascade(capsys):
    run = experiment("two_spirals", "grow.recruits=2", "trainer.monitor=loss", "trainer.goal=0")
    _, picture = shown(run, capsys)
    assert all(f"<!-- {name} -->" in picture for name in ("x[0]", "x[1]", "unit1", "unit2", "y"))


def test_show_draws_a_large_skeleton_as_matrices(capsys):
    graph = Graph(x=50)
    graph.add("y", MLP(1, 9), "x")
    net = graph.build()
    torch.nn.init.zeros_(net["y"].layers[0].weight[:1])
    _, picture = shown(rspn.save(net, "run", config={"prune": {}}), capsys)
    assert "400 of 450 kept" in picture
