"""The imaginer and its critics, wired into a loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from databots.creativity.critic import Keeper, Pessimist, Steering
from databots.creativity.draws import SEEDS
from databots.creativity.imaginer import Imaginer
from rspn.graph import delayed
from rspn.network import Graph, Network, as_node

_STREAMS = 4099
"""The step between the seeds of neighbouring streams, so that neighbouring seeds share none."""


def creativity_machine(
    imaginer: Any,
    critics: Sequence[Any],
    size: int,
    *,
    situation: int = 0,
    tidy: Any = None,
    caution: float = 1.0,
    builds: bool = True,
    rise: float = 0.4,
    fall: float = 0.1,
    outputs: Sequence[str] = (),
) -> Network:
    """A network in which each time step imagines one idea of `size` numbers, and judges it.

    The inputs are `cue`, `noise`, a whole-number `seed`, and a `situation` if that has a size.
    The outputs are `idea`, `verdict`, `keeper.best`, `keeper.verdict`, `keeper.kept`,
    `steering.level` and any further `outputs`.

    The parts are nodes, graphs or trained networks, which read an idea and the situation on one
    port or two.

    Args:
        imaginer: The part that rebuilds an idea. Noise on its weights makes new ones.
        critics: Parts whose first output is one or more scores, higher for better.
        size: The numbers in an idea.
        situation: The numbers in the situation, or 0 for none.
        tidy: A part that makes a noisy idea legal.
        caution: The verdict is the mean of all scores, less this many times their spread.
        builds: Whether each idea starts from the best so far.
        rise: How fast the noise rises after an idea that is kept.
        fall: How fast it falls after one that is not.
        outputs: Further signals to give out.

    Returns:
        The network, which `imagine` runs.
    """
    seen = ["situation"] if situation else []
    graph = Graph(cue=size, noise=1, seed=1, **dict.fromkeys(seen, situation))
    held = [delayed(f"keeper.{part}") for part in ("best", "gain", "holds")]
    graph.add("steering", Steering(size, builds), "cue", "noise", *held)
    dreamer = "idea" if tidy is None else "imaginer"
    graph.add(dreamer, Imaginer(imaginer, size), "steering.cue", "steering.level", "seed", *seen)
    if tidy is not None:
        graph.add("idea", tidy, dreamer, *seen)
    scores = []
    for number, critic in enumerate(map(as_node, critics)):
        name = graph.add(f"critic{number}", critic, "idea", *seen)
        several = isinstance(critic.output, dict)
        scores.append(f"{name}.{next(iter(critic.output))}" if several else name)
    graph.add("verdict", Pessimist(caution), scores)
    graph.add("keeper", Keeper(size, rise, fall), "idea", "verdict")
    return graph.build([*_SIGNALS, *outputs])


class Thoughts(NamedTuple):
    """Each stream's ideas, [streams, rounds, size], and the rest, [streams, rounds]."""

    ideas: Tensor
    verdicts: Tensor
    best: Tensor
    """The best idea so far."""
    best_verdicts: Tensor
    kept: Tensor
    levels: Tensor

    def winner(self) -> Tensor:
        """The best idea of all the streams."""
        return self.best[self.best_verdicts[:, -1].argmax(), -1]


_SIGNALS = ("idea", "verdict", "keeper.best", "keeper.verdict", "keeper.kept", "steering.level")


@torch.no_grad()
def imagine(
    machine: Network,
    cues: Tensor,
    noise: Any,
    rounds: int,
    seed: int = 0,
    situation: Tensor | None = None,
) -> Thoughts:
    """Run a stream of thought from each cue.

    Args:
        machine: What `creativity_machine` gives.
        cues: [streams, size] ideas to start from.
        noise: The level of noise. It broadcasts to [streams, rounds].
        rounds: How many ideas each stream has.
        seed: Seeds the noise.
        situation: [situation] for all streams, or [streams, situation].

    Returns:
        Each round's idea and the best so far, [streams, rounds, size], and their verdicts,
        [streams, rounds].
    """
    streams = len(cues)
    seeds = (seed % SEEDS + _STREAMS * torch.arange(streams)) % SEEDS
    steady = {"cue": cues, "seed": seeds[:, None]}
    if situation is not None:
        steady["situation"] = situation.expand(streams, -1)
    inputs = {name: x[:, None].expand(-1, rounds, -1) for name, x in steady.items()}
    noise = torch.as_tensor(noise, dtype=machine.dtype).expand(streams, rounds)
    signals, _ = machine(noise=noise[..., None], **inputs)
    ideas, verdicts, best, *rest = (signals[name] for name in _SIGNALS)
    return Thoughts(ideas, verdicts[..., 0], best, *(signal[..., 0] for signal in rest))
