"""Any Gymnasium environment as a task."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Vector, positive, register
from rspn.network import Network
from rspn.training import Batch, Outputs, Task
from rspn.training.evaluation import evaluate
from rspn.training.task import answer_of

LONGEST_EPISODE = 1000
"""For an environment that has no limit of its own."""


@register("gymnasium")
class Environment(Task):
    """Earn the most reward in a Gymnasium environment.

    The input `x` is the flattened observation. The first output is a score for each discrete
    action, or numbers that tanh fits into a bounded Box.

    Args:
        name: The environment, such as `CartPole-v1`.
        episodes: How many episodes every member of a generation plays. All play the same ones.
        judged: How many others validation and the test each play.
        max_steps: Cut episodes off here, instead of at the environment's own limit.
        options: Keywords for `gymnasium.make`.
    """

    differentiable = False

    def __init__(
        self,
        name: str,
        episodes: int = 2,
        judged: int = 20,
        max_steps: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        try:
            import gymnasium
        except ImportError:
            raise InputError(
                'This task needs Gymnasium. In the source folder, run: pip install ".[gymnasium]"'
            ) from None
        self.episodes, self.judged = positive("episodes", episodes), positive("judged", judged)
        self.spaces = gymnasium.spaces
        self.make = lambda: gymnasium.make(name, max_episode_steps=max_steps, **options or {})
        try:
            first = self.make()
            self.seen, self.actions = first.observation_space, first.action_space
            self.inputs = {"x": Vector(self.spaces.flatdim(self.seen))}
            self.output_size = self.spaces.flatdim(self.actions)
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            raise InputError(f"The environment {name!r} cannot be used: {error}") from error
        self.longest = (first.spec and first.spec.max_episode_steps) or LONGEST_EPISODE
        self.worlds = [first]

    def sample(self, size: int) -> Batch:
        return _seeds(self.episodes)

    def validation(self) -> Iterable[Batch]:
        return [_seeds(self.judged)]

    def test(self, net: Network) -> dict[str, float]:
        return evaluate(net, self, [_seeds(self.judged)])

    def outputs(self, net: Network, batch: Batch, population: Outputs | None = None) -> Outputs:
        """Play all episodes side by side, with one call of the net for each step."""
        seeds = batch.inputs["seed"][:, 0].tolist()
        self.worlds += [self.make() for _ in seeds[len(self.worlds) :]]
        starts = [world.reset(seed=s)[0] for world, s in zip(self.worlds, seeds, strict=False)]
        x = np.array([self.spaces.flatten(self.seen, start) for start in starts], dtype=float)
        rewards, playing, state = np.zeros(len(seeds)), set(range(len(seeds))), None
        for _ in range(self.longest):
            outputs, state = net(x=x[:, None].copy(), state=state, population=population)
            answers = answer_of(outputs, self.output_size)[:, 0].nan_to_num().cpu().numpy()
            for row in sorted(playing):
                action = self._action(self.actions, answers[row])
                seen, reward, ended, is_cut, _ = self.worlds[row].step(action)
                x[row] = self.spaces.flatten(self.seen, seen)
                rewards[row] += reward
                if ended or is_cut:
                    playing.remove(row)
            if not playing:
                break
        return {"reward": torch.from_numpy(rewards)}

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        return -outputs["reward"].mean()

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        return {"reward": float(outputs["reward"].mean())}

    def _action(self, space: Any, numbers: np.ndarray) -> Any:
        spaces = self.spaces
        if isinstance(space, spaces.Discrete):
            return int(space.start + numbers.argmax())
        if isinstance(space, spaces.MultiBinary):
            return (numbers > 0).astype(space.dtype).reshape(space.shape)
        if isinstance(space, spaces.MultiDiscrete):
            places = [part.argmax() for part in _split(numbers, space.nvec.flatten())]
            return (space.start + np.reshape(places, space.shape)).astype(space.dtype)
        if isinstance(space, spaces.Box):
            values = numbers.reshape(space.shape)
            if space.is_bounded():
                values = space.low + (1 + np.tanh(values)) * (space.high / 2 - space.low / 2)
            return values.clip(space.low, space.high).astype(space.dtype)
        if not isinstance(space, spaces.Tuple | spaces.Dict):
            raise InputError(f"A network cannot choose an action from {space}.")
        parts = list(space.values() if isinstance(space, spaces.Dict) else space)
        shares = _split(numbers, [spaces.flatdim(part) for part in parts])
        chosen = tuple(map(self._action, parts, shares))
        return dict(zip(space, chosen, strict=True)) if isinstance(space, spaces.Dict) else chosen


def _seeds(count: int) -> Batch:
    return Batch({"seed": torch.randint(2**31, (count, 1))}, None)


def _split(numbers: np.ndarray, sizes: Any) -> list[np.ndarray]:
    return np.split(numbers, np.cumsum(sizes)[:-1])
