"""Noughts and crosses, learned by self-play."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rspn.graph import Bits, register
from rspn.network import Network
from rspn.nodes.noughts import CELLS, after, is_lost, is_over, legal_boards, taken
from rspn.tasks.every_line import play_every_line
from rspn.training import Batch, EpisodeTask, Outputs
from rspn.training.task import answer_of

LEVELLING = 0.3
"""A start's chance goes as (boards with as many marks)^−LEVELLING, or few would be early."""


class Game(EpisodeTask):
    output_size = longest = CELLS

    def observe(self, world: Tensor) -> dict[str, Tensor]:
        return {"board": world}

    def barred(self, world: Tensor) -> Tensor:
        return taken(world)


class AgainstChance(Game):
    """The other player moves at random, and goes first in half of the games."""

    def start(self, count: int) -> Tensor:
        boards = _empty(count)
        boards[1::2] = _after_any(boards[1::2])
        return boards

    def act(self, world: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boards = after(world, actions)
        won, going = is_lost(boards), ~is_over(boards)
        boards[going] = _after_any(boards[going])
        return boards, won.float() - (going & is_lost(boards)).float(), is_over(boards)


@register("noughts_and_crosses")
class NoughtsAndCrosses(Game):
    """One network plays both sides, from any unfinished board; it is told only who won.

    Validation is against a player who moves at random. The test tries every line of play.

    Args:
        exploration: The weight of the bonus for less likely actions. None keeps the class's own.
    """

    discount = -1.0  # one player's gain is the other's loss
    exploration = 0.1
    validation_episodes = 8192

    def __init__(self, exploration: float | None = None) -> None:
        super().__init__(exploration)
        self.inputs = {"board": Bits(2 * CELLS)}
        self.openings = legal_boards()[~is_over(legal_boards())]
        marks = self.openings.sum(1).long()
        self.chances = marks.bincount()[marks].double() ** -LEVELLING

    def start(self, count: int) -> Tensor:
        return self.openings[self.chances.multinomial(count, replacement=True)]

    def act(self, world: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boards = after(world, actions)
        return boards, is_lost(boards).float(), is_over(boards)

    def validation(self) -> Iterator[Batch]:
        match = AgainstChance()
        yield match.play(self.net.eval(), match.start(self.validation_episodes), explore=False)

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        """For the network, or in self-play for whoever moves first."""
        result = self.outcomes(outputs, batch)[:, 0]
        return {
            "won": float((result > 0).double().mean()),
            "unbeaten": float((result >= 0).double().mean()),
        }

    def test(self, net: Network) -> dict[str, float]:
        return play_every_line(net)


@register("noughts_tally")
class NoughtsTally(NoughtsAndCrosses):
    """Random self-play: each of the winner's moves gains 1, and each of the loser's loses 1.

    That is one step of plain gradient descent, at rate 1, on −Σ outcome × the move's weight.
    """

    def __init__(self) -> None:
        super().__init__()

    def start(self, count: int) -> Tensor:
        return _empty(count)

    def choose(self, logits: Tensor, explore: bool) -> Tensor:
        return super().choose(logits.where(logits.isinf(), 0) if explore else logits, explore)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        actions, _, outcomes = batch.target
        weights = answer_of(outputs, self.output_size).gather(2, actions[..., None])[..., 0]
        slope = -(outcomes * weights).sum()
        return slope - slope.detach() - outcomes[:, 0].mean()


def _empty(count: int) -> Tensor:
    return legal_boards()[:1].repeat(count, 1)


def _after_any(boards: Tensor) -> Tensor:
    return after(boards, torch.rand(len(boards), CELLS).masked_fill(taken(boards), -1).argmax(1))
