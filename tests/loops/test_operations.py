"""Operations and branches that published cells rely on, each against the plain loop."""

import pytest
import torch
from torch import distributions, linalg, nn

import rspn
from rspn import Graph, Node, NotFusable, Vector
from tests.engine.support import assert_matches_eager
from tests.loops.support import assert_same, fused, plain, with_gradients


def assert_fuses(step, x, state, weights):
    assert_same(lambda loop: loop(step, x, state), [x.requires_grad_(), *weights])


def test_a_linear_recurrent_unit():
    decay, drive = (
        torch.randn(4).requires_grad_(),
        torch.randn(2, 4, dtype=torch.complex128).requires_grad_(),
    )

    def step(x, h):
        h = torch.exp(-decay.exp() + 1j * decay) * h + x @ drive
        return h @ drive.mH, h

    x, h = torch.randn(5, 4, 2, dtype=torch.complex128), torch.randn(5, 4, dtype=torch.complex128)
    assert_fuses(step, x, h, [decay, drive])


class Rotating(Node):
    """Complex weights, and a sparse buffer."""

    def __init__(self):
        super().__init__(output=Vector(3), state=Vector(3))
        self.turn = nn.Parameter(torch.randn(3, 3, dtype=torch.complex128))
        self.register_buffer("wires", torch.eye(3).roll(1, 0).to_sparse())

    def step(self, x, h):
        h = (torch.complex(x, torch.sparse.mm(self.wires, h.T).T) @ self.turn).angle()
        return h, h


def built(node):
    graph = Graph(x=3)
    graph.add("node", node, "x")
    return graph.build(engine="fused")


def test_a_node_with_complex_and_sparse_weights():
    net, x = built(Rotating()), torch.randn(5, 3, 3)
    assert_matches_eager(net, x)
    net["node"].wires.mul_(2)
    assert_matches_eager(net, x)
    loss, turn = net(x)[0]["node"].sum(), net["node"].turn
    slopes = [torch.autograd.grad(loss, turn, None, True, again) for again in (False, True)]
    torch.testing.assert_close(*slopes)


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("form", [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr])
def test_a_sparse_reservoir(form):
    wires, drive = (
        form(torch.randn(40, 40) * (torch.rand(40, 40) < 0.05)),
        torch.randn(2, 40).requires_grad_(),
    )

    def step(x, h):
        h = (x @ drive + (wires @ h.T).T).tanh()
        return h, h

    assert_fuses(step, torch.randn(5, 3, 2), torch.randn(5, 40), [drive])


class Kalman(Node):
    def __init__(self):
        super().__init__(output=Vector(1), state=(Vector(3), Vector(9)))
        self.motion = nn.Parameter(torch.randn(3, 3) / 2)

    def step(self, x, state):
        noise = torch.eye(3, dtype=x.dtype) / 9
        mean = state[0] @ self.motion.T
        spread = self.motion @ state[1].view(-1, 3, 3) @ self.motion.T + noise
        belief = distributions.MultivariateNormal(mean, spread + noise)
        gain = torch.cholesky_solve(spread, linalg.cholesky(spread + noise)).mT
        mean = mean + (gain @ (x - mean)[..., None])[..., 0]
        return belief.log_prob(x)[:, None], (mean, (spread - gain @ spread).flatten(1))


def test_a_kalman_filter():
    net, x = built(Kalman()), torch.randn(5, 4, 3)
    assert_matches_eager(net, x)
    state = torch.randn(5, 3), torch.eye(3).flatten().repeat(5, 1)
    assert_fuses(net["node"].step, x, state, [net["node"].motion])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_pytorchs_layers_on_one_step(kind):
    torch.set_default_dtype(torch.float32)  # for which PyTorch has a fused LSTM of its own
    layers = kind(2, 3, num_layers=2)

    def step(x, state):
        y, state = layers(x[None], state)
        return y[0], state

    state = torch.randn(2, 5, 3)
    state = (state, -state) if kind is nn.LSTM else state
    x, weights = torch.randn(5, 3, 2), list(layers.parameters())
    found = [with_gradients(loop(step, x, state), weights) for loop in (fused, plain)]
    torch.testing.assert_close(*found)


def test_a_branch_that_only_the_first_step_takes():
    gate = torch.randn(2, 2).requires_grad_()

    def step(x, n):
        n = (x @ gate).exp() + (0 if torch.all(n == 0) else n.sqrt())
        return n, n

    assert_fuses(step, torch.randn(5, 4, 2), torch.zeros(5, 2), [gate])


@pytest.mark.parametrize(
    "is_wild", [lambda h: (h > 50).any(), lambda h: h.sum() > 50], ids=["any", "sum"]
)
def test_a_rare_branch_is_taken_when_it_comes(is_wild):
    def step(x, h):
        h = h / 2 + x
        return h, h / 9 if is_wild(h) else h

    x, h = torch.rand(5, 20, 1).requires_grad_(), torch.zeros(5, 1)
    assert_fuses(step, x, h, [])
    for wild in (x + 15 * (torch.arange(20) == 9)[:, None], x.where(x < 0.99, 60)):
        torch.testing.assert_close(rspn.scan(step, wild, h), plain(step, wild, h))


def test_a_setting_in_a_buffer_is_read_again_when_it_changes():
    turns = torch.tensor(1)

    def step(x, h):
        h = (x + h).roll(int(turns), 1)
        return h, h

    for _ in range(2):
        assert_fuses(step, torch.randn(5, 3, 4), torch.randn(5, 4), [])
        turns += 1


needs_cond = pytest.mark.skipif(torch.__version__ < "2.12", reason="torch.cond runs eagerly")


@needs_cond
def test_cond_fuses_and_a_branch_not_taken_spoils_no_gradient():
    scale = torch.randn(2).requires_grad_()

    def step(x, h, cond=torch.cond):
        total = (x + h).sum()
        h = cond(total > 0, lambda t, h: h.sin() * t.sqrt(), lambda t, h: h * scale, (total, h + x))
        return h, h

    def by_python(x, h):
        return step(x, h, lambda holds, one, other, given: (one if holds else other)(*given))

    x, h, found = torch.randn(3, 12, 2).requires_grad_(), torch.randn(3, 2), []
    for y, _ in (rspn.scan(step, x, h, engine="fused"), plain(by_python, x, h)):
        found.append((y, torch.autograd.grad(y.sum(), [x, scale])))
    torch.testing.assert_close(*found)


class Choosing(Node):
    def __init__(self, holds):
        super().__init__(output=Vector(3), state=Vector(3))
        self.holds, self.weight = holds, nn.Parameter(torch.ones(3))

    def step(self, x, h):
        h = torch.cond(self.holds(self, x), torch.sin, torch.cos, (x + h * self.weight,))
        return h, h


@needs_cond
def test_cond_in_a_node_fuses_or_runs_eagerly():
    x = torch.randn(2, 2, 3)
    mixing = built(Choosing(lambda node, x: x.sum() > 0))
    with pytest.raises(NotFusable, match="may not mix samples"):
        mixing(x)
    mixing.engine = "auto"
    mixing.expect_steps(10**6)
    first = (torch.sin if x[:, 0].sum() > 0 else torch.cos)(x[:, 0])
    with torch.no_grad():
        torch.testing.assert_close(mixing(x)[0]["node"][:, 0], first)
    net = built(Choosing(lambda node, x: node.weight.sum() > 0))
    torch.testing.assert_close(net(x)[0]["node"][:, 0], x[:, 0].sin())


def test_a_gradient_of_zero_is_still_a_gradient():
    weight = torch.randn(2).requires_grad_()
    y, _ = fused(lambda x, h: ((x * weight).floor(), h), torch.randn(3, 4, 2), torch.zeros(3, 1))
    y.sum().backward()
    assert weight.grad.tolist() == [0, 0]


def test_a_transformer_layer_and_a_batch_norm_in_training():
    layer = nn.TransformerEncoderLayer(4, 2, 4, dropout=0, batch_first=True)
    x, found = torch.randn(5, 3, 4), []
    for loop in (fused, plain):
        norm = nn.BatchNorm1d(4)

        def step(x, h, norm=norm):
            return (norm(layer(torch.stack([x, h], 1))[:, 0]),) * 2

        results = with_gradients(loop(step, x, x[:, 0]), [*layer.parameters(), norm.weight])
        found.append((results, norm.state_dict()))
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-9)
