"""Training through `engine.updates`: whole updates, and many of them, in one compiled call."""

from typing import TYPE_CHECKING

from rspn.network import Network
from rspn.training.data import DataTask
from rspn.training.distributed.team import current_team
from rspn.training.optimiser.base import BaseOptimiser
from rspn.training.settings import Settings
from rspn.training.task import Task

if TYPE_CHECKING:
    from rspn.training.fused.updates import FusedUpdates


def fused_updates(
    net: Network, task: Task, optimiser: BaseOptimiser, settings: Settings
) -> "FusedUpdates | None":
    """None for a job that needs Python between the parts of an update."""
    if type(net) is not Network or type(task) is not DataTask or net.engine == "eager":
        return None
    if settings.truncate or settings.replay_every or settings.harden or current_team().size > 1:
        return None
    from rspn.training.fused.updates import FusedUpdates  # eager jobs need none of the tracer

    return FusedUpdates(net, task, optimiser, settings)
