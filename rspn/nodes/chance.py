"""Randomness, and a choice that uses it."""

from typing import Any

import torch
from torch import Tensor

from rspn.engine.eager import choose
from rspn.errors import WiringError
from rspn.graph import Node, Signal, Symbol, Vector, positive, register
from rspn.graph.node import Port
from rspn.nodes.arguments import check_size, one_of

_DISTRIBUTIONS = {"uniform": (torch.rand, 0.5), "normal": (torch.randn, 0.0)}
_TINY = 1e-30


@register("noise")
class Noise(Node):
    """Fresh random numbers at each step, [batch, size]. It has no port.

    Args:
        size: How many.
        distribution: `uniform` on 0 to 1, or standard `normal`.
        always: Draw in eval mode too. Otherwise that gives the mean, so that scoring and export
            agree.
    """

    def __init__(self, size: int = 1, distribution: str = "uniform", always: bool = False) -> None:
        super().__init__(output=Vector(size))
        self.distribution = one_of("distribution", distribution, _DISTRIBUTIONS)
        self.always = always

    def setup(self) -> None:
        pass

    def step(self, blank: Tensor, state: None) -> tuple[Tensor, None]:
        draw, mean = _DISTRIBUTIONS[self.distribution]
        shape = (len(blank), self.output.size)
        if self.training or self.always:
            return draw(shape, dtype=blank.dtype, device=blank.device), None
        return blank.new_full(shape, mean), None


@register("choice")
class Choice(Node):
    """Passes on one of the ports `branch0`, `branch1` and so on, which may be of any one type.

        p = softmax(W x + b);  index = argmax(log p − log(−log noise))

    `noise` is `count` uniform numbers, as from Noise(count). That draws index with the chances p,
    and equal numbers pick the likeliest. The outputs are the branch's `value`, its `index`, and
    `log_chance`, log p[index], through which a reward can train W and b.

    Args:
        count: How many branches there are.
    """

    def __init__(self, count: int = 2) -> None:
        super().__init__()
        self.count = positive("count", count, most=1000)

    def ports(self) -> dict[str, Port]:
        branches = {f"branch{number}": Port(Signal) for number in range(self.count)}
        return {"x": Port(Vector), "noise": Port(Vector)} | branches

    def setup(self, x: Vector, noise: Vector, **branches: Signal) -> None:
        check_size("noise", noise, self.count)
        self.logits = torch.nn.Linear(x.size, self.count)
        value = common_type(list(branches.values()))
        self.output = {"value": value, "index": Symbol(self.count), "log_chance": Vector(1)}

    def step(self, inputs: tuple[Any, ...], state: None) -> tuple[dict[str, Any], None]:
        x, noise, value, *others = inputs
        log_chances = self.logits(x).log_softmax(1)
        gumbel = -(-noise.clamp_min(_TINY).log()).clamp_min(_TINY).log()
        index = (log_chances + gumbel).argmax(1)
        for number, branch in enumerate(others, 1):
            value = choose(index == number, branch, value)
        log_chance = log_chances.gather(1, index[:, None])
        return {"value": value, "index": index, "log_chance": log_chance}, None


def common_type(branches: list[Any]) -> Signal:
    """The one of the branches' types that takes them all."""
    if all(isinstance(branch, Signal) for branch in branches):
        for signal in branches:
            if all(map(signal.accepts, branches)):
                return signal
    raise WiringError(f"The branches should each give one signal of the same type: {branches}.")
