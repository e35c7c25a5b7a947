"""A maze whose only sign is at its start, and whose only reward is at its end."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rspn.graph import Bits, positive, register
from rspn.network import Network
from rspn.training import Batch, EpisodeTask

NORTH, SOUTH, EAST, WEST = range(4)


@register("t_maze")
class TMaze(EpisodeTask):
    """A corridor runs `length` cells east to a junction, where one arm holds a reward of 1.

    The input has a bit each for: the reward is north, the reward is south, a corridor, and the
    junction. The first two show at the first step only. A move into a wall does nothing. A world's
    columns are the rewarded arm, the place and the time.

    Args:
        length: The cells in the corridor.
        exploration: The weight of the bonus for less likely actions. None keeps the class's own.
    """

    output_size = 4
    holds_out = False
    discount = 0.98
    exploration = 0.01

    def __init__(self, length: int = 10, exploration: float | None = None) -> None:
        super().__init__(exploration)
        self.inputs = {"x": Bits(4)}
        self.length = positive("length", length)
        self.longest = 4 * (length + 1)

    def start(self, count: int) -> Tensor:
        arms = torch.arange(count) % 2 if count > 1 else torch.randint(2, (1,))
        return torch.nn.functional.pad(arms[:, None], (0, 2))

    def observe(self, world: Tensor) -> dict[str, Tensor]:
        arm, place, time = world.T
        signs = [(time == 0) & (arm == way) for way in (NORTH, SOUTH)]
        return {"x": torch.stack([*signs, place < self.length, place == self.length], 1).float()}

    def act(self, world: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        arm, place, time = world.T
        ended = (place == self.length) & (actions < EAST)
        place = (place + (actions == EAST).long() - (actions == WEST).long()).clamp(0, self.length)
        return torch.stack([arm, place, time + 1], 1), (ended & (actions == arm)).float(), ended

    def validation(self) -> Iterator[Batch]:
        yield self.play(self.net.eval(), self.start(2), explore=False)

    def trials(self, net: Network) -> dict[str, float]:
        """There are only two mazes."""
        outcomes = self.play(net, self.start(2), explore=False).target.outcomes
        return {"accuracy": float((outcomes[:, 0] > 0).double().mean())}

    def test(self, net: Network) -> dict[str, float]:
        return self.trials(net)
