"""A callback that changes which weights a network has, or which of them learn."""

import copy

import pytest
import torch
from torch.nn.utils import prune

import rspn
from tests.training.fused.support import recurrent, sequences


@pytest.mark.parametrize("optimiser", ["adamw", "rmsprop"])
def test_a_weight_that_is_unfrozen_learns_as_if_the_callback_had_frozen_it(optimiser):
    net, data = recurrent(), sequences()
    twin, first = copy.deepcopy(net), net["n1"].linear.weight.detach().clone()
    net["n1"].linear.weight.requires_grad_(False)

    def thaw(validation):
        validation.net["n1"].linear.weight.requires_grad_(validation.step > 0)

    for each in (net, twin):
        rspn.train(each, data, optimiser=optimiser, callback=thaw, steps=10, validate_every=5)
    assert not torch.equal(net["n1"].linear.weight, first)
    torch.testing.assert_close(net.state_dict(), twin.state_dict(), rtol=0, atol=1e-9)


def test_pruning_that_costs_the_best_score_still_ends_with_a_pruned_network():
    net, x = torch.nn.Linear(3, 1), torch.randn(60, 3)

    def cut(validation):
        if validation.step == 20:
            prune.l1_unstructured(net, "weight", 2)

    settings = {"steps": 30, "validate_every": 10, "learning_rate": 0.2}
    run = rspn.train(net, (x, x.sum(1)), callback=cut, **settings)
    assert run.metrics["train/best_step"] >= 20
    assert net.weight.count_nonzero() == 1
