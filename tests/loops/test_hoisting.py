"""A call that does not fuse, but depends on no state, runs outside the loop."""

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import rspn
from tests.engine.support import alone, assert_matches_eager
from tests.loops.support import assert_same, fused


class Doubled(torch.autograd.Function):
    """vmap cannot run it."""

    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, gradient):
        return 3 * gradient


def spectrum(w):
    return torch.linalg.eigh(w @ w.mT).eigenvalues


CALLS = {
    "of the input": lambda x, w, c: torch.special.i0(x @ w),
    "of the weights": lambda x, w, c: x * spectrum(w),
    "of the context": lambda x, w, c: x * spectrum(c),
    "complex, in a chain": lambda x, w, c: torch.special.i0(
        torch.linalg.eig(w).eigenvalues.abs() * x
    ),
    "over the samples": lambda x, w, c: torch.special.i0(x - x.mean(0)),
    "after a custom function": lambda x, w, c: torch.special.i0(Doubled.apply(x)),
}


@pytest.mark.parametrize("name", CALLS)
def test_in_a_scan(name):
    leaves = [torch.randn(shape, requires_grad=True) for shape in [(5, 4, 3), (3, 3), (5, 3, 3)]]
    x, w, c = leaves

    def step(x, h, c):
        h = h.tanh() @ w
        return h, h + CALLS[name](x, w, c).sin()

    for _ in range(2):
        assert_same(lambda loop: loop(step, x, x[:, 0], c), leaves)
        w.data.mul_(0.9)


def test_one_that_depends_on_the_state_or_on_noise_does_not():
    x = torch.randn(5, 4, 3)
    for given in (lambda x, h: h, lambda x, h: x + torch.randn_like(x)):
        with pytest.raises(rspn.NotFusable, match=r"lacks aten\.i0.*test_hoisting\.py"):
            fused(lambda x, h, given=given: (h, torch.special.i0(given(x, h))), x, x[:, 0])


@pytest.mark.parametrize("cached", [False, True])
def test_an_orthogonal_cell_as_a_layer_and_in_a_graph(cached):
    cell, x = parametrizations.orthogonal(nn.RNNCell(3, 2), "weight_hh"), torch.randn(5, 4, 3)
    net = alone(rspn.Recurrent(cell))

    def model(engine):
        net.engine = engine
        with parametrize.cached() if cached else torch.enable_grad():
            return net(x), rspn.Recurrent(cell, engine=engine)(x)

    for _ in range(3):
        assert_same(model, cell.parameters(), ["fused", "eager"])


def test_second_derivatives_and_lengths_in_a_graph():
    class Cell(nn.RNNCell):
        def forward(self, x, h):
            return super().forward(torch.special.i0e(x * self.bias_ih[0]), h)

    net, x = alone(rspn.Recurrent(Cell(3, 2))), torch.randn(5, 4, 3, requires_grad=True)
    assert_matches_eager(net, x, lengths=[4, 1, 0, 2, 3])

    def slope(engine):
        net.engine = engine
        return torch.autograd.grad(net(x)[0]["node"].sum(), x, create_graph=True)

    assert_same(slope, net.parameters(), ["fused", "eager"])
