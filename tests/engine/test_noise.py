"""Random draws in a step: against eager on the same noise, and against their distributions."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch import distributions
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import rspn
from rspn import Graph, Node, NotFusable, Vector
from rspn.engine.noise import new_keys, uniforms
from rspn.engine.same_draws import SameDraws
from rspn.engine.trace import trace
from tests.engine.support import Through, alone, results_and_gradients

STEPS = {
    "dropout": lambda x, n: F.dropout(x, 0.3) + F.alpha_dropout(x, 0.2, True),
    "normal": lambda x, n: x + torch.randn_like(x) * x + torch.normal(x.detach(), 0.5),
    "uniform": lambda x, n: x * torch.rand(len(x), 1, dtype=x.dtype) + F.rrelu(x, training=True),
    "bernoulli": lambda x, n: x * torch.bernoulli(x.sigmoid()) + x.new_empty(x.shape).bernoulli_(),
    "gumbel": lambda x, n: F.gumbel_softmax(x, hard=True) + x.softmax(1).multinomial(1),
    "shared": lambda x, n: x @ F.dropout(n.table, 0.5) + torch.randn(6, dtype=x.dtype),
    "samples second": lambda x, n: x * torch.rand(6, len(x), dtype=x.dtype).T,
    "samples merged": lambda x, n: F.dropout(x.view(-1, 2), 0.5).view(-1, 6),
}


def everything(x, node):
    return sum(step(x, node) for step in STEPS.values()) / len(STEPS)


def assert_matches_eager_on_the_same_noise(net, x, tolerance=1e-9, **arguments):
    leaves = [x.requires_grad_(), *net.parameters()]
    torch.manual_seed(1)
    found = results_and_gradients(lambda: net(x, **arguments), leaves)
    assert net.engine_used == "fused"
    torch.manual_seed(1)
    draws = trace(net.circuit, {"node": (6,)}, x.dtype).noise
    net.engine = "eager"
    with SameDraws(draws, new_keys(1, x.dtype)[0], len(x)):
        expected = results_and_gradients(lambda: net(x, **arguments), leaves)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("batch", "dtype", "tolerance"), [(2, torch.float32, 1e-4), (19, torch.float64, 1e-9)]
)
def test_compiled_draws_equal_eager_on_the_same_noise(batch, dtype, tolerance):
    net, x = alone(Through(everything)).to(dtype), torch.randn(batch, 4, 3, dtype=dtype)
    assert_matches_eager_on_the_same_noise(net, x, tolerance, lengths=torch.randint(1, 5, (batch,)))


def test_a_population_draws_by_sample(uncompiled):
    net, x = alone(Through(STEPS["dropout"])), torch.randn(5, 3, 3).double()
    population = {"node.mix.bias": torch.randn(5, 6).double()}
    assert_matches_eager_on_the_same_noise(net, x, population=population)


def test_a_seed_repeats_a_run_and_each_call_draws_afresh(uncompiled):
    net, x = alone(Through(STEPS["dropout"])), torch.randn(5, 3, 3).double()
    runs = []
    for _ in range(2):  # the first call traces, and the fourth is only repeated
        torch.manual_seed(3)
        runs.append([net(x)[0]["node"] for _ in range(4)])
    torch.testing.assert_close(*runs, rtol=0, atol=0)
    assert len({float(y.detach().sum()) for y in runs[0]}) == 4


def test_a_backward_pass_that_runs_eagerly_sees_the_same_draws(uncompiled):
    net, x = alone(Through(everything)), torch.randn(5, 3, 3).double().requires_grad_()
    loss = net(x)[0]["node"].square().sum()
    (by_kernel,) = torch.autograd.grad(loss, x, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(loss, x, create_graph=True)[0], by_kernel)


@pytest.mark.parametrize("by_scan", [False, True])
def test_a_call_that_checkpointing_repeats_draws_the_same(by_scan, uncompiled):
    """The first pass has no gradient, so `auto` is slower to fuse it than the second."""
    net = alone(Through(STEPS["dropout"]), "auto")

    def run(x):
        if by_scan:
            return rspn.scan(lambda x, h: net["node"].step(x, h), x, x.new_zeros(2, 6))[0]
        return net(x)[0]["node"]

    x = torch.randn(2, 16, 3).double().requires_grad_()
    torch.manual_seed(1)
    checkpoint(run, x, use_reentrant=True).sum().backward()
    net.engine, by_scan = "eager", False
    torch.manual_seed(1)
    torch.testing.assert_close(x.grad, torch.autograd.grad(run(x).sum(), x)[0])


CHANCES = [0.1, 0.0, 0.6, 0.3]
CONTINUOUS = [
    (torch.rand_like, stats.uniform()),
    (torch.randn_like, stats.norm()),
    (lambda x: x.clone().uniform_(-2, 3), stats.uniform(-2, 5)),
    (lambda x: torch.normal(x + 1, x + 2), stats.norm(1, 2)),
    (lambda x: x.clone().exponential_(4), stats.expon(scale=1 / 4)),
    (lambda x: x.clone().cauchy_(1, 2), stats.cauchy(1, 2)),
    (lambda x: x.clone().log_normal_(1, 0.5), stats.lognorm(0.5, scale=math.e)),
    (lambda x: distributions.Laplace(x, 2.0, False).rsample(), stats.laplace(0, 2)),
]
DISCRETE = [
    (lambda x: F.dropout(x + 0.75, 0.25), [0.25, 0.75]),
    (lambda x: torch.bernoulli(x + 0.2), [0.8, 0.2]),
    (lambda x: torch.randint_like(x, 1, 4), [0, 1 / 3, 1 / 3, 1 / 3]),
    (lambda x: x.clone().geometric_(0.5).clamp(max=3), [0, 0.5, 0.25, 0.25]),
    (lambda x: (x + x.new_tensor(CHANCES)).multinomial(1).to(x), CHANCES),
    (lambda x: (x + x.new_tensor(CHANCES)).multinomial(2, True)[:, 1:].to(x), CHANCES),
]


class Draws(Node):
    def __init__(self):
        super().__init__(output=Vector(len(CONTINUOUS + DISCRETE)))

    def step(self, x, state):
        return torch.cat([draw(x[:, :1]) for draw, _ in CONTINUOUS + DISCRETE], 1), None


def test_each_draw_has_its_distribution_and_none_follows_another():
    with torch.no_grad():
        drawn = alone(Draws()).float()(torch.zeros(200, 200, 3))[0]["node"].numpy()
    columns = drawn.reshape(-1, drawn.shape[2]).T
    for column, (_, distribution) in zip(columns, CONTINUOUS, strict=False):
        assert stats.kstest(column, distribution.cdf).pvalue > 1e-4
    for column, (_, chances) in zip(columns[len(CONTINUOUS) :], DISCRETE, strict=True):
        shares = np.bincount(column.round().astype(int)) / len(column)
        assert shares == pytest.approx(chances, abs=0.01)
    neighbours = [drawn[1:, 1:], drawn[:-1, 1:], drawn[1:, :-1]]
    ranks = stats.spearmanr(np.concatenate(neighbours, 2).reshape(199 * 199, -1)).statistic
    assert np.abs(ranks - np.eye(len(ranks))).max() < 0.025


def test_keys_that_differ_by_one_give_unrelated_numbers():
    grid = np.ogrid[:30, :30, :30]
    numbers = [uniforms(key, *grid).ravel() for key in ([0, 0], [1, 0], [0, 1])]
    assert np.abs(np.corrcoef(numbers) - np.eye(3)).max() < 0.025


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda x, n: x + torch.rand(6, generator=torch.Generator()), "a generator of its own"),
        (lambda x, n: x + torch.rand(len(x), len(x)).to(x)[:, :1], "neither by sample nor shared"),
        (lambda x, n: x + torch.rand_like(x).mean(0), "may not mix samples"),
        (lambda x, n: x + (torch.manual_seed(5) is None), "seeds or draws"),
    ],
)
def test_draws_that_a_kernel_cannot_follow_are_refused(step, reason):
    graph = Graph(x=3)
    graph.add("node", Through(step), "x")
    with pytest.raises(NotFusable, match=reason):
        graph.build(engine="fused")(torch.randn(4, 3, 3))


def test_a_probability_out_of_range_is_eagers_error(uncompiled):
    net = alone(Through(lambda x, n: torch.bernoulli(x.abs() / 10) + x))
    net(torch.zeros(5, 3, 3).double())
    with pytest.raises(RuntimeError, match="p_in >= 0"):
        net(torch.full((5, 3, 3), 1e3).double())
