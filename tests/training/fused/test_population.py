"""Each member of a population learns as it would alone."""

import copy

import pytest
import torch

import rspn
from rspn.nodes import MLP
from tests.training.fused.support import Smoother, chain, sequences

SETTINGS = {"steps": 30, "learning_rate": 0.02, "final_rate": 0.5, "clip": 0.3}


def root_mean_square(prediction, target):
    return (prediction - target).square().mean().sqrt()


def test_members_learn_as_they_would_alone_in_the_eager_trainer(plays):
    net = chain(Smoother())
    x = [torch.randn(int(steps), 2).double().cumsum(0) for steps in torch.randint(2, 9, (300,))]
    x[-1] = torch.randn(40, 2).double()  # so the second block needs more room than the first
    before = copy.deepcopy(net.state_dict())
    found = rspn.train_population(net, (x, x), loss=root_mean_square, **SETTINGS)
    assert plays == [1, 31] * 2
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    for member in (0, 149, 150, 299):
        alone, own = copy.deepcopy(net), x[member][None]
        alone.engine = "eager"
        extra = {"validation": 0, "validate_every": 1, "patience": None, "method": "bptt"}
        run = rspn.train(alone, (own, own), loss=root_mean_square, **extra, **SETTINGS)
        ours = {name: weights[member] for name, weights in found.weights.items()}
        torch.testing.assert_close(ours, dict(alone.named_parameters()), rtol=0, atol=1e-9)
        assert found.losses[member] == pytest.approx(run.metrics["train/loss"], abs=1e-9)


def test_some_weights_from_given_starts_and_a_member_that_fails(plays, caplog):
    net, (x, y) = chain(MLP(2, 3, "tanh")), sequences(5)
    y[3] = -9
    first = {"n0.layers.1.weight": torch.randn(5, 2, 3)}

    def loss(prediction, target):
        return ((prediction - target).square() * (target + 8).sqrt()).mean()

    found = rspn.train_population(net, (x, y), weights=first, loss=loss, **SETTINGS)
    net.engine = "eager"
    expected = rspn.train_population(net, (x, y), weights=first, loss=loss, **SETTINGS)
    assert plays == [1, 31]
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)
    moved = (found.weights["n0.layers.1.weight"] != first["n0.layers.1.weight"]).flatten(1).all(1)
    assert moved.tolist() == found.losses.isfinite().tolist() == [True, True, True, False, True]
    assert "never finite for 1 of 5" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": ["nothing"]}, "no weight 'nothing'"),
        ({"weights": {"n0.pace": torch.zeros(3, 2)}}, r"should be .* \[5, 2\]"),
        ({"batch_size": 4}, "no setting 'batch_size'"),
        ({"optimiser": "soap"}, "one of adamw, sgd"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rspn.InputError, match=message):
        rspn.train_population(chain(Smoother()), sequences(5), **options)


def test_a_penalty_that_could_not_reach_the_members_is_refused():
    net = chain(Smoother())
    with pytest.raises(rspn.InputError, match=r"reads the network's n0\.pace"):
        rspn.train_population(
            net, sequences(4), loss=lambda p, t: (p - t).abs().mean() + net["n0"].pace.sum()
        )
