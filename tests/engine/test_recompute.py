import pytest
import torch

from rspn import Node, Vector
from rspn.engine.kernel import recompute
from rspn.engine.kernel.source import generate
from rspn.engine.trace import trace
from tests.engine.support import Through, alone, assert_matches_eager


def test_a_wide_value_made_from_narrow_ones_is_not_taped(monkeypatch, uncompiled):
    net = alone(Through(lambda x, n: (x[:, :, None] * x[:, None]).sin().square().sum(2)))

    def taped():
        program = trace(net.circuit, {"node": (6,)}, torch.float64, ["node.mix.weight"])
        return generate(program, (), 8, 8).sizes["frame"] // 8

    assert_matches_eager(net, torch.randn(5, 3, 3).double())
    assert taped() < 36 + 36
    monkeypatch.setattr(recompute, "TAPING", 0)
    assert taped() > 36 + 36


def test_a_maximum_still_finds_its_place():
    """Compiled, a copy of x * y + z may round differently, and then equal no maximum."""
    net = alone(Through(lambda x, n: x * (x * x.flip(1) + x.roll(1, 1) * x).amax(1, True)))
    assert_matches_eager(net, torch.randn(9, 4, 3).double())


class RunningMean(Node):
    def __init__(self):
        super().__init__(Vector(3), (Vector(3), Vector(3)))
        self.gain = torch.nn.Parameter(torch.ones(3))

    def step(self, x, state):
        total, count = state[0] + x * self.gain, state[1] + (x * self.gain).exp()
        return total / count, (total, count)


@pytest.mark.parametrize("batch", [2, 5])
def test_padding_adds_no_nan_where_the_first_state_is_a_divisor(batch, uncompiled):
    lengths = torch.arange(batch) % 3
    assert_matches_eager(alone(RunningMean()), torch.randn(batch, 2, 3).double(), lengths=lengths)
