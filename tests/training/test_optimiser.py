import copy

import pytest
import torch

from rspn.training.optimiser import Optimiser
from tests.runs.nets import same_weights, stack_net


@pytest.mark.parametrize("clip", [None, 0.05])
def test_it_matches_pytorchs_adamw_with_clipping(clip):
    net, x = stack_net().double(), torch.randn(4, 6, 3)
    twin = copy.deepcopy(net)
    ours = Optimiser(net, clip, weight_decay=0.1)
    theirs = torch.optim.AdamW(twin.parameters(), 0.01, weight_decay=0.1)
    for _ in range(5):
        ours.drop_gradients()
        net(x)[0]["y"].square().sum().backward()
        theirs.zero_grad()
        twin(x)[0]["y"].square().sum().backward()
        stack_norm = torch.cat([w.grad.flatten() for w in twin["stack"].parameters()]).norm()
        assert ours.node_norms()["stack"] == pytest.approx(float(stack_norm), rel=1e-4)
        torch.nn.utils.clip_grad_norm_(twin.parameters(), clip or float("inf"))
        assert ours.update(0.01)
        theirs.step()
    torch.testing.assert_close(net.state_dict(), twin.state_dict(), rtol=1e-6, atol=1e-7)


def test_a_gradient_that_is_not_finite_changes_nothing():
    net = stack_net()
    before, optimiser = copy.deepcopy(net), Optimiser(net, 1.0, 0.0)
    (net(torch.randn(2, 3, 3))[0]["y"].sum() * float("inf")).backward()
    assert not optimiser.update(0.01)
    assert same_weights(net, before)


def test_soap_is_adam_along_the_singular_vectors_of_a_steady_gradient():
    layer = torch.nn.Linear(3, 3, bias=False).double()
    optimiser, gradient = Optimiser(layer, None, 0.0, "soap"), torch.randn(3, 3).double()
    moves = []
    for _ in range(1500):
        before, layer.weight.grad = layer.weight.detach().clone(), gradient.clone()
        optimiser.update(1.0)
        moves.append(before - layer.weight.detach())
    left, _, right = torch.linalg.svd(gradient)
    torch.testing.assert_close(moves[0], gradient.sign(), atol=1e-4, rtol=0)
    torch.testing.assert_close(moves[-1], left @ right, atol=0.01, rtol=0)


def test_soap_does_not_magnify_the_rounding_of_a_sum_in_another_order():
    start, batches, ends = torch.nn.Linear(30, 1).double(), torch.randn(25, 8, 30).double(), []
    for ordered in (batches, batches.flip(1)):
        layer = copy.deepcopy(start)
        optimiser = Optimiser(layer, None, 0.0, "soap")
        for x in ordered:
            optimiser.drop_gradients()
            layer(x).square().mean().backward()
            optimiser.update(0.01)
        ends.append(layer.weight)
    torch.testing.assert_close(*ends, rtol=0, atol=1e-9)


def test_soap_starts_again_from_a_reset():
    net, x = stack_net(), torch.randn(4, 6, 3)
    twin, optimiser = copy.deepcopy(net), Optimiser(net, 1.0, 0.1, "soap")
    first, ends = copy.deepcopy(net.state_dict()), []
    for _ in range(2):
        net.load_state_dict(first)
        optimiser.reset()
        for _ in range(15):
            optimiser.drop_gradients()
            net(x)[0]["y"].square().sum().backward()
            assert optimiser.update(0.01)
        ends.append(copy.deepcopy(net))
    assert same_weights(*ends)
    assert not same_weights(net, twin)
