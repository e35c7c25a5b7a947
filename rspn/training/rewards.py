"""Self-prediction: the network predicts its own outcome, and is reinforced for beating that."""

import math

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.training.data.cases import real_steps
from rspn.training.task import Batch, Outputs, Task

PREDICTION = "prediction"
PREDICTION_SHARE = 0.5


def outcomes(rewards: Tensor, discount: float = 1.0) -> Tensor:
    """Sum the rewards that follow each step.

    Args:
        rewards: [batch, time].
        discount: What a reward one step later is worth.

    Returns:
        [batch, time], each step's reward plus `discount` × the next step's outcome.
    """
    later, found = torch.zeros_like(rewards[:, 0]), []
    for reward in reversed(rewards.unbind(1)):
        later = reward + discount * later
        found.append(later)
    return torch.stack(found[::-1], 1)


def reinforce(
    log_chance: Tensor, prediction: Tensor, outcome: Tensor, exploration: float = 0.0
) -> Tensor:
    """The loss of self-prediction: REINFORCE, with the network's own prediction as the baseline.

        ½ (outcome − prediction)² − advantage × log_chance
        advantage = outcome − prediction − exploration × log_chance, and passes no gradient

    Args:
        log_chance: The log probability of each action that was taken, in any shape.
        prediction: The outcome that the network expected, in the same shape.
        outcome: The outcome that came, in the same shape.
        exploration: Favours the less likely actions. On average its term is the gradient of their
            entropy.

    Returns:
        The mean, as one number.
    """
    shapes = [list(part.shape) for part in (log_chance, prediction, outcome)]
    if shapes.count(shapes[0]) < len(shapes):
        raise InputError(f"log_chance, prediction and outcome should have one shape, got {shapes}.")
    surprise = outcome.detach().to(prediction) - prediction
    advantage = (surprise - exploration * log_chance).detach()
    return (PREDICTION_SHARE * surprise.square() - advantage * log_chance).mean()


class RewardTask(Task):
    """A task that rewards what the network's Choice nodes do. Define `sample` and `rewards`.

    The network's outputs include `prediction`, of size 1, and each Choice's `log_chance`. The
    loss has the gradient of `reinforce`, but its value is minus the mean outcome, as only that
    says how well the network does.

    Args:
        exploration: The weight of the bonus for less likely actions. None keeps the class's own.
    """

    discount: float = 1.0
    exploration: float = 0.0

    def __init__(self, exploration: float | None = None) -> None:
        self.exploration = self.exploration if exploration is None else exploration
        if not isinstance(self.exploration, int | float) or not 0 <= self.exploration < math.inf:
            raise InputError(f"exploration should be a number from 0 up, got {exploration!r}.")

    def rewards(self, outputs: Outputs, batch: Batch) -> Tensor:
        """Judge what the network did. Override this.

        Args:
            outputs: The network's outputs by name, each [batch, time, ...].
            batch: The cases that they answer.

        Returns:
            The reward after each step, [batch, time].
        """
        raise InputError(f"{type(self).__name__} needs a rewards(outputs, batch) method.")

    def outcomes(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The rewards that follow each step, discounted and summed.

        Args:
            outputs: The network's outputs by name, each [batch, time, ...].
            batch: The cases that they answer.

        Returns:
            [batch, time].
        """
        rewards = torch.as_tensor(self.rewards(outputs, batch))
        if rewards.shape != (batch.cases, batch.steps):
            raise InputError(
                f"rewards should be [batch, time], here {[batch.cases, batch.steps]}; "
                f"got {list(rewards.shape)}."
            )
        if batch.lengths is not None:
            rewards = rewards.where(torch.arange(batch.steps) < batch.lengths[:, None], 0)
        return outcomes(rewards.detach().double(), self.discount)

    def log_chance(self, outputs: Outputs, batch: Batch) -> Tensor:
        """The log probability of all that the network did at each step.

        Args:
            outputs: The network's outputs by name, each [batch, time, ...].
            batch: The cases that they answer.

        Returns:
            [batch, time].
        """
        parts = [value for name, value in outputs.items() if name.endswith("log_chance")]
        if not parts:
            raise InputError(
                "To learn from rewards, the network's outputs need the log_chance of each Choice; "
                f"they are {list(outputs)}."
            )
        return torch.cat(parts, 2).sum(2)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        outcome = self.outcomes(outputs, batch)
        parts = self.log_chance(outputs, batch), _prediction(outputs), outcome
        log_chance, prediction, by_step = (real_steps(part, batch.lengths) for part in parts)
        slope = reinforce(log_chance, prediction, by_step, self.exploration)
        return slope - slope.detach() - outcome[:, 0].mean().to(slope)

    def scores(self, outputs: Outputs, batch: Batch) -> dict[str, float]:
        outcome = self.outcomes(outputs, batch)
        errors = real_steps(outcome - _prediction(outputs).to(outcome), batch.lengths)
        return {
            "outcome": float(outcome[:, 0].mean()),
            "prediction_error": float(errors.abs().mean()),
        }


def _prediction(outputs: Outputs) -> Tensor:
    if PREDICTION not in outputs or outputs[PREDICTION].shape[2:] != (1,):
        raise InputError(
            f"To learn from rewards, the network needs an output {PREDICTION!r} of size 1; "
            f"its outputs are {list(outputs)}."
        )
    return outputs[PREDICTION][..., 0]
