import copy
import itertools
import logging

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rspn
from rspn import Batch, Graph
from rspn.nodes import Dense, Threshold
from tests.runs.nets import same_weights

QUICK = {"validate_every": 5, "patience": 4, "learning_rate": 0.05, "population": 16}


@pytest.fixture(autouse=True)
def logged(caplog):
    caplog.set_level(logging.INFO, "rspn")


class Landscape(rspn.Task):
    """The loss is a function of the net's one output. It can be interrupted at a batch."""

    def __init__(self, height, stop_at=None):
        self.height, self.stop_at, self.draws = height, stop_at, itertools.count()

    def batches(self, size, seed, start):
        for number in itertools.count(start):
            if next(self.draws) == self.stop_at:
                raise KeyboardInterrupt
            yield Batch({"x": torch.ones(1, 1, 1)}, 1e-3 * (torch.randn(()) + number % 3))

    def validation(self):
        return [Batch({"x": torch.ones(1, 1, 1)}, 0)]

    def loss(self, outputs, batch):
        return self.height(outputs["y"].sum() + batch.target)


def two_basins(y):
    """A shallow basin at 1, where the net starts, and a deep one at −1."""
    return torch.minimum(1 + (y - 1).square(), 3 * (y + 1).square())


def one_basin(y):
    return 1 + (y - 1).square()


def no_slope(y):
    """Finite, with a gradient that is not."""
    return (y + 1).square() + (y - y).sqrt()


def one_weight():
    graph = Graph(x=1)
    graph.add("y", Dense(1, bias=False), "x")
    net = graph.build()
    torch.nn.init.constant_(net["y"].linear.weight, 1.2)
    return net


def gated():
    graph = Graph(x=1)
    graph.add("gate", Threshold(1, [1.0]), "x")
    graph.add("y", Dense(1), "gate")
    return graph.build()


def test_a_stall_goes_to_evolution_and_back_and_says_so(caplog):
    settings = QUICK | {"goal": 1e-9, "steps": 300}
    alone = rspn.train(one_weight(), Landscape(two_basins), method="bptt", **settings)
    run = rspn.train(one_weight(), Landscape(two_basins), out="run", **settings)
    assert alone.metrics["train/validation_loss"] >= 1
    assert run.metrics["train/validation_loss"] <= 1e-3
    events = EventAccumulator(str(run.path / "history"), {"tensors": 0}).Reload()
    texts = [event.tensor_proto.string_val[0].decode() for event in events.Tensors("fallback")]
    assert texts[0].startswith("BPTT stalled at loss 1")
    assert "better basin" in texts[1]
    assert all(text in caplog.text for text in texts)
    assert [event.value for event in events.Scalars("fallback/evolving")][:2] == [1, 0]


@pytest.mark.parametrize("goal", [None, 0.9, 1.001])
def test_a_run_that_has_converged_or_has_no_goal_is_plain_bptt(goal):
    runs = [
        rspn.train(one_weight(), Landscape(one_basin), goal=goal, method=method, **QUICK)
        for method in ("auto", "bptt")
    ]
    assert runs[0].metrics == runs[1].metrics
    assert same_weights(runs[0].net, runs[1].net)


def test_a_fruitless_fallback_ends_early_and_no_worse(caplog):
    auto, alone = (
        rspn.train(one_weight(), Landscape(one_basin), goal=0.1, method=method, **QUICK).metrics
        for method in ("auto", "bptt")
    )
    assert auto["train/validation_loss"] <= alone["train/validation_loss"]
    assert 0 < auto["train/evolution_steps"] < 100
    assert "found nothing better" in caplog.text


def test_a_net_that_overfits_is_not_evolved():
    graph = Graph(x=30)
    graph.add("y", Dense(1), "x")
    data, held_out = ((torch.randn(count, 30), torch.randn(count, 1)) for count in (20, 200))
    run = rspn.train(graph.build(), data, validation=held_out, goal=0.01, **QUICK)
    assert run.metrics["train/validation_loss"] > 0.5
    assert "train/evaluations" not in run.metrics


def test_bptt_does_not_return_at_the_rate_that_diverged(caplog):
    settings = QUICK | {"optimiser": "sgd", "clip": None, "learning_rate": 7.0, "steps": 40}
    rspn.train(one_weight(), Landscape(torch.square), **settings)
    before, after = caplog.text.split("better basin", 1)
    assert "keeps diverging" in before and "half the rate" not in after


def test_a_net_too_large_to_evolve_stays_with_bptt_or_is_refused(monkeypatch):
    for limit in ("fallback.LARGEST_FALLBACK", "evolver.MAX_GENES"):
        monkeypatch.setattr(f"rspn.training.evolution.{limit}", 0)
    run = rspn.train(one_weight(), Landscape(two_basins), goal=0.1, **QUICK)
    assert "train/evaluations" not in run.metrics
    with pytest.raises(rspn.InputError, match="Freeze some weights"):
        rspn.train(gated(), Landscape(two_basins))


def test_repeated_divergence_lowers_the_rate_and_then_evolves(caplog):
    run = rspn.train(one_weight(), Landscape(no_slope), steps=100, **QUICK)
    assert run.metrics["train/validation_loss"] < 1e-3
    assert caplog.text.index("half the rate") < caplog.text.index("keeps diverging")


def test_a_loss_that_blows_up_but_stays_finite_lowers_the_rate(caplog):
    settings = QUICK | {"optimiser": "sgd", "clip": None, "learning_rate": 1.5, "steps": 20}
    run = rspn.train(one_weight(), Landscape(torch.square), **settings)
    assert run.metrics["train/validation_loss"] < 1e-3
    assert "validation loss rose" in caplog.text
    assert "train/evaluations" not in run.metrics


def test_a_loss_without_a_gradient_is_evolved():
    run = rspn.train(one_weight(), Landscape(lambda y: (y.detach() + 1).square()), **QUICK)
    assert run.net["y"].linear.weight.item() == pytest.approx(-1, abs=0.01)


def test_thresholds_evolve_while_the_rest_follows_its_gradient():
    graph = Graph(x=2)
    graph.add("gates", Threshold(2), "x")
    graph.add("y", Dense(1), "gates")
    x, xor = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([0.0, 1, 1, 0])
    run = rspn.train(
        graph.build(), (x, xor), goal=0.01, validate_every=10, learning_rate=0.05, out="run"
    )
    assert rspn.load(run.path).net(x[:, None])[0]["y"].flatten().round().tolist() == xor.tolist()
    assert 0 < run.metrics["train/evolution_steps"] < run.metrics["train/steps"]


@pytest.mark.parametrize(
    ("make", "height", "settings"),
    [
        (one_weight, two_basins, {}),
        (one_weight, one_basin, {"restarts": 1, "steps": 60}),
        (one_weight, no_slope, {}),
        (one_weight, lambda y: two_basins(y.detach()), {}),
        (gated, one_basin, {}),
    ],
)
def test_a_run_resumes_exactly_in_every_phase(make, height, settings, monkeypatch):
    monkeypatch.setattr("rspn.training.evolution.fallback.STEP_OVERHEAD", 4)  # uneven rounds
    monkeypatch.setattr("rspn.training.trainer.TRAINING_SCORE_BATCHES", 1)
    monkeypatch.setattr("rspn.training.evolution.fallback.PROBE_BATCHES", 1)
    start = make()
    settings = QUICK | {"goal": 1e-12, "steps": 90, "checkpoint_seconds": 0} | settings
    whole = rspn.train(copy.deepcopy(start), Landscape(height), out="whole", **settings)
    assert whole.metrics["train/evaluations"]
    for breaks in itertools.count():
        try:
            task = Landscape(height, stop_at=13)
            resumed = rspn.train(copy.deepcopy(start), task, out="run", resume=True, **settings)
            break
        except KeyboardInterrupt:
            assert breaks < 20
    assert breaks >= 2
    assert resumed.metrics == whole.metrics
    assert same_weights(resumed.net, whole.net)
    histories = [
        EventAccumulator(str(run.path / "history")).Reload().Scalars("evolution/median_loss")
        for run in (whole, resumed)
    ]
    assert {e.step: e.value for e in histories[0]} == {e.step: e.value for e in histories[1]}
