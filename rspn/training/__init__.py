"""The Task contract and the trainer."""

from rspn.training.config import compose
from rspn.training.devices import choose_device, placed
from rspn.training.episodes import EpisodeTask
from rspn.training.live import Live
from rspn.training.optimiser import Optimiser
from rspn.training.rewards import RewardTask, outcomes, reinforce
from rspn.training.task import Batch, Outputs, Task
from rspn.training.trainer import train, train_task

__all__ = [
    "Batch",
    "EpisodeTask",
    "Live",
    "Optimiser",
    "Outputs",
    "RewardTask",
    "Task",
    "choose_device",
    "compose",
    "outcomes",
    "placed",
    "reinforce",
    "train",
    "train_task",
]
