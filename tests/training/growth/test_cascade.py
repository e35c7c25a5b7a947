import math
import shutil

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import rspn
from rspn import Bits, Graph, Grid, InputError, Symbol, delayed
from rspn.nodes import RNN, Dense, Embedding, Reshape
from rspn.runs.snapshot import tensors_of
from rspn.training.growth import Cascade
from rspn.training.growth.rows import Basis, with_ones
from tests.training.growth.support import assert_ordinary, experiment, linear, truth_table

SOLVED = {"validation": 0, "monitor": "accuracy", "goal": 1.0}


def parity(bits):
    x = truth_table(bits)
    return x, x.sum(1).long() % 2


def test_the_spirals_are_told_apart_by_a_cascade(uncompiled):
    run = experiment("two_spirals")
    points = [
        [sign * 6.5 * (104 - i) / 104 * wave(i * math.pi / 16) for wave in (math.sin, math.cos)]
        for sign in (1, -1)
        for i in range(97)
    ]
    x = torch.tensor(points)[:, None]
    assert (run.net(x)[0]["y"] > 0).flatten().tolist() == [True] * 97 + [False] * 97
    units = [f"unit{n + 1}" for n in range(run.metrics["hidden_units"])]
    assert list(run.net.wiring.feeds) == [*units, "y"] and len(units) <= 12
    for count, name in enumerate([*units, "y"]):
        assert [edge.source for edge in run.net.wiring.edges_into(name)] == ["x", *units[:count]]
    assert_ordinary(run, x[:3])


def test_recruits_stay_frozen_and_a_seed_repeats():
    short, long = (
        experiment(
            "two_spirals", f"grow.recruits={count}", "trainer.monitor=loss", "trainer.goal=0"
        )
        for count in (2, 3)
    )
    assert long.metrics["hidden_units"] == 3
    for name in ("unit1", "unit2"):
        torch.testing.assert_close(short.net[name].state_dict(), long.net[name].state_dict())


def test_growth_resumes_like_an_unbroken_run(monkeypatch):
    def grown(recruits, *more, out="run"):
        every = "trainer.checkpoint_seconds=0"
        return experiment("two_spirals", f"grow.recruits={recruits}", every, *more, out=out)

    whole, grow, rounds = grown(5, out="whole"), Cascade._grown, []

    def interrupted(cascade, stage):
        rounds.append(len(stage.kinds))
        if rounds == [0, 1, 2]:
            raise KeyboardInterrupt
        return grow(cascade, stage)

    monkeypatch.setattr(Cascade, "_grown", interrupted)
    with pytest.raises(KeyboardInterrupt):
        grown(4)
    grown(4, "resume=true")
    resumed = grown(5, "resume=true")
    assert rounds == [0, 1, 2, 2, 3, 4]
    assert resumed.metrics == whole.metrics
    torch.testing.assert_close(tensors_of(resumed.net), tensors_of(whole.net), rtol=0, atol=0)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
def test_a_linear_task_gets_least_squares_and_no_recruit(scale):
    x = torch.randn(200, 3) * torch.tensor([1e-3, 1, 1e3]) + 0.1
    net = linear(3)
    weights = scale * torch.tensor([[200, -0.3, 1e-4]])
    y = x @ weights.T + 4 * scale
    run = rspn.train(net, (x, y), grow=True, goal=1e-5 * scale**2, out="run")
    assert run.metrics["hidden_units"] == 0
    torch.testing.assert_close(net["y"].linear.weight, weights, rtol=0.01, atol=0)


def test_a_sigmoid_output_does_not_stick_at_the_wrong_end():
    assert experiment("majority", "grow=cascade").metrics["test/loss"] < 1e-4


def test_validation_keeps_a_cascade_from_learning_noise():
    data, held_out = ((torch.randn(count, 4), torch.randn(count, 1)) for count in (100, 2000))
    run = rspn.train(linear(4), data, validation=held_out, grow=True)
    assert run.metrics["train/loss"] > 0.6 and run.metrics["train/validation_loss"] < 1.15


def test_labels_that_a_line_separates_are_not_learned_with_boundless_confidence():
    """Rare features, and a validation set so small that it is soon all right."""
    chances = torch.rand(4, 40) ** 5
    labels = torch.randint(4, (2200,))
    x = torch.bernoulli(chances[labels])
    run = rspn.train(
        linear(40, 4), (x[:200], labels[:200]), test=(x[200:], labels[200:]), grow=True
    )
    baseline = LogisticRegression().fit(x[:200], labels[:200]).predict_proba(x[200:])
    assert run.metrics["test/loss"] < 1.5 * log_loss(labels[200:], baseline)


@pytest.mark.parametrize("per", ["step", "sequence"])
def test_a_recurrent_unit_learns_parity_and_holds_it_for_longer(per):
    def cases(count, lengths):
        bits = [torch.randint(2, (length,)) for length in torch.randint(*lengths, (count,))]
        return [
            (b[:, None].float(), b.cumsum(0) % 2 if per == "step" else b.sum() % 2) for b in bits
        ]

    data, longer = cases(200, (4, 12)), cases(50, (90, 100))
    run = rspn.train(linear(1, 2), data, test=longer, grow={"recruits": 3}, out="run")
    assert "recurrent1" in run.net.wiring.feeds and run.metrics["test/accuracy"] == 1
    if per == "step":
        assert_ordinary(run, longer[0][0][None])


def test_the_basis_drops_constant_and_repeated_columns():
    free = torch.randn(50, 2)
    features = torch.cat(
        [free, 3 * free[:, :1] + 1, torch.full((50, 1), 0.1), torch.zeros(50, 1)], 1
    )
    basis, weights = Basis(None, features), torch.randn(3, 2)
    torch.testing.assert_close(basis.columns.T @ basis.columns / 50, torch.eye(3))
    direct = with_ones(features) @ basis.on_features(weights)
    torch.testing.assert_close(direct, basis.columns @ weights, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 12), (1, 4, 6)])
def test_a_kernel_finds_a_pattern_anywhere(shape, uncompiled):
    def cases(count):
        x, labels = torch.randn(count, *shape) / 10, torch.arange(count) % 2
        for line, label in zip(x.view(count, -1, shape[-1]), labels, strict=True):
            row, place = torch.randint(max(len(line) - 1, 1), ()), torch.randint(shape[-1] - 1, ())
            line[row, place : place + 2] += torch.tensor([1.0, -1.0]) * (2 * label - 1)
        return x, labels

    graph = Graph(x=Grid(*shape))
    graph.add("flat", Reshape(), "x")
    graph.add("y", Dense(2), "flat")
    grow = {"kernels": (2,), "units": [], "recruits": 2}
    run = rspn.train(graph.build(), cases(200), test=cases(200), grow=grow, out="run")
    assert "kernel1" in run.net.wiring.feeds and run.metrics["test/accuracy"] > 0.95
    assert_ordinary(run, cases(2)[0][:, None])


def test_a_trained_run_is_recruited_whole_and_travels_with_its_host(tmp_path, uncompiled):
    x, labels = parity(6)
    source = rspn.train(linear(Bits(6), 2), (x, labels), grow=True, out="source", **SOLVED)
    wider = torch.cat([x, torch.rand(64, 1)], 1)
    run = rspn.train(
        linear(7, 2),
        (wider, 1 - labels),
        grow={"runs": [tmp_path / source.path]},
        out="run",
        **SOLVED,
    )
    assert (run.metrics["recruited_runs"], run.metrics["hidden_units"]) == (1, 0)
    assert run.metrics["train/accuracy"] == 1 and source.metrics["hidden_units"] > 1
    torch.testing.assert_close(
        tensors_of(run.net["run1"].net["knowledge"].net), tensors_of(source.net)
    )
    assert str(tmp_path) not in (run.path / "config.json").read_text()
    with pytest.raises(InputError, match="would replace the input"):
        rspn.train(
            linear(6, 2), (x, labels), grow={"runs": [source.path]}, out=source.path, overwrite=True
        )
    shutil.rmtree(source.path)
    assert_ordinary(run, wider[:2, None])


def test_a_run_that_knows_the_spirals_learns_turned_ones_in_under_half_the_epochs():
    experiment("two_spirals", "task.density=4", "seed=110", out="upright")
    alone, helped = (
        experiment("two_spirals", "task.turn=42", *offer).metrics
        for offer in ([], ["grow.runs=[upright]"])
    )
    assert helped["test/accuracy"] == 1 and helped["train/steps"] < alone["train/steps"] / 2


def test_a_recurrent_run_is_recruited_on_sequences_of_unequal_length():
    graph = Graph(x=1)
    graph.add("total", RNN(1, "linear", bias=False), "x")
    adder = graph.build()
    torch.nn.init.ones_(adder["total"].linear.weight)
    rspn.save(adder, "adder")
    sequences = [torch.randn(length, 2) for length in torch.randint(2, 7, (80,))]
    data = [(x, (x[:, 1] - x[:, 0]).cumsum(0)[:, None].tanh()) for x in sequences]
    run = rspn.train(
        linear(2), data[:60], test=data[60:], grow={"runs": ["adder"], "recruits": 1}, out="run"
    )
    assert run.metrics["recruited_runs"] == 1 and run.metrics["test/loss"] < 0.01


def test_a_run_on_symbols_reads_the_hosts_own_input():
    def embedded():
        graph = Graph(x=Symbol(9))
        graph.add("code", Embedding(1), "x")
        graph.add("y", Dense(1), "code", delayed("code"))
        return graph.build().double()

    known, host, x = rspn.save(embedded(), "known"), embedded(), torch.randint(9, (60, 4))
    code = host["code"].table.weight.clone()
    y = known.net(x)[0]["y"].detach()
    run = rspn.train(host, (x, y), grow={"runs": ["known"], "recruits": 1}, out="run")
    assert run.metrics["train/loss"] < 0.01 * y.var() and host.dtype == torch.float64
    assert torch.equal(host["code"].table.weight, code)
    with pytest.raises(InputError, match="known cannot be recruited"):
        rspn.train(linear(2, 2), parity(2), grow={"runs": ["known"]}, validation=0)


@pytest.mark.parametrize(
    ("grow", "message"),
    [
        ({"kernels": [3]}, "needs a grid input"),
        ({"units": []}, "nothing to recruit"),
        ({"units": "tanh"}, "grow.units should be a list"),
        ({"runs": ["absent"]}, "absent is not a run"),
        ({"size": 3}, "grow has no setting 'size'"),
    ],
)
def test_bad_settings_are_named(grow, message):
    with pytest.raises(InputError, match=message):
        rspn.train(linear(2, 2), parity(2), grow=grow, validation=0)


def test_the_output_must_be_a_dense_node_that_nothing_reads():
    graph = Graph(x=2)
    graph.add("y", Dense(2), "x", delayed("y"))
    with pytest.raises(InputError, match="only output is a Dense node"):
        rspn.train(graph.build(), parity(2), grow=True, validation=0)
