"""Self-prediction in a world that answers each action."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.network import Network
from rspn.training.rewards import RewardTask, outcomes
from rspn.training.task import Batch, Outputs, answer_of


class Record(NamedTuple):
    """The target of a batch of played episodes, each part [batch, time, ...]."""

    actions: Tensor
    barred: Tensor
    outcomes: Tensor


class EpisodeTask(RewardTask):
    """A world in Python. Define `inputs`, `output_size`, `start`, `observe` and `act`.

    A world is a tensor with a row for each episode that has not ended. The network's first output
    has a logit for each of the `output_size` actions. Each batch is played with the weights of the
    moment, and the trainer then goes through it again for the gradient.
    """

    evolvable = False
    longest: int = 1000
    """Episodes are cut off after this many steps."""
    validation_episodes: int = 256

    def start(self, count: int) -> Tensor:
        """Begin some episodes. Override this.

        Args:
            count: How many.

        Returns:
            Their world, [count, ...].
        """
        raise InputError(f"{type(self).__name__} needs a start(count) method.")

    def observe(self, world: Tensor) -> dict[str, Tensor]:
        """What the network sees. Override this.

        Args:
            world: [episodes, ...], as `start` and `act` give it.

        Returns:
            The network's inputs by name, each [episodes, ...].
        """
        raise InputError(f"{type(self).__name__} needs an observe(world) method.")

    def act(self, world: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Take one step in each episode. Override this.

        Args:
            world: [episodes, ...], as `start` and `act` give it.
            actions: [episodes] indices.

        Returns:
            The next world, the [episodes] rewards, and a mask of the episodes that have ended.
        """
        raise InputError(f"{type(self).__name__} needs an act(world, actions) method.")

    def barred(self, world: Tensor) -> Tensor:
        """The actions that may not be taken: none, unless overridden.

        Args:
            world: [episodes, ...], as `start` and `act` give it.

        Returns:
            An [episodes, actions] mask.
        """
        return torch.zeros(len(world), self.output_size, dtype=torch.bool)

    def meet(self, net: Network) -> None:
        self.net = net

    def sample(self, size: int) -> Batch:
        return self.play(self.net, self.start(size), explore=True)

    def validation(self) -> Iterator[Batch]:
        yield self.play(self.net.eval(), self.start(self.validation_episodes), explore=False)

    def choose(self, logits: Tensor, explore: bool) -> Tensor:
        """Pick each episode's action.

        Args:
            logits: [episodes, actions].
            explore: Draw with the chances softmax(logits). Otherwise take the likeliest.

        Returns:
            [episodes] indices.
        """
        if explore:
            logits = logits - torch.empty_like(logits).exponential_().clamp_min(1e-30).log()
        return logits.argmax(1)

    @torch.no_grad()
    def play(self, net: Network, world: Tensor, explore: bool) -> Batch:
        """Play episodes to their end.

        Args:
            net: The player.
            world: What `start` gives.
            explore: As for `choose`.

        Returns:
            What was seen, as inputs, with the actions and their outcomes as the target.
        """
        count, state, going = len(world), None, torch.arange(len(world))
        steps: list[tuple[Tensor, ...]] = []
        while len(going) and len(steps) < self.longest:
            seen, barred = self.observe(world), self.barred(world)
            outputs, state = net(**{name: v[:, None] for name, v in seen.items()}, state=state)
            # A logit that is not finite must not let a barred action through.
            logits = answer_of(outputs, self.output_size)[:, 0].cpu().nan_to_num(0, 1e30, -1e30)
            actions = self.choose(logits.masked_fill(barred, -math.inf), explore)
            world, rewards, ended = self.act(world, actions)
            if rewards.shape != going.shape or ended.shape != going.shape:
                raise InputError(
                    f"act should give a reward and an end for each of {len(going)} episodes, "
                    f"got {list(rewards.shape)} and {list(ended.shape)}."
                )
            steps.append((going, actions, barred, rewards.double(), *seen.values()))
            left = ~ended.bool()
            world, going = world[left], going[left]
            state = {name: part[left] for name, part in state.items()}
        times = torch.cat([torch.full_like(step[0], time) for time, step in enumerate(steps)])
        episodes, *parts = map(torch.cat, zip(*steps, strict=True))
        actions, barred, rewards, *inputs = (
            part.new_zeros(count, len(steps), *part.shape[1:]).index_put_((episodes, times), part)
            for part in parts
        )
        record = Record(actions, barred, outcomes(rewards, self.discount))
        return Batch(dict(zip(seen, inputs, strict=True)), record, episodes.bincount())

    def outcomes(self, outputs: Outputs, batch: Batch) -> Tensor:
        return batch.target.outcomes

    def log_chance(self, outputs: Outputs, batch: Batch) -> Tensor:
        logits = answer_of(outputs, self.output_size)
        actions, barred, _ = (part.to(logits.device) for part in batch.target)
        return (
            logits.masked_fill(barred, -math.inf)
            .log_softmax(2)
            .gather(2, actions[..., None])[..., 0]
        )
